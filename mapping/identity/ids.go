package identity

import (
	"fmt"
	"strings"
)

// ID is the rule for the ids of a topic's events. Its Print is empty if the topic has none.
type ID struct {
	Part

	Topic string `json:"topic"`
	// OutsideValue says that the rule reads a header or the key, which makes the id a part of the event's digest.
	OutsideValue bool `json:"outsideValue,omitempty"`
}

func (id ID) sameTopic(other ID) bool { return id.Topic == other.Topic }

// changes lets a first rule pass that reads only the value, since every digest stays.
// A later one may find no id in an earlier event, which then has no copies.
func (id ID) changes(next ID) []string {
	if id.Print == next.Print || id.Print == "" && !next.OutsideValue {
		return nil
	}
	change := fmt.Sprintf("was %s and is now %s", id.Text, next.Text)
	if strings.TrimSpace(id.Text) == strings.TrimSpace(next.Text) {
		change = fmt.Sprintf("is still %s, but what it reads has changed", id.Text)
	}
	return []string{fmt.Sprintf("topic %s: the events' id %s, so a copy of an earlier event could be taken for a new one", id.Topic, change)}
}
