package kafka

import "errors"

// NeedsOperator reports whether trying again cannot help, because someone must mend a topic or a right.
func NeedsOperator(err error) bool {
	_, mendable := errors.AsType[*FixError](err)
	return mendable || Denied(err)
}
