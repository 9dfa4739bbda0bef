package disaster

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/fscd-adapter/fscd-adapter/fscd/fscdtest"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/groupstate"
	"github.com/fscd-adapter/fscd-adapter/internal/ops"
	"github.com/fscd-adapter/fscd-adapter/test/harness"
	"github.com/fscd-adapter/fscd-adapter/test/kafkatest"
)

func TestAnEventThatWasCorrectedAndPostedDoesNotDieAgain(t *testing.T) {
	s := embedded(t)
	adapter := s.Run()
	corrected := filepath.Join(t.TempDir(), "event.json")
	require.NoError(t, os.WriteFile(corrected, s.events("P1")[0].Value, 0o600))
	s.want["P1"] = []string{"1.00"}
	s.Broker.Publish(kafkatest.Record(s.source, "P1", `{"id":"P1-1","ty`))
	s.AwaitIdle()
	letter := harness.CallJSON[[]ops.Event](s.Env, "dlq", "list")[0]
	s.MustCall("dlq", "replay", letter.ID.String(), "--payload", corrected, "--reason", "cut short", "--yes")
	adapter.Stop()
	s.publish("P1")
	s.Broker.DeleteTopic(s.retry)

	s.recoverGroup()
	s.Run()

	s.requirePosted()
}

func TestAnIDDoesNotInheritTheHistoryOfAnEarlierTopic(t *testing.T) {
	s := embedded(t)
	adapter := s.Run()
	s.FSCD.Reject(fscdtest.Rejection{Match: fscdtest.Where("VTREF", "P1")})
	s.Broker.Publish(s.events("P1")...)
	s.AwaitIdle()
	id := harness.CallJSON[[]ops.Event](s.Env, "dlq", "list")[0].ID.String()
	s.MustCall("dlq", "discard", id, "--reason", "booked by hand")
	adapter.Stop()
	s.recreate(s.source, 2)
	s.recoverGroup()
	s.Broker.Publish(s.events("P1")...)

	unread := s.Call("dlq", "discard", id, "--reason", "booked by hand too")
	assert.Equal(t, 1, unread.Code)
	assert.Contains(t, unread.Stderr, "may name another event")
	s.Run()
	s.AwaitIdle()
	shown := harness.CallJSON[ops.Detail](s.Env, "dlq", "show", id)
	assert.Equal(t, "P1-2", shown.EventID)
	assert.Empty(t, shown.History)
}

func TestEventsThatWereIgnoredStayOutAlthoughTheyHaveARouteByNow(t *testing.T) {
	t.Parallel()
	for name, lose := range map[string]func(*site){
		"the retry topic is lost": func(s *site) { s.Broker.DeleteTopic(s.retry) },
		"the state is lost too": func(s *site) {
			s.Broker.DeleteTopic(s.retry)
			s.Broker.DeleteTopic(groupstate.Spec(s.Consumer.Base).Name)
		},
		"a mirror with other offsets lacks it": func(s *site) {
			standby := kafkatest.Embedded(s.t, kfake.ClusterID("standby"))
			s.copyTo(standby, slices.DeleteFunc(s.topics(), func(topic string) bool { return topic == s.retry }), func(record kafka.Record) bool {
				return record.Topic != s.source || record.Offset > 0
			})
			s.FailOver(standby)
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := embedded(t)
			quoted := s.events("QUOTED")[0]
			quoted.Key = []byte(`"QUOTED"`)
			s.ignore(append(s.events(policies(60)...), quoted)...)
			adapter := s.Run()
			s.publish(policies(10)...)
			s.AwaitIdle()
			adapter.Stop()
			s.publish(policies(20)...)
			lose(s)

			s.recoverGroup()
			s.Run()

			s.requirePosted()
		})
	}
}

// ignore has an adapter ignore the events, and then gives them their route back.
func (s *site) ignore(events ...kafka.Record) {
	routed, err := os.ReadFile(s.MappingFile)
	require.NoError(s.t, err)
	s.EditMapping("type: editing-finished", "type: not-yet")
	s.EditMapping("ignore: []", "ignore: [editing-finished]")
	adapter := s.Run()
	s.Broker.Publish(events...)
	s.AwaitIdle()
	adapter.Stop()
	require.NoError(s.t, os.WriteFile(s.MappingFile, routed, 0o600))
}

func TestFromSendsWhatWasLeftOutAndNotALaterEventThatWasIgnored(t *testing.T) {
	t.Parallel()
	for _, stateLost := range []bool{false, true} {
		t.Run(fmt.Sprint("the state is lost: ", stateLost), func(t *testing.T) {
			s := embedded(t)
			adapter := s.Run()
			lift := s.FSCD.Reject(fscdtest.Rejection{Match: fscdtest.Where("VTREF", "P1")})
			s.publish("P1", "P1")
			s.AwaitIdle()
			adapter.Stop()
			lift()
			for _, topic := range []string{s.retry, s.Consumer.DeadLetterTopic(s.source), s.Consumer.LedgerTopic()} {
				s.Broker.DeleteTopic(topic)
			}
			require.Contains(t, s.recoverGroup(), "older than the ledger")
			s.ignore(s.events("P1", "P2", "P1")...)
			s.publish("P1")
			if stateLost {
				s.Broker.DeleteTopic(groupstate.Spec(s.Consumer.Base).Name)
			}

			assert.NotContains(t, s.recoverGroup("--from", "2001-01-01"), `key "P1"`)
			s.Run()

			s.requirePosted()
		})
	}
}
