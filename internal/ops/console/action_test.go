package console

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fscd-adapter/fscd-adapter/adapter/failure"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
	"github.com/fscd-adapter/fscd-adapter/internal/ops"
	"github.com/fscd-adapter/fscd-adapter/test/kafkatest"
)

var errLocked = &failure.Error{Kind: failure.Wait, Reason: failure.Rejected, RetryAfter: 200 * time.Millisecond, Err: errors.New("the partner is locked")}

// answer has the handler answer an event with err from now on. With nil it posts the event.
func (s *site) answer(value string, err error) {
	s.ledger.change(func() { s.ledger.refusals[value] = err })
}

// submit posts a form as a program would, and returns the path on which it ends and the status there.
func (s *site) submit(path string, form url.Values) (string, int) {
	request, err := http.NewRequestWithContext(s.t.Context(), http.MethodPost, s.url+path, strings.NewReader(form.Encode()))
	assert.NoError(s.t, err)
	request.Header.Set("Authorization", "Bearer "+s.operator)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	response, err := http.DefaultClient.Do(request)
	if !assert.NoError(s.t, err) {
		return "", 0
	}
	defer response.Body.Close()
	return response.Request.URL.Path, response.StatusCode
}

func TestAnActionsPageFollowsItToTheEndWithoutJavaScriptAndCanBeShared(t *testing.T) {
	t.Parallel()
	s := start(t, kafkatest.Embedded(t))
	b := openTab(t, s)
	b.DisableScripts()
	var events []kafka.Record
	for i := range 16 {
		events = append(events, s.refused(fmt.Sprint("P", i), fmt.Sprint(i), rejection("ZFSCD/031", "Posting period is not open")))
	}
	s.publish(events...)
	s.awaitDead(16)
	s.answer("0", nil)
	s.answer("1", rejection("ZFSCD/017", "Business partner does not exist"))
	s.ledger.change(func() { s.ledger.down = true })
	s.ledger.hanging.Lock()
	goOn := sync.OnceFunc(s.ledger.hanging.Unlock)
	t.Cleanup(goOn)

	b.LogIn(s.operator, "/replay?all=true")
	b.Click("main button", "Replay 16")
	b.See("#outcome", "16 pending")
	b.See("#outcome", "503 Service Unavailable")
	address := b.Path()
	goOn()
	b.See("#outcome", "15 failed again")
	b.See("#outcome", "1 posted")

	b.Leave(func() { b.Page.MustEval(`() => history.back()`) })
	b.See("h1", "Replay 15 dead letters")

	other := s.otherInstance()
	colleague := openTab(t, other)
	colleague.LogIn(s.viewer, address)
	colleague.See("#outcome", "15 failed again")
	require.Equal(t, 15, colleague.Count("#requests .badge.bad"))
	colleague.See("#requests td", "Another error than before\nFS-CD refused an item: Business partner does not exist")
	require.Equal(t, 1, colleague.Count("#requests td strong"))
	colleague.Fits("action")
}

func TestAFormThatIsSentTwiceActsOnce(t *testing.T) {
	t.Parallel()
	s := start(t, kafkatest.Embedded(t))
	other := s.otherInstance()
	s.publishTroubles()

	for path, requests := range map[string]int{"/discard?all=true": 3, "/pause": 1} {
		ticket := ops.NewActionID()
		send := func(to *site) {
			ended, status := to.submit(path, url.Values{"ticket": {ticket}, "why": {"twice"}})
			assert.Equal(t, "/actions/"+ticket, ended, path)
			assert.Equal(t, http.StatusOK, status, path)
		}
		var clicks sync.WaitGroup
		for range 3 {
			clicks.Go(func() { send(s) })
		}
		clicks.Wait()
		kafkatest.Eventually(t, "the action to end", func() bool { return get[ops.ActionStatus](other, "/actions/"+ticket).Ended })
		send(other)
		require.Equal(t, map[ops.Result]int{ops.ResultDone: requests}, get[ops.ActionStatus](other, "/actions/"+ticket).Results, path)
	}
	require.Equal(t, 4, get[ops.History](other, "/history").Total)
}

