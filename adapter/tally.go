package adapter

import (
	"cmp"
	"slices"
	"sync"

	"github.com/zeebo/xxh3"

	"github.com/fscd-adapter/fscd-adapter/adapter/failure"
	"github.com/fscd-adapter/fscd-adapter/adapter/stream"
	"github.com/fscd-adapter/fscd-adapter/fscd"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/journal"
)

// DryRun is what a run would do with the backlog, as far as that shows without FS-CD.
type DryRun struct {
	// Events is the sum of Postings, Returns, Ignored, Skipped and Failed.
	Events   int `json:"events"`
	Postings int `json:"postings"`
	Returns  int `json:"paymentReturns"`
	Ignored  int `json:"ignored"`
	Skipped  int `json:"skipped"`
	Failed   int `json:"failed"`

	Objects int `json:"objects"`
	Steps   int `json:"steps,omitzero"`
	// Items and Totals count an identity once. Repeated counts its further items, which would be duplicates.
	Items    int `json:"items"`
	Repeated int `json:"repeatedItems"`
	// Changes counts the rows that change an item. They are in no total.
	Changes  int          `json:"changes"`
	Totals   []fscd.Total `json:"totals"`
	Failures Failures     `json:"failures"`
}

// DryRunFailure is the events that fail for one cause.
type DryRunFailure struct {
	Reason failure.Reason `json:"reason"`
	Code   string         `json:"code,omitempty"`
	Count  int            `json:"count"`
	// Error is that of the event First.
	First journal.ID `json:"first"`
	Error string     `json:"error"`
}

// tally gathers a DryRun from concurrent readers.
type tally struct {
	mu sync.Mutex
	DryRun
	totals fscd.Totals
	// seen has hashes, so that a backlog of millions fits in memory. Of 64 bits, two items could share one.
	seen     map[xxh3.Uint128]struct{}
	progress func(read int)
}

func newTally(progress func(read int)) *tally {
	return &tally{DryRun: DryRun{Failures: []DryRunFailure{}}, seen: map[xxh3.Uint128]struct{}{}, progress: progress}
}

// add counts an event under outcome, one of the tally's own counts, unless it has failed.
func (t *tally) add(event *stream.Event, outcome *int, posting fscd.Posting, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.Events++; t.progress != nil {
		t.progress(t.Events)
	}
	if err != nil {
		t.Failed++
		t.Failures.Add(journal.ID{Topic: event.Topic, Partition: event.Partition, Position: journal.Position(event.Offset)}, err)
		return
	}
	*outcome++
	t.Objects += len(posting.Objects)
	t.Steps += len(posting.Steps)
	for _, item := range posting.Items {
		if item.IsChange() {
			t.Changes++
			continue
		}
		hash := xxh3.HashString128(item.Get("GPART") + "\x00" + item.Get("VTREF") + "\x00" + item.Get("POSNR"))
		if _, repeated := t.seen[hash]; repeated {
			t.Repeated++
			continue
		}
		t.seen[hash] = struct{}{}
		t.Items++
		_ = t.totals.AddItems(item) // the mapping has checked the amount
	}
}

// Failures has the most frequent cause first.
type Failures []DryRunFailure

// Add counts an event that fails.
func (f *Failures) Add(id journal.ID, err error) {
	cause := failure.Of(err)
	at := slices.IndexFunc(*f, func(known DryRunFailure) bool { return known.Reason == cause.Reason && known.Code == cause.Code })
	if at < 0 {
		at = len(*f)
		*f = append(*f, DryRunFailure{Reason: cause.Reason, Code: cause.Code})
	}
	group := &(*f)[at]
	if group.Count++; group.Count == 1 || compareIDs(id, group.First) < 0 {
		group.First, group.Error = id, err.Error()
	}
	slices.SortFunc(*f, func(a, b DryRunFailure) int { return cmp.Or(b.Count-a.Count, compareIDs(a.First, b.First)) })
}

func compareIDs(a, b journal.ID) int {
	return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition), cmp.Compare(a.Position, b.Position))
}

func (t *tally) summary() DryRun {
	t.Totals = t.totals.List()
	return t.DryRun
}
