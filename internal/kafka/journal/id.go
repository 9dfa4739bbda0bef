// Package journal is the stored format of the retry, dead-letter and history
// topics. The engine writes it, and the operators' tools read it and append requests.
package journal

import (
	"fmt"
	"strconv"
	"strings"
)

// Position is an event's place in its partition's lanes: its source offset.
// An imported event has an offset from another time, perhaps another cluster,
// so it takes a negative position and goes before all others.
type Position int64

const importedBase = Position(-1) << 62

// ImportedAt returns the position of an imported event that had the given offset.
func ImportedAt(offset int64) Position { return importedBase + Position(offset) }

// Imported reports whether the event came from another system's dead letters.
func (p Position) Imported() bool { return p < 0 }

// Offset returns the event's offset in its source partition.
func (p Position) Offset() int64 {
	if p.Imported() {
		return int64(p - importedBase)
	}
	return int64(p)
}

func (p Position) String() string {
	if p.Imported() {
		return "i" + strconv.FormatInt(p.Offset(), 10)
	}
	return strconv.FormatInt(p.Offset(), 10)
}

func parsePosition(text string) (Position, error) {
	digits, imported := strings.CutPrefix(text, "i")
	if imported {
		// A repost may need room before the lowest offset.
		offset, err := strconv.ParseInt(digits, 10, 63)
		return ImportedAt(offset), err
	}
	offset, err := strconv.ParseUint(digits, 10, 62)
	return Position(offset), err
}

// Consumer is one user of the engine.
type Consumer struct {
	// Base is the configured kafka.group.
	Base string
	// Name is empty for the adapter itself.
	Name string
}

// Group is the consumer's Kafka group.
func (c Consumer) Group() string {
	if c.Name == "" {
		return c.Base
	}
	return c.Base + "." + c.Name
}

// RetryTopic is the journal of a source topic.
func (c Consumer) RetryTopic(source string) string { return c.Group() + "." + source + ".retry" }

// DeadLetterTopic holds the copies of a source topic's dead letters.
func (c Consumer) DeadLetterTopic(source string) string { return c.Group() + "." + source + ".dlq" }

// HistoryTopic holds the operators' actions on all consumers.
func (c Consumer) HistoryTopic() string { return c.Base + ".history" }

// LedgerTopic is the record of what was sent to FS-CD.
func (c Consumer) LedgerTopic() string { return c.Base + ".ledger" }

// DelaysTopic holds the Delays that the first release has left.
func (c Consumer) DelaysTopic() string { return c.Base + ".delays" }

// ID names one event of one consumer, as "ipm.events:3:1042" or "snapshots:changes:0:7".
type ID struct {
	// Consumer is the consumer's Name.
	Consumer  string
	Topic     string
	Partition int32
	Position  Position
}

func (id ID) String() string {
	text := id.Topic + ":" + strconv.Itoa(int(id.Partition)) + ":" + id.Position.String()
	if id.Consumer == "" {
		return text
	}
	return id.Consumer + ":" + text
}

// ParseID reads what String writes.
func ParseID(text string) (ID, error) {
	parts := strings.Split(text, ":")
	if len(parts) == 3 {
		parts = append([]string{""}, parts...)
	}
	if len(parts) == 4 && parts[1] != "" {
		partition, partitionErr := strconv.ParseUint(parts[2], 10, 31)
		position, positionErr := parsePosition(parts[3])
		if partitionErr == nil && positionErr == nil {
			return ID{Consumer: parts[0], Topic: parts[1], Partition: int32(partition), Position: position}, nil
		}
	}
	return ID{}, fmt.Errorf("%q is not an event's id, which looks like ipm.events:3:1042", text)
}

// MarshalText implements encoding.TextMarshaler.
func (id ID) MarshalText() ([]byte, error) { return []byte(id.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (id *ID) UnmarshalText(text []byte) (err error) {
	*id, err = ParseID(string(text))
	return err
}
