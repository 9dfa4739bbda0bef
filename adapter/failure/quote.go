package failure

import (
	"errors"
	"strings"
)

// Quote is, within an error, another system's answer that may repeat what was sent to it.
type Quote string

func (q Quote) Error() string { return string(q) }

// Unquoted returns err's text without its Quote. It is for logs and traces, which no erasure reaches.
func Unquoted(err error) string {
	if quote, has := errors.AsType[Quote](err); has && quote != "" {
		return strings.ReplaceAll(err.Error(), string(quote), "the answer may quote personal data; see status or dlq show")
	}
	return err.Error()
}
