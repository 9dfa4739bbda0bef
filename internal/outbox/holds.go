package outbox

import (
	"time"

	"go.uber.org/zap"
)

const (
	firstRetry = time.Second
	// A row that costs an aborted transaction each time is tried less and less often.
	lastRetry = time.Minute
	// retriesAtOnce keeps a great many held rows from delaying the others.
	retriesAtOnce = 500
	// singleHolds is how many keys are held one by one before a topic that takes no row is held
	// as a whole. Every poll names what is held, and a missing topic can have a million keys.
	singleHolds = 1000
)

// holds are the rows that cannot be published, by id. Each is the first
// unpublished row of its key, and keeps the rest of that key waiting.
type holds struct {
	log  *zap.Logger
	rows map[string]*hold
	// topics has those with a held row, and says whether all their rows are held.
	topics map[string]bool
}

// exclusions are what a poll leaves out.
type exclusions struct{ ids, keys, topics []string }

type hold struct {
	topic   string
	key     []byte
	aborted bool
	wait    time.Duration
	due     time.Time
}

// add holds a row, or puts off its next try.
func (h *holds) add(refused refusal, now time.Time) {
	held, known := h.rows[refused.ID]
	_, watched := h.topics[refused.Topic]
	if !known && watched && len(h.rows) >= singleHolds && topicsFault(refused.Err) {
		h.topics[refused.Topic] = true
		return
	}
	if !known {
		held = &hold{topic: refused.Topic, wait: firstRetry}
		h.rows[refused.ID] = held
		if !watched {
			h.topics[refused.Topic] = false
		}
		h.log.Error("outbox row cannot be published, and holds its key until it is mended or deleted",
			zap.String("row", refused.ID), zap.String("topic", refused.Topic), zap.ByteString("key", refused.Key),
			zap.Int("bytes", len(refused.Payload)), zap.Error(refused.Err))
	} else if refused.aborted {
		held.wait = min(2*held.wait, lastRetry)
	}
	held.key, held.aborted, held.due = refused.Key, refused.aborted, now.Add(held.wait)
}

// release also frees the row's topic. If that still takes no row, the next poll finds out.
func (h *holds) release(id string) {
	delete(h.topics, h.rows[id].topic)
	delete(h.rows, id)
	h.log.Info("outbox row no longer holds its key", zap.String("row", id))
}

// due returns the rows to try again now, with at most one that may abort a transaction.
func (h *holds) due(now time.Time) (ids []string) {
	costly := false
	for id, held := range h.rows {
		if len(ids) < retriesAtOnce && !held.due.After(now) && (!costly || !held.aborted) {
			ids = append(ids, id)
			costly = costly || held.aborted
		}
	}
	return ids
}

func (h *holds) list() (excluded exclusions) {
	for id, held := range h.rows {
		excluded.ids = append(excluded.ids, id)
		if held.key != nil {
			excluded.keys = append(excluded.keys, string(held.key))
		}
	}
	for topic, whole := range h.topics {
		if whole {
			excluded.topics = append(excluded.topics, topic)
		}
	}
	return excluded
}
