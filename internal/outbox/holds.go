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
)

// holds are the rows that cannot be published, by id. Each is the first
// unpublished row of its key, and keeps the rest of that key waiting.
type holds struct {
	log  *zap.Logger
	rows map[string]*hold
}

type hold struct {
	key     []byte
	aborted bool
	wait    time.Duration
	due     time.Time
}

// add holds a row, or puts off its next try.
func (h *holds) add(refused refusal, now time.Time) {
	held, known := h.rows[refused.ID]
	if !known {
		held = &hold{wait: firstRetry}
		h.rows[refused.ID] = held
		h.log.Error("outbox row cannot be published, and holds its key until it is mended or deleted",
			zap.String("row", refused.ID), zap.String("topic", refused.Topic), zap.ByteString("key", refused.Key),
			zap.Int("bytes", len(refused.Payload)), zap.Error(refused.Err))
	} else if refused.aborted {
		held.wait = min(2*held.wait, lastRetry)
	}
	held.key, held.aborted, held.due = refused.Key, refused.aborted, now.Add(held.wait)
}

func (h *holds) release(id string) {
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

func (h *holds) list() (keys, ids []string) {
	for id, held := range h.rows {
		ids = append(ids, id)
		if held.key != nil {
			keys = append(keys, string(held.key))
		}
	}
	return keys, ids
}
