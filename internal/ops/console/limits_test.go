package console_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fscd-adapter/fscd-adapter/internal/ops"
	"github.com/fscd-adapter/fscd-adapter/internal/ops/console"
	"github.com/fscd-adapter/fscd-adapter/internal/ops/login"
	"github.com/fscd-adapter/fscd-adapter/mapping/input"
	"github.com/fscd-adapter/fscd-adapter/test/browsertest"
	"github.com/fscd-adapter/fscd-adapter/test/harness"
	"github.com/fscd-adapter/fscd-adapter/test/kafkatest"
)

// limitedSite pays out at most 1,000 euros an hour, and no more than 100,000 at once.
type limitedSite struct {
	*harness.Env

	t                     *testing.T
	url, operator, viewer string
}

func startLimited(t *testing.T) *limitedSite {
	s := &limitedSite{Env: harness.Start(t, kafkatest.Embedded(t)), t: t}
	operator, operatorHash := login.NewToken()
	viewer, viewerHash := login.NewToken()
	s.Set("http.tokens", fmt.Sprintf("[{name: erika, role: operator, hash: %q}, {name: max, hash: %q}]", operatorHash, viewerHash))
	s.Set("limits", "[{name: payouts, currency: EUR, amount: 1000, per: 1h}, {name: flood, items: 500000, per: 1d}]")
	const route = "    type: payment-released\n"
	s.EditMapping(route, route+"    require: [{that: details.amount <= 100000}]\n")
	s.url, s.operator, s.viewer = s.Run().URL(), operator, viewer
	return s
}

func (s *limitedSite) pay(claim string, euros int) { s.payIn("EUR", claim, euros) }

func (s *limitedSite) payIn(currency, claim string, amount int) {
	s.PublishLines(input.Line{
		Topic: harness.ICS, Key: []byte(claim),
		Event: fmt.Appendf(nil, `{"id":%q,"type":"payment-released","claimNumber":%[1]q,"positionNumber":1}`, claim),
		Details: fmt.Appendf(nil, `{"policyholder":"4711","counterparty":"4711","product":"HOME","type":"PAYMENT","amount":%d,"currency":%q,"dueDate":"2027-02-01"}`,
			amount, currency),
	})
}

func (s *limitedSite) awaitStop() {
	s.Eventually("the limit to pause the topic", func() bool { return len(harness.CallJSON[[]ops.Limit](s.Env, "limits", "list")[1].Stops) > 0 })
}

func TestALimitTripsAndAnOperatorSetsAsideGrantsAndReleases(t *testing.T) {
	t.Parallel()
	s := startLimited(t)
	s.pay("LARGE", 250_000)
	s.AwaitIdle()
	s.pay("WRONG1", 50_000)
	s.awaitStop()
	s.pay("WRONG2", 60_000)
	s.pay("RIGHT1", 900)
	s.pay("RIGHT2", 800)
	b := browsertest.Open(t, s.url)

	b.LogIn(s.operator, "/")
	b.See(".finding.bad", "The limit payouts")
	b.Fits("health-limit")
	b.Visit("/limits")
	b.See("#limits", "Its next event needs 50,000.00 EUR")
	b.See(".notices", "The limit payouts")
	b.Fits("limits")
	b.Click("#limits footer a", "See what waits")
	b.See("#parts", "4 events would post -111,700.00")
	b.See("#largest", "WRONG2")
	b.Page.MustElement("#minAmount").MustInput("10000")
	b.Page.MustElement("#currency").MustInput("eur")
	b.Click("button", "Choose")
	b.See("#chosen", "-110,000.00")
	b.Fits("backlog")
	b.Click("a", "Set aside the chosen 2")
	b.See("#covered", "at least 10000.00 EUR")
	b.Fits("set-aside")
	b.Write("test data")
	b.Page.MustElement("[name=keepPaused]").MustClick()
	b.Click("button", "Set aside 2 events")
	b.See("#outcome", "Set aside. Each event becomes a dead letter")

	b.Visit("/limits/backlog")
	b.See("#parts", "2 events would post -1,700.00")
	b.Click("#needs a", "Grant 700.00")
	assert.Equal(t, "700.00", b.Value("#more"))
	b.Fits("grant")
	b.Write("two right payments")
	b.Click("button", "Grant")
	b.See("#requests", "Grant 700.00 EUR beyond the limit payouts")
	s.AwaitIdle()
	assert.Len(t, s.FSCD.Items(), 2)
	assert.Len(t, harness.CallJSON[[]ops.Event](s.Env, "dlq", "list", "--failure", "set-aside"), 2)

	s.MustCall("limits", "grant", "payouts", "250000", "--reason", "a total loss", "--yes")
	b.Visit("/dead-letters/" + harness.CallJSON[[]ops.Event](s.Env, "dlq", "list", "--key", "LARGE")[0].ID.String())
	b.Click("a", "Release")
	b.See("#covered", "1 item: -250,000.00 EUR credit")
	b.Fits("release")
	b.Write("a total loss")
	b.Click("button", "Release")
	b.See("#outcome", "1 posted")
	b.See("#requests", "Released")
	assert.Equal(t, 1, strings.Count(b.Page.MustElement("#requests").MustText(), "Released"))
	assert.Len(t, s.FSCD.Items(), 3)
}

