// Package snapshot folds entity changes into a snapshot for each transaction,
// stores it, and then publishes an event for each change.
package snapshot

import (
	"encoding/json"

	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
)

// Event says that a change is part of a stored snapshot.
type Event struct {
	ID          string `json:"id"`
	Type        string `json:"type"`
	Root        string `json:"root"`
	Transaction int64  `json:"transaction"`
	Path        string `json:"path"`
}

// announcement is the record of a change's event.
func (c *change) announcement(root string) kafka.Record {
	event := Event{ID: c.event.Report.EventID, Type: c.Type, Root: root, Transaction: c.Transaction, Path: c.Path}
	value, _ := json.Marshal(&event) // strings and a number always marshal
	record := kafka.Record{Key: c.event.Key, Value: value}
	if parent := c.event.Header("traceparent"); len(parent) > 0 && len(parent) < 256 {
		record.Headers = []kafka.Header{{Name: "traceparent", Value: parent}}
	}
	return record
}
