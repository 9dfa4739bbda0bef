package stream

import (
	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/journal"
)

// contents is a journal partition as an owner reads it before it begins.
type contents = journal.Index[entryNote]

// entryNote is what an owner keeps of an entry's status. Either may be nil.
type entryNote struct {
	retry *retryState
	held  *heldEvent
}

func newContents() *contents {
	note := func(status *journal.Status) *entryNote { return &entryNote{retryStateOf(status), heldOf(status)} }
	return journal.NewIndex(journal.IndexOptions[entryNote]{Note: note, WholeRequests: true})
}

// slotOf returns an entry's slot, which is in no lane yet.
func slotOf(entry *journal.Parked[entryNote]) *slot {
	s := newSlot(entry.Position, &kafka.Record{Time: entry.Time()})
	if s.stored, s.blocks = entry.Stored, entry.KiB; entry.Note != nil {
		s.retryState = entry.Note.retry
	}
	return s
}

// topEntry returns the entry with the highest source offset, or nil.
func topEntry(contents *contents) (top *journal.Parked[entryNote]) {
	for entry := range contents.All() {
		if !entry.Position.Imported() && !entry.Requested {
			top = entry
		}
	}
	return top
}
