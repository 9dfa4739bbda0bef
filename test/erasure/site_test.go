package erasure

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/IBM/sarama"
	"github.com/stretchr/testify/require"

	"github.com/fscd-adapter/fscd-adapter/fscd/fscdtest"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/ledger"
	"github.com/fscd-adapter/fscd-adapter/internal/ops"
	"github.com/fscd-adapter/fscd-adapter/mapping/input"
	"github.com/fscd-adapter/fscd-adapter/test/harness"
	"github.com/fscd-adapter/fscd-adapter/test/kafkatest"
)

type person struct{ policy, name, iban string }

var (
	// erika is erased, and the other stays.
	erika = person{"P1", "Mustermann", "DE89370400440532013000"}
	other = person{"P2", "Beispiel", "DE02120300000000202051"}
)

// site sends names and bank data in its events, items and insurance objects.
type site struct {
	*harness.Env

	t      *testing.T
	source string
}

func newSite(t *testing.T, broker *kafkatest.Broker) *site {
	t.Parallel()
	env := harness.Start(t, broker)
	env.Set("kafka.compression", "none")
	env.Set("kafka.session_timeout", "2s")
	env.EditMapping("        BLART: PR\n", "        BLART: PR\n        NAME_LAST: ${event.name}\n        CPD_IBAN: ${event.iban}\n")
	env.EditMapping("        INSOBJECTTYP: \"01\"\n", "        INSOBJECTTYP: \"01\"\n        INSOBEZ: ${event.name}\n")
	return &site{Env: env, t: t, source: env.Topic(harness.IPM)}
}

// editing has one item, whose amount is the event's number.
func (p person) editing(number int) input.Line {
	return input.Line{
		Topic: harness.IPM, Key: []byte(p.policy),
		Event: fmt.Appendf(nil, `{"id":"%s-%d","type":"editing-finished","policyNumber":%[1]q,"editingNumber":%[2]d,"name":%q,"iban":%q}`, p.policy, number, p.name, p.iban),
		Details: fmt.Appendf(nil, `{"policyholder":"4711","product":"HOME","paymentMethod":"TRANSFER","postings":[{"id":%d,"type":"PREMIUM",`+
			`"amount":%[1]d.00,"currency":"EUR","dueDate":"2027-02-01","periodFrom":"2027-01-01","periodTo":"2027-12-31"}]}`, number),
	}
}

// reject makes FS-CD refuse a person's items with a message that names them.
func (s *site) reject(p person) (lift func()) {
	rejection := fscdtest.Rejection{Match: fscdtest.Where("VTREF", p.policy)}
	rejection.Message.Type, rejection.Message.ID, rejection.Message.Number, rejection.Message.Text = "E", "ZFSCD", "017", p.name+" has closed "+p.iban
	return s.FSCD.Reject(rejection)
}

// live takes a policy through all that leaves data behind. Its events 1, 2, 3 and 5 are posted.
func (s *site) live(p person) {
	s.PublishLines(p.editing(1))
	s.AwaitIdle()
	lift := s.reject(p)
	s.PublishLines(p.editing(2), p.editing(3))
	s.AwaitIdle()
	s.Call("dlq", "replay", "--key", p.policy, "--yes")
	lift()
	s.MustCall("dlq", "replay", "--key", p.policy, "--reason", p.name+" has called", "--yes")
	s.AwaitIdle()

	lift = s.reject(p)
	s.PublishLines(p.editing(4))
	s.AwaitIdle()
	lift()
	s.MustCall("dlq", "discard", "--key", p.policy, "--reason", "paid by hand to "+p.iban, "--yes")

	whole := p.editing(5)
	s.IPM.Add("/policies/"+p.policy+"/editings/5", whole.Details)
	s.Broker.Publish(kafkatest.Record(s.source, p.policy, string(whole.Event[:len(whole.Event)-1])))
	s.AwaitIdle()
	corrected := filepath.Join(s.t.TempDir(), "event.json")
	require.NoError(s.t, os.WriteFile(corrected, whole.Event, 0o600))
	letter := harness.CallJSON[[]ops.Event](s.Env, "dlq", "list", "--key", p.policy)[0]
	s.MustCall("dlq", "replay", letter.ID.String(), "--payload", corrected, "--reason", "cut short", "--yes")
	s.AwaitIdle()
}

func (p person) erasure() []string {
	return []string{"erase", "--key", p.policy, "--reason", "request 14", "--by", "clerk", "--yes"}
}

func (s *site) erase(p person) harness.Result { return s.Call(p.erasure()...) }

func (s *site) mustErase(p person) string {
	s.t.Helper()
	result := s.erase(p)
	require.Zero(s.t, result.Code, result.Stderr)
	return result.Stderr
}

func (s *site) amounts(p person) (amounts []string) {
	for _, item := range s.FSCD.Items() {
		if item.Get("VTREF") == p.policy {
			amounts = append(amounts, item.Get("AMOUNT_TOTAL"))
		}
	}
	return amounts
}

func (s *site) admin() (sarama.Client, sarama.ClusterAdmin) {
	client, err := kafka.Connect(s.Config().Kafka, nil)
	require.NoError(s.t, err)
	admin, err := sarama.NewClusterAdminFromClient(client)
	require.NoError(s.t, err)
	s.t.Cleanup(func() { _ = admin.Close() })
	return client, admin
}

// topics are those that get personal data.
func (s *site) topics() []string {
	return []string{ledger.Topic(s.Consumer.Base), s.Consumer.RetryTopic(s.source), s.Consumer.DeadLetterTopic(s.source), s.Consumer.HistoryTopic()}
}

// isIn also finds the name and the IBAN in base64, at any of its three alignments.
func (p person) isIn(data []byte) bool {
	return slices.ContainsFunc([]string{p.name, p.iban}, func(text string) bool {
		for skip := range 3 {
			aligned := text[skip : skip+(len(text)-skip)/3*3]
			if bytes.Contains(data, base64.StdEncoding.AppendEncode(nil, []byte(aligned))) {
				return true
			}
		}
		return bytes.Contains(data, []byte(text))
	})
}

// readable reports whether a client can read a person's data from a topic.
func (s *site) readable(p person, topic string) bool {
	return slices.ContainsFunc(s.Broker.ReadAll(topic), func(record kafka.Record) bool {
		return p.isIn(record.Value) || slices.ContainsFunc(record.Headers, func(header kafka.Header) bool { return p.isIn(header.Value) })
	})
}
