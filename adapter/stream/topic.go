package stream

import (
	"sync/atomic"
)

const (
	// Half of Options.RecordBytes is for the topics' windows. The rest is for records that wait for room in those.
	defaultRecordBytes = 64 << 20
	leastWindow        = 16
)

var results = [...]Result{Posted, Ignored, Skipped, Retrying, Waiting, Dead, Discarded}

// topic is what an instance's partitions of one source topic share. Each topic
// has its own window, so an outage or a backlog on one does not starve another.
type topic struct {
	name string
	// windowBytes bounds its events in memory, beside their number.
	windowBytes int
	// recordBytes is the most that its retry and dead-letter topics take.
	recordBytes int
	// partitions is the count for which those topics were last made ready.
	partitions int32
	// These count the partitions that have source records, parked events or
	// requests in memory. Each kind divides a window among them.
	reading, reloading, requesting atomic.Int32
	outcomes                       map[Result]*atomic.Int64
}

func newTopic(name string, windowBytes int) *topic {
	t := &topic{name: name, windowBytes: windowBytes, outcomes: map[Result]*atomic.Int64{}}
	for _, result := range results {
		t.outcomes[result] = new(atomic.Int64)
	}
	return t
}

// share is one partition's part in one of a topic's windows.
type share struct {
	users *atomic.Int32
	bytes int
	using bool
}

func (s *share) use(using bool) {
	switch {
	case using && !s.using:
		s.users.Add(1)
	case !using && s.using:
		s.users.Add(-1)
	}
	s.using = using
}

func (s *share) of(window int) load {
	users := int(s.users.Load())
	if !s.using {
		users++
	}
	return load{events: max(window/users, min(window, leastWindow)), bytes: max(s.bytes/users, 1)}
}
