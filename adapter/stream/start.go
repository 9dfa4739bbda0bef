package stream

import (
	"context"
	"fmt"
	"time"

	"github.com/IBM/sarama"

	"github.com/fscd-adapter/fscd-adapter/config"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/groupstate"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/journal"
)

// historyAge is the age beyond which a new group's backlog may have been booked by other means.
const historyAge = 24 * time.Hour

// Start returns where a group begins in each partition of a topic: at its
// committed offset, or else where kafka.start says. It changes nothing.
func Start(ctx context.Context, client sarama.Client, cfg config.Kafka, group, topic string) ([]int64, error) {
	partitions, err := kafka.Partitions(client, topic)
	if err != nil {
		return nil, err
	}
	offsets, err := kafka.Committed(client, group, topic, partitions)
	if err != nil {
		return nil, err
	}
	for partition := range partitions {
		if offsets[partition] == kafka.NoOffset {
			if offsets[partition], err = firstOffset(ctx, client, cfg.Start, topic, partition); err != nil {
				return nil, err
			}
		}
	}
	return offsets, nil
}

func firstOffset(ctx context.Context, client sarama.Client, start, topic string, partition int32) (int64, error) {
	switch start {
	case "latest":
		return kafka.Offset(ctx, client, topic, partition, sarama.OffsetNewest)
	case "earliest":
		return kafka.Offset(ctx, client, topic, partition, sarama.OffsetOldest)
	case "":
		oldest, err := kafka.Offset(ctx, client, topic, partition, sarama.OffsetOldest)
		if err != nil {
			return 0, err
		}
		first, err := journal.RecordFrom(ctx, client, topic, partition, oldest)
		if err == nil && first != nil && !first.Time.IsZero() && time.Since(first.Time) > historyAge {
			err = &kafka.FixError{Problem: fmt.Sprintf(
				"the group has no position in %s, whose oldest event is from %s and may have been booked by other means. "+
					"Set kafka.start to earliest, latest or a time such as %s",
				topic, first.Time.UTC().Format(time.RFC3339), time.Now().UTC().Truncate(historyAge).Format(time.RFC3339))}
		}
		return oldest, err
	}
	at, err := config.ParseTime(start, time.Now())
	if err != nil {
		return 0, &kafka.FixError{Problem: "kafka.start: " + err.Error()}
	}
	return kafka.OffsetAt(ctx, client, topic, partition, at)
}

// resumeOffsets returns where each claimed partition of a topic goes on.
func (s *session) resumeOffsets(t *topic, claimed []int32) (map[int32]resumption, error) {
	e := s.engine
	if err := s.checkLogs(); err != nil {
		return nil, err
	}
	subscription, _, err := s.groupState.Subscription(e.consumer.Name, t.name)
	if err != nil {
		return nil, err
	}
	commits, err := kafka.Commits(s.client, e.consumer.Group(), t.name, t.partitions)
	if err != nil {
		return nil, err
	}
	offsets, unrecorded := map[int32]resumption{}, groupstate.Unrecorded{Topic: t.name, Until: time.Now().UTC()}
	for _, partition := range claimed {
		if partition >= t.partitions {
			return nil, fmt.Errorf("partition %d of %s is not known to every broker yet", partition, t.name)
		}
		offset := commits[partition].Offset
		if !journal.Believable(commits[partition], subscription.Log) {
			if offset, err = s.recallOffset(&subscription, partition); err != nil {
				return nil, err
			}
		}
		from := resumption{committed: offset, progress: decodeProgress(offset, commits[partition].Metadata, subscription.Log)}
		if err := s.checkInRange(t.name, partition, from); err != nil {
			return nil, err
		}
		if err := s.noteReset(&subscription, partition, commits[partition]); err != nil {
			return nil, err
		}
		if offsets[partition] = from; e.consumer.Name == "" && journal.WithoutLedger(commits[partition]) {
			end, err := journal.MarkAt(s.ctx, s.client, t.name, partition, max(offset, from.progress.through))
			if err != nil {
				return nil, err
			}
			unrecorded.Partitions, unrecorded.Ends = append(unrecorded.Partitions, partition), append(unrecorded.Ends, end)
		}
	}
	if unrecorded.Partitions == nil {
		return offsets, nil
	}
	// The next commit wipes out the only sign of it.
	return offsets, groupstate.Put(s.ctx, s.groupState, unrecorded.Key(), unrecorded)
}

// noteReset takes a partition for rewound if another program has set its offset, or nothing is known of that.
func (s *session) noteReset(subscription *groupstate.Subscription, partition int32, commit kafka.Commit) error {
	rewound, err := s.groupState.Rewound(subscription, partition)
	if err != nil || !rewound.IsZero() && !journal.WithoutLedger(commit) {
		return err
	}
	return s.groupState.NoteRewound(s.ctx, subscription, partition)
}

// recallOffset finds the position of a group that is new, or whose offsets have expired or were
// copied from another cluster. kafka.start has no say here: a forgotten "latest" would skip events.
func (s *session) recallOffset(subscription *groupstate.Subscription, partition int32) (int64, error) {
	checkpoint, err := journal.ReadCheckpoint(s.ctx, s.client, s.engine.consumer.RetryTopic(subscription.Topic), partition)
	switch {
	case err != nil || checkpoint.Offset != kafka.NoOffset:
		return checkpoint.Offset, err
	case int(partition) < len(subscription.Start):
		return subscription.Start[partition], nil
	}
	return 0, nil
}

func (s *session) checkInRange(topic string, partition int32, from resumption) error {
	oldest, err := kafka.Offset(s.ctx, s.client, topic, partition, sarama.OffsetOldest)
	if err != nil {
		return err
	}
	end, err := kafka.Offset(s.ctx, s.client, topic, partition, sarama.OffsetNewest)
	switch {
	case err != nil:
		return err
	case max(from.committed, from.progress.through) > end:
		return groupstate.Breaks{{Topic: topic, Holds: groupstate.HoldsEvents, Cause: groupstate.Cut, Partition: partition}}.Err()
	case from.committed < oldest:
		return &kafka.FixError{
			Problem: fmt.Sprintf("Kafka has removed offsets %d to %d of %s partition %d before they were delivered. "+
				"Have the source send those events again. Then, with every instance stopped, go on with:", from.committed, oldest-1, topic, partition),
			Command: fmt.Sprintf("%s --group %s --topic %s:%d --reset-offsets --to-earliest --execute",
				kafka.Tool(s.engine.options.Kafka, "kafka-consumer-groups"), s.engine.consumer.Group(), topic, partition),
		}
	}
	return nil
}
