package console

import (
	"context"
	"math/big"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/fscd-adapter/fscd-adapter/internal/kafka/journal"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/limits"
	"github.com/fscd-adapter/fscd-adapter/internal/ops"
	"github.com/fscd-adapter/fscd-adapter/internal/ops/login"
)

// pagePatience is how long a page waits for a backlog before it shows the progress.
const pagePatience = 3 * time.Second

func (c *Console) limitRoutes() []route {
	return slices.Concat(
		[]route{{"GET /limits", login.Viewer, c.asPage(showLimits)}, {"GET /limits/backlog", login.Viewer, c.asPage(c.showBacklog)}},
		c.form("/limits/grant", login.Operator, askGrant, submitGrant),
		c.form("/limits/set-aside", login.Operator, c.askSetAside, submitSetAside),
		c.form("/release", login.Operator, askRelease, submitRelease),
	)
}

var wholeNumber = regexp.MustCompile(`(^|[^.\d])\d{4,}`)

// grouped puts separators between the thousands of a text's numbers.
func grouped(text string) string {
	return wholeNumber.ReplaceAllStringFunc(text, func(match string) string {
		before := strings.TrimRight(match, "0123456789")
		number, _ := new(big.Int).SetString(match[len(before):], 10)
		return before + humanize.BigComma(number)
	})
}

func showLimits(ctx context.Context, v visit) (page, error) {
	all, err := v.group.Limits(ctx)
	return page{Template: "limits", Title: "Limits", Section: "limits", Data: all}, err
}

// backlogQuery names a topic's backlog, a part of it, and the reading that is meant.
type backlogQuery struct {
	Topic  string
	Choice limits.Choice
	// Began is the earliest that the reading may be from.
	Began time.Time
}

func (q *query) choice() (topic string, choice limits.Choice) {
	topic = q.text("topic")
	choice = limits.Choice{Route: q.text("route"), Key: strings.TrimSpace(q.text("key")), Since: q.time("since").UTC(), Until: q.time("until").UTC()}
	if err := ops.ChooseAmount(&choice, q.text("minAmount"), q.text("currency")); err != nil {
		q.refuse("%v", err)
	}
	return topic, choice
}

func (q *query) backlog() (about backlogQuery) {
	about.Topic, about.Choice = q.choice()
	if about.Began = q.time("began"); about.Began.IsZero() || time.Until(about.Began) > time.Minute {
		about.Began = time.Now()
	}
	return about
}

// Values gives the query with its ages turned into times, so that it means the same whenever it is sent.
func (b backlogQuery) Values() url.Values {
	values := url.Values{}
	for name, text := range map[string]string{"topic": b.Topic, "route": b.Choice.Route, "key": b.Choice.Key, "currency": string(b.Choice.Currency)} {
		if text != "" {
			values.Set(name, text)
		}
	}
	for name, at := range map[string]time.Time{"since": b.Choice.Since, "until": b.Choice.Until, "began": b.Began} {
		if !at.IsZero() {
			values.Set(name, at.UTC().Format(time.RFC3339Nano))
		}
	}
	if b.Choice.Currency != "" {
		values.Set("minAmount", limits.Number(b.Choice.MinAmount, b.Choice.Currency))
	}
	return values
}

type backlogPage struct {
	backlogQuery

	Reading reading
}

// Chooses reports whether the page is about a part of the backlog.
func (p backlogPage) Chooses() bool { return p.Choice != limits.Choice{} }

// HasRoom reports whether the limits would let the whole backlog pass, as after a change of the mapping.
func (p backlogPage) HasRoom() bool {
	return !slices.ContainsFunc(p.Reading.Outlook.Needs, func(need ops.Need) bool { return need.Lacks != "" })
}

// Again is the address of a new reading.
func (p backlogPage) Again() string {
	return "/limits/backlog?" + backlogQuery{Topic: p.Topic, Choice: p.Choice}.Values().Encode()
}

// Chosen describes the choice.
func (p backlogPage) Chosen() string { return p.Choice.String() }

func (c *Console) showBacklog(ctx context.Context, v visit) (page, error) {
	q := readQuery(v.URL)
	data := backlogPage{backlogQuery: q.backlog()}
	err := q.err()
	if err != nil {
		return page{}, err
	}
	// The page is refreshed from its address, which must not start a reading each time.
	if exact := data.Values().Encode(); exact != v.URL.Query().Encode() {
		return page{Redirect: v.URL.Path + "?" + exact}, nil
	}
	data.Reading, err = c.readBacklog(ctx, v, data.backlogQuery, pagePatience)
	unfinished := data.Reading.Outlook == nil && data.Reading.Error == ""
	return page{Template: "backlog", Title: "Backlog", Section: "limits", Data: data, Unfinished: unfinished}, err
}

func (c *Console) askSetAside(ctx context.Context, v visit) (page, error) {
	shown, err := c.showBacklog(ctx, v)
	if data, drawn := shown.Data.(backlogPage); drawn && data.Reading.Outlook != nil {
		shown.Template, shown.Title = "set-aside", "Set aside"
	}
	return shown, err
}

func submitSetAside(ctx context.Context, v visit) (page, error) {
	q := readQuery(v.URL)
	about := q.backlog()
	decision := limits.SetAside{Order: v.order(v.PostFormValue("why")), Topic: about.Topic, Choice: about.Choice}
	for _, text := range v.PostForm["end"] {
		end, err := strconv.ParseInt(text, 10, 64)
		if decision.Ends = append(decision.Ends, end); err != nil {
			q.refuse("%q is not an offset", text)
		}
	}
	if err := q.err(); err != nil {
		return page{}, err
	}
	_, err := v.group.SetAside(ctx, decision, v.PostForm.Has("keepPaused"))
	return v.followAction(), err
}

type grantPage struct {
	ops.Limit

	More string
}

func askGrant(ctx context.Context, v visit) (page, error) {
	q := readQuery(v.URL)
	name, more := q.text("limit"), q.text("more")
	if err := q.err(); err != nil {
		return page{}, err
	}
	limit, err := v.group.Limit(ctx, name)
	return page{Template: "grant", Title: "Grant more", Section: "limits", Data: grantPage{limit, more}}, err
}

func submitGrant(ctx context.Context, v visit) (page, error) {
	return v.followAction(), v.grant(ctx, grantBody{Limit: v.URL.Query().Get("limit"), More: v.PostFormValue("more"), Why: v.PostFormValue("why")})
}

func askRelease(ctx context.Context, v visit) (page, error) {
	selection, _, err := v.selection(ctx, nil)
	if err == nil && len(selection.Events) == 0 {
		err = refusal{http.StatusNotFound, "there is nothing to release: " + strings.Join(selection.Settled, "; ")}
	}
	if err == nil {
		err = selection.CheckRelease()
	}
	return page{Template: "release", Title: "Release", Section: "dead-letters", Data: newConfirmPage(journal.Replay, selection)}, err
}

func submitRelease(ctx context.Context, v visit) (page, error) {
	seen := url.Values{"failedBy": {v.PostFormValue("failedBy")}}
	result, err := v.decide(ctx, decision{verb: journal.Replay, replay: ops.Replay{Release: true}, why: v.PostFormValue("why"), seen: seen})
	if err == nil && result.Total == 0 {
		err = refusal{http.StatusConflict, "nothing was done, because the dead letter is no longer as you saw it"}
	}
	return v.followAction(), err
}
