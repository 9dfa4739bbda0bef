package recovery

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"slices"
	"time"

	"github.com/fscd-adapter/fscd-adapter/adapter"
	"github.com/fscd-adapter/fscd-adapter/internal/integrity/check"
	"github.com/fscd-adapter/fscd-adapter/internal/integrity/lake"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/journal"
)

// step is one event to send again.
type step struct {
	gap *check.Open
	place
}

// headers marks the event as late, and says which events are newer.
func (s step) headers(own []kafka.Header) []kafka.Header {
	headers := slices.DeleteFunc(own, func(header kafka.Header) bool {
		return slices.Contains([]string{journal.LateHeader, adapter.HappenedHeader, adapter.OlderHeader}, header.Name)
	})
	headers = append(headers, kafka.Header{Name: journal.LateHeader, Value: []byte("true")})
	if s.happened != 0 {
		headers = append(headers, kafka.Header{Name: adapter.HappenedHeader, Value: []byte(s.happened.Time().Format(time.RFC3339Nano))})
	}
	if len(s.older) > 0 {
		list, _ := json.Marshal(s.older) // only strings
		headers = append(headers, kafka.Header{Name: adapter.OlderHeader, Value: list})
	}
	return headers
}

// plan decides what to send now. It saves the attempts first, so that crashes cannot make them endless.
func (r *round) plan(ctx context.Context, canRepublish bool) ([]step, error) {
	if err := r.readTail(ctx, r.history); err != nil {
		return nil, err
	}
	byLane := map[laneKey][]*check.Open{}
	for _, gap := range r.gaps {
		byLane[laneKey{gap.Topic, gap.Key}] = append(byLane[laneKey{gap.Topic, gap.Key}], gap)
	}
	var steps []step
	for key, gaps := range byLane {
		steps = append(steps, r.planLane(r.history[key], gaps, canRepublish)...)
	}
	if len(steps) == 0 {
		return nil, nil
	}
	for _, step := range steps {
		r.charge(step.gap)
	}
	if err := r.result.Save(ctx); err != nil {
		for _, step := range steps {
			r.refund(step.gap, err)
		}
		return nil, err
	}
	return steps, nil
}

// planLane takes a key's lost events in order, as far as they can go the same way: the two ways race each other.
func (r *round) planLane(events lane, gaps []*check.Open, canRepublish bool) (steps []step) {
	lost := make(map[*check.Open]*event, len(gaps))
	for _, gap := range gaps {
		// Retention may have taken the rows of an old gap.
		lost[gap] = r.history.event(&lake.Sighting{Event: gap.Event, HappenedAt: gap.Since}, gap.Gist)
		if lost[gap].latest == nil && gap.InKafka {
			lost[gap].latest = new(gap.Position)
		}
	}
	r.annotate(events, lost)
	slices.SortStableFunc(gaps, func(a, b *check.Open) int { return compare(lost[a], lost[b]) })
	for _, gap := range gaps {
		by := r.way(gap)
		if lost[gap].settled {
			r.result.Forget(gap)
			continue
		}
		arrived := lost[gap].latest != nil && r.ahead(gap.Topic, *lost[gap].latest)
		if arrived || by == republish && (!canRepublish || events.mayHaveArrived(lost[gap])) {
			if gap.Key == "" {
				continue
			}
			break
		}
		if gap.Key != "" && len(steps) > 0 && by != r.way(steps[0].gap) {
			break
		}
		if by == inject && events.wouldOvertake(lost[gap]) {
			gap.Note = "waits for an earlier event of its key"
			break
		}
		steps = append(steps, step{gap, events.place(lost[gap], r.expired)})
	}
	return steps
}

// annotate adds what only the check and the adapter's offsets know.
func (r *round) annotate(events lane, lost map[*check.Open]*event) {
	for known := range events.all {
		known.underWay = known.latest != nil && r.ahead(known.Topic, *known.latest)
		open := r.result.Find(known.Event)
		if open == nil {
			// It was dismissed, or settled under another id, unless it is newer than the check.
			known.parked, known.givenUp = known.parked && known.underWay, true
			continue
		}
		known.givenUp = open.Recoveries >= r.result.Attempts(open)
		// An injection has no place in the source topic, and counts until it is due again.
		injected := open.InKafka && open.RecoveredAt != 0 && !known.givenUp && lost[open] == nil
		known.underWay = known.underWay || injected
	}
}

// inject asks the partitions' owners to deliver the records, each key's in order.
func (r *round) inject(ctx context.Context, steps []step) error {
	slices.SortFunc(steps, func(a, b step) int { return byRecord(a.gap, b.gap) })
	for i, step := range steps {
		request := journal.Request{
			Order: journal.Order{Ticket: rand.Text(), Who: "integrity", Why: string(step.gap.Stage), At: time.Now().UTC()},
			Verb:  journal.Inject, Position: journal.Position(step.gap.Offset), Event: r.records[step.gap],
			Status: &journal.Status{State: journal.Waiting, Late: true, EventID: step.gap.ID},
		}
		request.Event.Headers = step.headers(request.Event.Headers)
		r.Approvals.Vouch(&request, journal.ID{Topic: step.gap.Topic, Partition: step.gap.Partition})
		record := request.Record()
		record.Topic, record.Partition = r.consumer().RetryTopic(step.gap.Topic), step.gap.Partition
		if err := kafka.Append(ctx, r.Client, record); err != nil {
			for _, unsent := range steps[i:] {
				r.refund(unsent.gap, err)
			}
			return err
		}
		r.sent(step, "sent a lost event to the retry topic")
	}
	return nil
}
