package ledger

import (
	"cmp"
	"strconv"
	"time"

	"github.com/fscd-adapter/fscd-adapter/config"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/journal"
)

// Partitions is how many the ledger uses, whatever its topic has: a key must never move.
const Partitions = 3

const (
	defaultRetention = 120 * 24 * time.Hour
	// checkpointsOutlast covers the time for which Kafka keeps records beyond their retention.
	checkpointsOutlast = 30 * 24 * time.Hour
	messageBytes       = 8 << 20
)

// Topic is the name of a group's ledger.
func Topic(group string) string { return journal.Consumer{Base: group}.LedgerTopic() }

// CheckpointTopic holds the checkpoints of the ledger's index, its archive, and the directory. It can be rebuilt from the ledger.
func CheckpointTopic(group string) string { return group + ".ledger.index" }

// Specs are the ledger's topic and its checkpoints'.
func Specs(group string, cfg config.Ledger) []kafka.Topic {
	retention := cmp.Or(cfg.Retention, defaultRetention)
	spec := func(name string, partitions int32, retention time.Duration) kafka.Topic {
		return kafka.Topic{Name: name, Partitions: partitions, Retention: retention, Preferred: map[string]string{
			// Compaction drops an attempt's first entry once it has its answer.
			"cleanup.policy": "compact,delete", "max.message.bytes": strconv.Itoa(messageBytes),
			"retention.ms": strconv.FormatInt(retention.Milliseconds(), 10), "retention.bytes": "-1",
			kafka.CompactionLag: strconv.FormatInt(kafka.CompactWithin.Milliseconds(), 10),
		}}
	}
	return []kafka.Topic{spec(Topic(group), Partitions, retention), spec(CheckpointTopic(group), checkpointPartitions, retention+checkpointsOutlast)}
}
