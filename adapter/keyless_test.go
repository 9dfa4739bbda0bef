package adapter_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/fscd-adapter/fscd-adapter/adapter"
	"github.com/fscd-adapter/fscd-adapter/adapter/failure"
	"github.com/fscd-adapter/fscd-adapter/adapter/stream"
	"github.com/fscd-adapter/fscd-adapter/config"
	"github.com/fscd-adapter/fscd-adapter/fscd"
	"github.com/fscd-adapter/fscd-adapter/fscd/fscdtest"
)

// secondInstance returns a rig with another adapter on the same systems and ledger.
func (l *rig) secondInstance(adjust ...func(*adapter.Options)) *rig {
	other := *l
	other.Adapter = nil
	other.restart(adjust...)
	l.t.Cleanup(other.Close)
	return &other
}

// mustPostAsOwner posts with the same context each time, so that only the first is a takeover.
func (l *rig) mustPostAsOwner(e *stream.Event) {
	l.t.Helper()
	_, err := stream.Deliver(l.t.Context(), l, []*stream.Event{e})
	require.NoError(l.t, err)
}

func TestCopiesWithNoKeyThatComeAtOnceAreMappedOnce(t *testing.T) {
	t.Parallel()
	l := start(t, fscdtest.Options{}, withCompany(t, "0100"))
	original := l.editing("1", premium("1", "1", "200"))
	original.Key = nil

	var copies errgroup.Group
	for range 10 {
		copies.Go(func() error {
			_, err := l.handle(copyOf(original))
			return err
		})
	}

	require.NoError(t, copies.Wait())
	require.Equal(t, 1, l.ipm.Reads("/editings/1"), "another read could give another identity")
	require.Equal(t, []string{"200.00"}, l.held("AMOUNT_TOTAL"))
}

func TestCopyWithNoKeyIsKnownToAnotherInstanceAtOnce(t *testing.T) {
	t.Parallel()
	l := start(t, fscdtest.Options{}, withCompany(t, "0100"))
	other := l.secondInstance()
	other.mustPostAsOwner(l.bill("OTHER", "1"))
	original := l.editing("1", premium("1", "1", "200"))
	original.Key = nil
	l.mustPost(original)
	l.describe("1", premium("2", "1", "200"))

	other.mustPostAsOwner(copyOf(original))

	require.Equal(t, []string{"10.00", "200.00"}, l.held("AMOUNT_TOTAL"))
}

func TestCopiesWithNoKeyOnTwoInstancesAtOncePostOnce(t *testing.T) {
	t.Parallel()
	for name, idRule := range map[string]string{"with an id": `id: "${event.id}",`, "with none": ""} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := start(t, fscdtest.Options{}, withMapping(t, fmt.Sprintf(editingMapping, idRule, "0100")))
			original := l.editing("1", premium("1", "1", "200"))
			original.Key = nil
			// The other instance has found nothing in the ledger, and reads once this one has posted and the holder has changed.
			reading, posted := make(chan struct{}), make(chan struct{})
			source := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				select {
				case reading <- struct{}{}:
				case <-posted:
				}
				<-posted
				assert.NoError(t, json.NewEncoder(w).Encode(details{Policy: "P1", Holder: "2", Items: []item{{"", "1", "200"}}, Changes: []item{}, Endings: []item{}}))
			}))
			defer source.Close()
			cfg := *l.options.Config
			cfg.Sources = map[string]config.Source{"ipm": {Endpoint: config.Endpoint{URL: source.URL}, MaxCalls: 8}}
			other, copied := l.secondInstance(func(o *adapter.Options) { o.Config = &cfg }), copyOf(original)
			var race errgroup.Group
			race.Go(func() error {
				_, err := other.handle(copied)
				return err
			})
			<-reading
			l.mustPost(original)
			close(posted)

			require.Equal(t, failure.Wait, failure.Of(race.Wait()).Kind)
			if idRule == "" {
				other.mustFail(failure.IdentityChanged, again(copied))
			} else {
				other.mustPost(again(copied))
			}
			require.Equal(t, []string{"0000000001"}, l.held("GPART"))
		})
	}
}

func TestTwoUnansweredAttemptsUnderOtherIdentitiesNeedAPerson(t *testing.T) {
	t.Parallel()
	l := start(t, fscdtest.Options{}, withCompany(t, "0100"))
	e := l.editing("1", premium("1", "1", "200"))
	l.crash(2, true, e)
	// A second instance had recorded its own reading, and died before it could withdraw that.
	rival := l.entries()[0]
	rival.ID, rival.Stamp, rival.Items[0] = "rival", rival.Stamp+1, rival.Items[0].Overlay(fscd.Row{{Field: "GPART", Value: "0000000002"}})
	l.addToLedger(rival.Record(l.options.Config.Kafka.Group))

	require.Contains(t, l.mustFail(failure.IdentityChanged, again(e)), "0000000001")

	require.Equal(t, []string{"0000000001"}, l.held("GPART"))
}
