package test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fscd-adapter/fscd-adapter/fscd/fscdtest"
	"github.com/fscd-adapter/fscd-adapter/internal/integrity/summary"
	"github.com/fscd-adapter/fscd-adapter/test/kafkatest"
	"github.com/fscd-adapter/fscd-adapter/test/postgrestest"
)

func TestEventsThatShareAnIDAreCheckedEachByItself(t *testing.T) {
	t.Parallel()
	s := newAuditedSite(t)
	s.useOutbox(postgrestest.Database(t))
	s.sql(`ALTER TABLE outbox ALTER payload TYPE jsonb USING payload::jsonb`)
	topic := s.Broker.Topic(1)
	require.NoError(t, os.WriteFile(s.MappingFile, fmt.Appendf(nil, `topics:
  %s: {type: premium, id: "${event.id}"}
routes:
  premium: {topic: %[1]s, type: premium, details: event, object: {}, items: {}}
common:
  object: {INSOBJECT: "${key}", INSOBJECTTYP: "01", PARTNER: "4711"}
  item: {GPART: "4711", VTREF: "${key}", POSNR: "${event.number}", AMOUNT_TOTAL: "5.00", CURR: EUR, FAEDN: "2027-01-31"}
`, topic), 0o600))
	value := func(number int) string { return fmt.Sprintf(`{"number":%d,"id":"e1"}`, number) }
	// The test is the relay, and publishes other bytes than jsonb gives back.
	commit := func(published bool, numbers ...int) {
		for _, number := range numbers {
			s.sql(`INSERT INTO outbox (topic, key, payload, published_at) VALUES ($1, 'P1', $2, now())`, topic, value(number))
			if published {
				s.Broker.Publish(kafkatest.Record(topic, "P1", value(number)))
			}
		}
	}
	await := func(want summary.Figures) {
		t.Helper()
		s.Eventually(fmt.Sprintf("the figures %+v", want), func() bool { return s.mustCheck().Figures == want })
	}
	s.Set("integrity", fmt.Sprintf("{lake: %q, grace: 2s, interval: 200ms, recoveries: 0}", s.lake))
	s.FSCD.Reject(fscdtest.Rejection{Match: fscdtest.Where("POSNR", "2")})
	adapter := s.Run().AwaitReady()
	service := s.witness()

	commit(true, 1, 2, 3)
	await(summary.Figures{Events: 3, Posted: 1, Stuck: 2})
	s.MustCall("dlq", "discard", topic+":0:1", "--reason", "sent in error", "--yes")
	await(summary.Figures{Events: 3, Posted: 2, Discarded: 1})
	assert.NotContains(t, service.Log(), "a lost event")

	adapter.Stop()
	commit(false, 4, 5)
	commit(true, 6)
	await(summary.Figures{Events: 6, Posted: 2, Discarded: 1, Missing: 2, Stuck: 1})
	gaps := s.mustCheck().Gaps
	assert.Contains(t, s.Call("integrity", "dismiss", "e1", "--reason", "which one?").Stderr, "with different values")
	s.MustCall("integrity", "dismiss", "e1@"+gaps[0].Digest, "--reason", "booked by hand")
	s.MustCall("integrity", "resend", "e1@"+gaps[1].Digest, "--reason", "the relay lost it")
	s.Run()

	await(summary.Figures{Events: 6, Posted: 4, Discarded: 1, Dismissed: 1})
	var posted []string
	for _, item := range s.FSCD.Items() {
		posted = append(posted, strings.TrimLeft(item.Get("POSNR"), "0"))
	}
	require.Equal(t, []string{"1", "3", "6", "5"}, posted)
}

func TestEventsWithEqualBytesAndNoIDAreCheckedEachByItself(t *testing.T) {
	t.Parallel()
	s := newAuditedSite(t)
	s.useOutbox(postgrestest.Database(t))
	topic := s.Broker.Topic(1)
	require.NoError(t, os.WriteFile(s.MappingFile, fmt.Appendf(nil, `topics:
  %s: {type: premium}
routes:
  premium: {topic: %[1]s, type: premium, details: event, object: {}, items: {}}
common:
  object: {INSOBJECT: "${key}", INSOBJECTTYP: "01", PARTNER: "4711"}
  item: {GPART: "4711", VTREF: "${key}", POSNR: "${event.number}", AMOUNT_TOTAL: "5.00", CURR: EUR, FAEDN: "2027-01-31"}
`, topic), 0o600))
	const value = `{"number":1}`
	commit := func(published bool) {
		s.sql(`INSERT INTO outbox (topic, key, payload, published_at) VALUES ($1, 'P1', $2, now())`, topic, value)
		if published {
			s.Broker.Publish(kafkatest.Record(topic, "P1", value))
		}
	}
	await := func(want summary.Figures) {
		t.Helper()
		s.Eventually(fmt.Sprintf("the figures %+v", want), func() bool { return s.mustCheck().Figures == want })
	}
	s.Set("integrity", fmt.Sprintf("{lake: %q, grace: 2s, interval: 200ms, recoveries: 0}", s.lake))
	adapter := s.Run().AwaitReady()
	s.witness()
	commit(true)
	await(summary.Figures{Events: 1, Posted: 1})

	adapter.Stop()
	commit(true)
	commit(false)
	await(summary.Figures{Events: 3, Posted: 1, Stuck: 1, Missing: 1})
	s.Run()
	await(summary.Figures{Events: 3, Posted: 2, Missing: 1})
	s.MustCall("integrity", "resend", s.mustCheck().Gaps[0].EventID, "--reason", "the relay lost it")

	await(summary.Figures{Events: 3, Posted: 3})
	assert.Len(t, s.Broker.ReadAll(topic), 3, "only the lost one is published again")
}
