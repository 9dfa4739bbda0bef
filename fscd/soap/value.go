package soap

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/fscd-adapter/fscd-adapter/fscd"
)

// notation is how the site's SAP reads numbers.
type notation struct {
	separator byte
	shifted   bool
}

// write converts a value from the form that a Row holds to SAP's input form.
func (n notation) write(body *bytes.Buffer, kind fscd.Kind, value string) error {
	start := body.Len()
	switch {
	case value == "":
		return nil
	case kind == fscd.KindDate && len(value) == len("2027-01-31"):
		return errors.Join(writeText(body, value[:4]), writeText(body, value[5:7]), writeText(body, value[8:]))
	case kind == fscd.KindAmount && n.shifted:
		value = shift(value)
	}
	if err := writeText(body, value); err != nil {
		return err
	}
	if kind == fscd.KindAmount || kind == fscd.KindDecimal {
		written := body.Bytes()[start:]
		if point := bytes.IndexByte(written, '.'); point >= 0 {
			written[point] = n.separator
		}
	}
	return nil
}

// shift gives an amount two decimals by moving its point, as SAP's tables do: 2 JPY is 0.02, and 1.234 KWD is 12.34.
func shift(amount string) string {
	unsigned := strings.TrimPrefix(amount, "-")
	digits := strings.TrimLeft(strings.Replace(unsigned, ".", "", 1), "0")
	digits = strings.Repeat("0", max(3-len(digits), 0)) + digits
	return amount[:len(amount)-len(unsigned)] + digits[:len(digits)-2] + "." + digits[len(digits)-2:]
}

// writeText escapes text. It refuses what XML cannot carry, which xml.EscapeText would silently replace.
func writeText(body *bytes.Buffer, text string) error {
	needsEscape := false
	for _, char := range text {
		switch {
		case char == '<' || char == '>' || char == '&' || char == '\t' || char == '\n' || char == '\r':
			needsEscape = true
		case char < ' ' || char == 0xFFFE || char == 0xFFFF:
			return fmt.Errorf("holds the character %U, which XML cannot carry", char)
		case char == utf8.RuneError && !utf8.ValidString(text):
			return errors.New("holds bytes that are not UTF-8")
		}
	}
	if needsEscape {
		return xml.EscapeText(body, []byte(text))
	}
	body.WriteString(text)
	return nil
}
