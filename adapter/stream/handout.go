package stream

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/IBM/sarama"

	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/journal"
)

const (
	// keptPages spares fetches when lanes start in roughly the journal's order, as after a replay.
	keptPages = 3
	// pageLifetime is how long they are kept after the last use.
	pageLifetime = 5 * time.Second
)

// sighting is a partition's end offset and when it was seen. Every record below end was in Kafka by then, which
// gives Event.Published.
type sighting struct {
	end int64
	at  time.Time
}

// handOut gives the handler all ready jobs at once, so that they can share calls. Parked events are read back from
// the journal first.
func (p *partition) handOut(drained <-chan struct{}) {
	var pages []kafka.Page
	idle := time.NewTimer(pageLifetime)
	defer idle.Stop()
	for {
		select {
		case <-drained:
			return
		case <-idle.C:
			pages = nil
			continue
		case <-p.jobsReady:
		}
		var inMemory, parked []*Job
		p.change(func(*machine, time.Time) {
			for _, j := range p.ready {
				if j.loaded.events == 0 {
					inMemory = append(inMemory, j)
				} else {
					parked = append(parked, j)
				}
			}
			p.ready = nil
		})
		p.start(inMemory)
		if len(parked) > 0 {
			idle.Reset(pageLifetime)
			if err := p.load(parked, &pages); err != nil {
				p.session.end(err) // which ends the jobs' context
			}
			p.start(parked)
		}
	}
}

func (p *partition) start(jobs []*Job) {
	var allowed, ended []*Job
	now := time.Now()
	p.mutex.Lock()
	source, parked := p.sourceSeen, p.journalSeen
	p.mutex.Unlock()
	for _, j := range jobs {
		if j.Context.Err() != nil {
			ended = append(ended, j)
			continue
		}
		j.Events = j.events(now)
		for i, s := range j.slots {
			event := j.Events[i]
			switch event.Rewound, event.Replaced = p.rewound, p.replaced; {
			case !event.Parked && event.Offset < source.end:
				event.Published = source.at
			case event.Parked && s.retryState == nil && s.stored < parked.end:
				event.Published = parked.at
			default:
				event.Published = now
			}
		}
		allowed = append(allowed, j)
	}
	if len(ended) > 0 {
		p.finish(ended)
	}
	if len(allowed) > 0 {
		p.handler.Start(allowed)
	}
}

// load reads the jobs' parked events back from the journal, in one sweep by offset.
func (p *partition) load(jobs []*Job, pages *[]kafka.Page) error {
	var wanted []*slot
	p.change(func(*machine, time.Time) {
		for _, j := range jobs {
			for _, s := range j.slots {
				if s.live == nil {
					wanted = append(wanted, s)
				}
			}
		}
	})
	// Nothing changes the slots of a running job.
	slices.SortFunc(wanted, func(a, b *slot) int { return cmp.Compare(a.stored, b.stored) })
	entries := make([]journal.Entry, len(wanted))
	for i, s := range wanted {
		var err error
		if entries[i], err = p.readEntry(pages, s); err != nil {
			return err
		}
	}
	p.change(func(*machine, time.Time) {
		for i, s := range wanted {
			s.restore(&entries[i])
		}
	})
	return nil
}

func (p *partition) readEntry(pages *[]kafka.Page, s *slot) (journal.Entry, error) {
	record, err := p.readRecord(pages, s.stored)
	if err != nil {
		return journal.Entry{}, err
	}
	return entryOf(p.owned, p.client, record, journal.ID{Topic: p.topic.name, Partition: p.number, Position: s.position})
}

// entryOf returns the entry in a record of the journal, with its event whole.
func entryOf(ctx context.Context, client sarama.Client, record kafka.Record, id journal.ID) (journal.Entry, error) {
	record.Value = bytes.Clone(record.Value) // or the event would keep its whole page in memory
	item, err := journal.Decode(&record)
	if err != nil {
		return journal.Entry{}, err
	}
	entry := item.Entry
	if item.Kind != journal.KindEntry || item.Deleted || entry.Position != id.Position {
		return entry, fmt.Errorf("%s offset %d is not the entry of offset %s", record.Topic, record.Offset, id.Position)
	}
	entry.Event.Topic, entry.Event.Partition, entry.Event.Offset = id.Topic, id.Partition, id.Position.Offset()
	if entry.Status.Omitted && !id.Position.Imported() {
		// If retention has removed it too, the value stays empty, which no handler can read.
		original, err := journal.RecordFrom(ctx, client, id.Topic, id.Partition, entry.Event.Offset)
		if err != nil && !errors.Is(err, sarama.ErrOffsetOutOfRange) {
			return entry, err
		}
		if original != nil && original.Offset == entry.Event.Offset {
			entry.Event, entry.Status.Recorded = *original, false
		}
	}
	return entry, nil
}

func (p *partition) readRecord(pages *[]kafka.Page, offset int64) (kafka.Record, error) {
	byOffset := func(r kafka.Record, offset int64) int { return cmp.Compare(r.Offset, offset) }
	for {
		for _, page := range *pages {
			if i, found := slices.BinarySearchFunc(page.Records, offset, byOffset); found {
				return page.Records[i], nil
			}
		}
		page, err := kafka.Fetch(p.owned, p.client, p.journalTopic, p.number, offset)
		switch {
		case err != nil:
		case page.Next == offset: // its transaction's marker is on its way
			err = kafka.Sleep(p.owned, 5*time.Millisecond)
		case len(page.Records) == 0 || page.Records[0].Offset != offset:
			err = fmt.Errorf("%s has no record at offset %d any more: another owner has replaced it", p.journalTopic, offset)
		default:
			*pages = append([]kafka.Page{page}, (*pages)[:min(len(*pages), keptPages-1)]...)
		}
		if err != nil {
			return kafka.Record{}, err
		}
	}
}
