package stream

import (
	"context"
	"errors"
	"time"

	"github.com/IBM/sarama"

	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
)

var errFound = errors.New("found")

// pollsPerSecond follows from tick.
const pollsPerSecond = int(time.Second / tick)

// poll looks for the operators' requests and does the partition's housekeeping.
func (p *partition) poll(tail int64) error {
	marker := marker{offset: kafka.NoOffset}
	for round := 0; ; round++ {
		var err error
		if round%pollsPerSecond == 0 {
			err = p.watchSource(p.owned)
		}
		if err == nil {
			tail, err = p.catchUp(tail)
		}
		if err == nil {
			err = marker.mark(p)
		}
		if err == nil {
			err = kafka.Sleep(p.owned, tick)
		}
		if err != nil {
			return err
		}
	}
}

// catchUp takes the new requests, and only then ends a pause that was lifted. The two travel on
// different topics, and new events must not get ahead of a repost that was asked for during the pause.
func (p *partition) catchUp(tail int64) (int64, error) {
	p.mutex.Lock()
	paused := p.paused
	p.mutex.Unlock()
	if !paused || p.session.groupState.Paused(p.topic.name) {
		return p.takeRequests(tail, kafka.ToStable)
	}
	// The end, not the stable offset: an open transaction may hide a request.
	end, err := kafka.Offset(p.owned, p.client, p.journalTopic, p.number, sarama.OffsetNewest)
	if err != nil {
		return tail, err
	}
	if tail, err = p.takeRequests(tail, end); err != nil {
		return tail, err
	}
	p.change(func(*machine, time.Time) { p.paused = false })
	p.permit(p.session.groupState.Paused(p.topic.name))
	return tail, nil
}

// watchSource notes the source's end, and passes transaction markers and
// aborted records there, of which sarama's consumer says nothing.
func (p *partition) watchSource(ctx context.Context) error {
	end, err := kafka.Offset(ctx, p.client, p.topic.name, p.number, sarama.OffsetNewest)
	if err != nil {
		return err
	}
	from := end
	p.change(func(m *machine, now time.Time) {
		if m.next >= p.sourceSeen.end {
			p.sourceSeen = sighting{end, now}
		}
		if p.end = end; m.unfinished.first() == nil {
			from = m.next
		}
	})
	if from >= end {
		return nil
	}
	next, err := kafka.Few.Scan(ctx, p.client, p.topic.name, p.number, from, kafka.ToStable, func(*kafka.Record) error { return errFound })
	if err != nil && !errors.Is(err, errFound) {
		return err
	}
	p.change(func(m *machine, _ time.Time) { m.skipTo(next) })
	return nil
}