func TestAReplayThatIsToldToWaitIsFollowedUntilItIsPostedOrDead(t *testing.T) {
	t.Parallel()
	s := start(t, kafkatest.Embedded(t))
	closed := rejection("ZFSCD/031", "Posting period is not open")
	ids := s.publish(s.refused("P1", "1", closed), s.refused("P2", "2", closed))
	s.awaitDead(2)
	s.answer("1", errLocked)
	s.answer("2", errLocked)
	action := "/actions/" + post[outcome](s, "/dead-letters/replay?all=true", "").Action
	await := func(want map[ops.Result]int) (status ops.ActionStatus) {
		t.Helper()
		kafkatest.Eventually(t, fmt.Sprint(want), func() bool {
			status = get[ops.ActionStatus](s, action)
			return assert.ObjectsAreEqual(want, status.Results) && status.Ended == (want[ops.ResultRetrying] == 0)
		})
		return status
	}

	await(map[ops.Result]int{ops.ResultRetrying: 2})
	for _, path := range []string{action, "/history"} {
		_, _, page := s.fetch(s.viewer, "GET "+path, "")
		require.Contains(t, string(page), "the partner is locked")
		require.NotRegexp(t, `class="\w+ good"`, string(page), "nothing is posted yet")
	}

	s.answer("1", nil)
	s.answer("2", rejection("ZFSCD/017", "No partner"))
	ended := await(map[ops.Result]int{ops.ResultPosted: 1, ops.ResultFailed: 1})
	require.Contains(t, ended.Requests[0].Detail, "No partner")

	require.Equal(t, 1, post[outcome](s, "/dead-letters/discard?id="+ids[1], `{"why": "void", "waitSeconds": 60}`).Applied)
	require.Equal(t, ended.Results, get[ops.ActionStatus](s, action).Results, "a discarded event must not pass for posted")
}

func TestAWaitingEventShowsItsLatestAttempt(t *testing.T) {
	t.Parallel()
	s := start(t, kafkatest.Embedded(t))
	path := "/dead-letters/" + s.publish(s.refused("P1", "1", errLocked))[0]
	kafkatest.Eventually(t, "the first attempt", func() bool { return get[ops.Listing](s, "/dead-letters?state=retrying").Total == 1 })
	first := get[ops.Detail](s, path)

	var later ops.Detail
	kafkatest.Eventually(t, "a later attempt", func() bool {
		later = get[ops.Detail](s, path)
		return later.FailedAt.After(first.FailedAt)
	})

	require.True(t, later.Due.After(later.FailedAt))
	require.Equal(t, first.Failures[0], later.Failures[0])
	require.Len(t, later.Failures, 2)
}

// errIgnore, as the answer to an event, has the handler ignore it.
var errIgnore = errors.New("ignore")

func TestAReplayOfWhatTheMappingNowIgnoresIsNotCalledPosted(t *testing.T) {
	t.Parallel()
	s := start(t, kafkatest.Embedded(t))
	ids := s.publish(s.refused("P1", "1", failure.New(failure.Permanent, failure.UnknownType, errors.New("no route"))))
	s.awaitDead(1)
	s.answer("1", errIgnore)

	replay := post[outcome](s, "/dead-letters/replay?all=true", `{"waitSeconds": 60}`)

	require.Equal(t, ops.Progress{Total: 1, Queued: 1, Ignored: 1}, replay.Progress)
	require.Zero(t, replay.Pending)
	action := "/actions/" + replay.Action
	require.Equal(t, map[ops.Result]int{ops.ResultIgnored: 1}, get[ops.ActionStatus](s, action).Results)
	require.EqualValues(t, "ignored", get[ops.History](s, "/history").Actions[0].Outcome)
	for _, path := range []string{action, "/history", "/dead-letters/" + ids[0]} {
		_, _, page := s.fetch(s.viewer, "GET "+path, "")
		require.Contains(t, string(page), "nothing was sent", path)
		require.NotRegexp(t, `class="\w+ good"`, string(page), path)
	}
}
