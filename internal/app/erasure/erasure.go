// Package erasure removes a policy's or claim's personal data from each place
// that it can reach, and says what remains in the others.
package erasure

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/IBM/sarama"

	"github.com/fscd-adapter/fscd-adapter/config"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/journal"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/ledger"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/serde"
	"github.com/fscd-adapter/fscd-adapter/internal/ops"
)

// ErrNothing says that no place within reach knows the key, as when it is mistyped.
var ErrNothing = errors.New("nothing was erased")

// Request says whose data goes, and on whose order.
type Request struct {
	Key   string
	Order journal.Order
	// SnapshotsOnly leaves the key's postings alone.
	SnapshotsOnly bool
	// Restart lets the root's later changes build on an empty document.
	Restart bool
}

// Report says in words what an erasure has done and what it has left.
type Report struct {
	Erased  []string
	Remains []Remainder
	// Again is when a second run makes Kafka drop what its files still have. It is zero if they have nothing.
	Again time.Time
}

// Remainder is data that an erasure does not reach.
type Remainder struct{ What, Where, Until string }

// erasure is one run through the places.
type erasure struct {
	Request
	Report
	cfg *config.Config

	group   *ops.Group
	client  sarama.Client
	decoder *serde.Decoder

	entries  *ledger.Erasure
	readings []ops.Reading
	// sealedAt is the time before which the root's changes are dropped. A restart may keep an earlier one than the order's.
	sealedAt time.Time
	// known says that some place has or had data of the key, and started that the history tells of this run.
	known, started bool
	// refusals are what the cluster or the four-eyes rule does not allow. The other places are erased all the same.
	refusals []error
}

// Run erases, and puts that in the history. With an error the report says how far it came, and it may be run again.
func Run(ctx context.Context, cfg *config.Config, request Request) (_ Report, err error) {
	e := &erasure{Request: request, cfg: cfg}
	if e.Order, err = ops.Stamp(e.Order); err != nil {
		return Report{}, err
	}
	defer e.close()
	for _, step := range e.steps() {
		if err := step(ctx); err != nil {
			return e.Report, err
		}
	}
	if !e.known {
		return e.Report, fmt.Errorf("%w: no place that this command reaches has data of %q", ErrNothing, e.Key)
	}
	if !e.hasKafka() {
		e.remains("Its changes and dead letters, from which a rebuild would bring it back", "Kafka", "the command is run with a kafka section")
		return e.Report, nil
	}
	if err := cmp.Or(e.listOthers(), errors.Join(e.refusals...)); err != nil {
		return e.Report, err
	}
	return e.Report, e.record(ctx, journal.Applied, "erased "+cmp.Or(strings.Join(e.Erased, "; "), "nothing more"))
}

// steps has the store before the snapshots' dead letters, so that no event which their discard
// releases finds a snapshot to send. Those discards write to the history, which comes after them.
func (e *erasure) steps() []func(context.Context) error {
	type steps = []func(context.Context) error
	topics := steps{e.snapshotDeadLetters, e.findReadings, e.deadLetterTopics, e.history, e.retryTopics}
	switch {
	case !e.hasKafka():
		return steps{e.snapshotStore}
	case e.SnapshotsOnly:
		// The store is erased also while Kafka is down.
		return append(steps{e.snapshotStore, e.connect}, topics...)
	}
	return append(steps{e.connect, e.checkSettled, e.authorize, e.ledger, e.groupState, e.snapshotStore}, topics...)
}

func (e *erasure) hasKafka() bool { return len(e.cfg.Kafka.Brokers) > 0 }

func (e *erasure) connect(ctx context.Context) (err error) {
	if e.group, err = ops.Open(e.cfg.Kafka); err != nil {
		return err
	}
	if e.decoder, err = serde.New(e.cfg.Kafka.SchemaRegistry); err != nil {
		return err
	}
	e.client, err = kafka.ConnectUntil(ctx, e.cfg.Kafka, nil)
	return err
}

func (e *erasure) close() {
	if e.group != nil {
		_ = e.group.Close()
	}
	if e.client != nil {
		_ = e.client.Close() // every write has had its answer
	}
	e.decoder.Close()
}

// start comes before the first change to a topic. From then on `repost` and `recover` leave the key's events out.
func (e *erasure) start(ctx context.Context) error {
	if e.known = true; e.started {
		return nil
	}
	e.started = true
	return e.record(ctx, journal.Started, "")
}

func (e *erasure) record(ctx context.Context, outcome journal.Outcome, detail string) error {
	return e.group.RecordErasure(ctx, journal.Action{Order: e.Order, Outcome: outcome, Key: e.Key, Detail: detail, SnapshotsOnly: e.SnapshotsOnly})
}

func (e *erasure) erased(format string, args ...any) {
	e.known, e.Erased = true, append(e.Erased, fmt.Sprintf(format, args...))
}