func TestATopicThatALimitHasPausedIsResumedOnlyOnceItsBacklogHasRoom(t *testing.T) {
	t.Parallel()
	s := startLimited(t)
	s.pay("C1", 5000)
	s.awaitStop()
	b := browsertest.Open(t, s.url)

	b.LogIn(s.operator, "/")
	assert.Zero(t, b.Count(`a[href^="/resume"]`))
	b.Click("#topics a", "Limit")
	b.See("#needs", "Grant 4,000.00")
	assert.Zero(t, b.Count(`a[href^="/resume"]`))
	b.Visit("/resume")
	b.See(".notice.warn", "A limit has paused")
	assert.Zero(t, b.Count("[name=lift]"))
	b.Fits("resume-limit")

	s.pay("C1", 50) // The source corrects the details.
	b.Click(".notice.warn a", "See what waits")
	b.See("#room", "room for all of it")
	b.Fits("backlog-room")
	b.Click("#room a", "Resume")
	b.Write("ICS has corrected the amount")
	b.Click("button", "Resume")
	s.AwaitIdle()
	assert.Len(t, s.FSCD.Items(), 1)
}

func TestABacklogInManyCurrenciesFitsAndIsRankedAndChosenByCurrency(t *testing.T) {
	t.Parallel()
	s := startLimited(t)
	s.pay("WRONG", 50_000)
	s.awaitStop()
	for i := range 11 {
		s.payIn("JPY", fmt.Sprint("YEN", i), 90_000+i)
	}
	for _, currency := range []string{"CHF", "GBP", "KWD", "USD"} {
		s.payIn(currency, currency, 70_000)
	}
	b := browsertest.Open(t, s.url)

	b.LogIn(s.operator, "/limits/backlog?currency=jpy")

	b.See("#parts a", "Set aside the chosen 11")
	assert.Equal(t, "CHF WRONG GBP YEN10 YEN9 YEN8 YEN7 YEN6 KWD USD",
		b.Page.MustEval(`() => [...document.querySelectorAll("#largest tbody th")].map((cell) => cell.innerText).join(" ")`).Str())
	b.Fits("backlog-currencies")
}

// call returns the status and the reply, which must be as the OpenAPI file describes it.
func (s *limitedSite) call(token, method, path, body string) (int, string) {
	request, err := http.NewRequestWithContext(s.t.Context(), method, s.url+"/api/v1"+path, strings.NewReader(body))
	require.NoError(s.t, err)
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := http.DefaultClient.Do(request)
	require.NoError(s.t, err)
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	require.NoError(s.t, err)
	console.RequireAsDescribed(s.t, request, body, response.StatusCode, reply)
	return response.StatusCode, string(reply)
}

func TestTheAPISetsAsideOnlyWhatWasChosenAndSeen(t *testing.T) {
	t.Parallel()
	s := startLimited(t)
	s.pay("LARGE", 250_000)
	s.AwaitIdle()
	s.pay("WRONG", 50_000)
	s.awaitStop()
	s.pay("RIGHT", 1200)
	post := func(path, body string) (int, string) { return s.call(s.operator, http.MethodPost, path, body) }

	_, reply := s.call(s.viewer, http.MethodGet, "/limits/backlog?key=WRONG", "")
	var read struct{ Outlook ops.Outlook }
	require.NoError(t, json.Unmarshal([]byte(reply), &read))
	require.Equal(t, 1, read.Outlook.Chosen.Events)
	ends, err := json.Marshal(read.Outlook.Ends)
	require.NoError(t, err)
	seen := fmt.Sprintf(`{"why": "test data", "keepPaused": true, "ends": %s}`, ends)

	for problem, request := range map[string][2]string{
		"by a filter, or with all=true": {"/limits/set-aside", seen},
		"route is empty":                {"/limits/set-aside?key=WRONG&route=", seen},
		"ends are needed":               {"/limits/set-aside?key=WRONG", `{"why": "test data"}`},
		"look at the backlog again":     {"/limits/set-aside?key=WRONG", `{"why": "test data", "ends": [99, 99]}`},
		"needs a reason":                {"/limits/grant", `{"limit": "payouts", "more": "200"}`},
		"counts items":                  {"/limits/grant", `{"limit": "flood", "more": "1.5", "why": "x"}`},
		"named by its id":               {"/dead-letters/release?all=true", `{"why": "x"}`},
	} {
		status, reply := post(request[0], request[1])
		assert.Equal(t, http.StatusBadRequest, status, problem)
		assert.Contains(t, reply, problem)
	}
	status, _ := s.call(s.viewer, http.MethodPost, "/limits/grant", `{"limit": "payouts", "more": "200", "why": "x"}`)
	assert.Equal(t, http.StatusForbidden, status)

	_, reply = post("/limits/set-aside?key=WRONG", seen)
	assert.JSONEq(t, `{"paused": true}`, reply)
	_, reply = s.call(s.viewer, http.MethodGet, "/limits", "")
	assert.Contains(t, reply, `"50000.00"`)
	post("/limits/grant", `{"limit": "payouts", "more": "250200", "why": "both are right"}`)
	post("/dead-letters/release?id="+harness.CallJSON[[]ops.Event](s.Env, "dlq", "list", "--key", "LARGE")[0].ID.String(), `{"why": "a total loss"}`)
	s.AwaitIdle()
	assert.Len(t, s.FSCD.Items(), 2)
	s.call(s.viewer, http.MethodGet, "/history", "")
}
