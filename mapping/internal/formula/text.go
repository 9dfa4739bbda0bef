package formula

import (
	"crypto/sha256"
	"encoding/base32"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/fscd-adapter/fscd-adapter/mapping/internal/value"
)

func onText(change func(string) string) func(*arguments) value.Value {
	return func(a *arguments) value.Value { return value.OfText(change(a.text(0))) }
}

func onTexts(change func(string, string) string) func(*arguments) value.Value {
	return func(a *arguments) value.Value { return value.OfText(change(a.text(0), a.text(1))) }
}

func replace(a *arguments) value.Value {
	text, old, with := a.text(0), a.text(1), a.text(2)
	if strings.Count(text, old)*len(with) > MaxTextBytes {
		a.fail(errTextTooLong)
		return value.Value{}
	}
	return value.OfText(strings.ReplaceAll(text, old, with))
}

func split(a *arguments) value.Value {
	pieces := value.Value{Kind: value.List}
	if len(a.text(0)) > MaxTextBytes {
		a.fail(errTextTooLong)
		return pieces
	}
	for piece := range strings.SplitSeq(a.text(0), a.text(1)) {
		pieces.Items = append(pieces.Items, value.OfText(piece))
	}
	return pieces
}

func left(a *arguments) value.Value {
	runes := []rune(a.text(0))
	return value.OfText(string(runes[:min(len(runes), a.integer(1, 0, MaxTextBytes))]))
}

func right(a *arguments) value.Value {
	runes := []rune(a.text(0))
	return value.OfText(string(runes[max(0, len(runes)-a.integer(1, 0, MaxTextBytes)):]))
}

func hash(a *arguments) value.Value {
	digest := sha256.Sum256([]byte(a.text(0)))
	return value.OfText(base32.StdEncoding.EncodeToString(digest[:])[:a.integer(1, 1, 50)])
}

func digits(a *arguments) value.Value {
	if text, width := a.text(0), a.integer(1, 1, value.MaxDigits); !value.Digits(text) || len(text) > width {
		a.reject(0, fmt.Sprintf("a whole number of up to %d digits", width))
	}
	return alpha(a)
}

var zeros = strings.Repeat("0", value.MaxDigits)

func alpha(a *arguments) value.Value {
	if a.values[0].Kind == value.Bool {
		a.reject(0, "a text or a number")
	}
	text, width := a.text(0), a.integer(1, 1, value.MaxDigits)
	if len(text) < width && value.Digits(text) {
		text = zeros[:width-len(text)] + text
	}
	return value.OfText(text)
}

func length(a *arguments) value.Value {
	if a.values[0].Kind == value.List {
		return value.OfInt(len(a.values[0].Items))
	}
	return value.OfInt(utf8.RuneCountInString(a.text(0)))
}
