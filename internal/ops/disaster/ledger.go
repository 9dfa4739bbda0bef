package disaster

import (
	"context"
	"time"

	"github.com/IBM/sarama"

	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/groupstate"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/journal"
)

// mirrorSlack is how much younger than the ledger its mirror's first record may be and still count as the ledger's first.
const mirrorSlack = 24 * time.Hour

// ledgerReach says which events the ledger would recognise if they were read again.
type ledgerReach struct {
	// lost says that the group had a ledger, and its records are gone.
	lost bool
	// whole says that it has lost none of its records, or that no consumer has needed one.
	whole bool
	// since is when its oldest record was written. It is zero if it vouches for no time at all.
	since time.Time
	// allSince is the time from which retention has removed nothing in any partition.
	allSince time.Time
}

func (p *Plan) readLedgerReach(ctx context.Context) (ledgerReach, error) {
	topic := p.consumer("").LedgerTopic()
	own, known, err := groupstate.Get[groupstate.OwnTopic](p.state, groupstate.OwnTopicPrefix+topic)
	if err != nil || p.lost(topic) {
		return ledgerReach{lost: true}, err
	}
	partitions, err := groupstate.PartitionsIfAny(p.client, topic)
	if err != nil || (partitions == 0 && p.lost(p.stateTopic())) {
		return ledgerReach{lost: true}, err
	}
	reach := ledgerReach{whole: true}
	for partition := range partitions {
		oldest, err := kafka.Offset(ctx, p.client, topic, partition, sarama.OffsetOldest)
		if err != nil {
			return reach, err
		}
		first, err := journal.RecordFrom(ctx, p.client, topic, partition, oldest)
		if err != nil {
			return reach, err
		}
		if reach.whole = reach.whole && oldest == 0; first != nil && (reach.since.IsZero() || first.Time.Before(reach.since)) {
			reach.since = first.Time
		}
		if first != nil && first.Time.After(reach.allSince) {
			reach.allSince = first.Time
		}
	}
	switch mirrored := p.breaks.Of(topic) != nil; {
	case mirrored && reach.since.IsZero():
		return ledgerReach{lost: true}, nil
	case mirrored && reach.since.Sub(own.Since) > mirrorSlack:
		reach.whole = false // A mirror's offsets begin at zero, whatever retention had removed.
	case known && reach.whole:
		reach.since = own.Since
	}
	if reach.whole {
		reach.allSince = reach.since
	}
	return reach, nil
}
