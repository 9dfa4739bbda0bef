package console

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/fscd-adapter/fscd-adapter/adapter/failure"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/ledger"
	"github.com/fscd-adapter/fscd-adapter/internal/ops"
	"github.com/fscd-adapter/fscd-adapter/internal/ops/postings"
)

// shownItems is how many items the page shows for each of partner, POSNR and GSFNR.
const shownItems = 100

// itemList is the answer of the API.
type itemList struct {
	Items []postings.Item `json:"items"`
	// More says that the limit has left items out.
	More  bool     `json:"more"`
	Notes []string `json:"notes"`
}

func (q *query) selection(zone *time.Location) postings.Selection {
	return postings.Selection{Period: q.period(zone), Key: q.text("key"), Partner: q.text("partner"), POSNR: q.text("posnr"), GSFNR: q.text("gsfnr")}
}

func (c *Console) getPostings(ctx context.Context, v visit) (itemList, error) {
	q := readQuery(v.URL)
	selection, limit := q.selection(c.zone), q.number("limit", maxLimit, 1, maxLimit)
	if err := q.err(); err != nil {
		return itemList{}, err
	}
	return c.listItems(ctx, v, selection, limit)
}

var errEnough = errors.New("the list is full")

func (c *Console) listItems(ctx context.Context, v visit, selection postings.Selection, limit int) (list itemList, err error) {
	list.Items = []postings.Item{}
	list.Notes, err = v.group.Postings(ctx, selection, func(items []postings.Item) error {
		room := limit - len(list.Items)
		if list.Items = append(list.Items, items[:min(len(items), room)]...); len(items) > room {
			return errEnough
		}
		return nil
	})
	if list.More = errors.Is(err, errEnough); list.More {
		return list, nil
	}
	return list, err
}

func (c *Console) getTimeline(ctx context.Context, v visit) (ops.Timeline, error) {
	q := readQuery(v.URL)
	key := q.text("key")
	if err := q.err(); err != nil {
		return ops.Timeline{}, err
	}
	return v.group.Timeline(ctx, key, c.zone)
}

type searchPage struct {
	ops.Timeline

	// Matches are the items that have the text in a field. They are looked for if no key has it, or on request.
	Matches []match
}

type match struct {
	itemList

	Field string
}

// showSearch answers "where is the posting of policy P?".
func (c *Console) showSearch(ctx context.Context, v visit) (shown page, err error) {
	q := readQuery(v.URL)
	text, inItems := strings.TrimSpace(q.text("q")), q.text("in") == "items"
	if err := q.err(); err != nil || text == "" {
		return page{Redirect: "/postings"}, err
	}
	data := searchPage{Timeline: ops.Timeline{Key: text}}
	if !inItems {
		if data.Timeline, err = v.group.Timeline(ctx, text, c.zone); err != nil {
			return shown, err
		}
	}
	for i := 0; i < 3 && len(data.Events) == 0; i++ {
		selection := []postings.Selection{{Partner: text}, {POSNR: text}, {GSFNR: text}}[i]
		selection.Period.Zone = c.zone
		list, err := c.listItems(ctx, v, selection, shownItems)
		if err != nil {
			return shown, err
		}
		if len(list.Items) > 0 {
			data.Matches = append(data.Matches, match{list, []string{"partner", "POSNR", "GSFNR"}[i]})
		}
	}
	return page{Template: "search", Title: "Postings of " + text, Section: "postings", Data: data}, nil
}

// Summary counts the events of each stage, in the order in which they are met.
func (p searchPage) Summary() (stages []badge) {
	counts := map[ops.Stage]int{}
	for _, event := range p.Events {
		counts[event.Stage]++
	}
	for _, event := range p.Events {
		if n := counts[event.Stage]; n > 0 {
			stage := p.Badge(event.Stage)
			stage.Text, counts[event.Stage] = stage.Text+": "+count(n, "event"), 0
			stages = append(stages, stage)
		}
	}
	return stages
}

// Badge names a stage.
func (searchPage) Badge(stage ops.Stage) badge {
	return cmp.Or(map[ops.Stage]badge{
		ops.Unread: {"Not yet read", "plain"}, ops.UnderWay: {"Under way", "info"}, ops.Stage(ledger.Posted): {"Posted", "good"},
		ops.Stage(ledger.Discarded): {"Discarded", "warn"}, ops.Stage(ledger.Ignored): {"Nothing to post", "plain"}, ops.Stage(ledger.Skipped): {"Nothing to post", "plain"},
		ops.Stage(ledger.Reported): {"Return reported", "good"},
	}[stage], stateBadge(ops.State(stage)))
}

// Step puts an entry of the ledger into words.
func (searchPage) Step(step ops.TimelineStep) badge {
	words := map[ledger.Outcome]badge{
		ledger.Sending: {"Sent to FS-CD, with no answer", "info"}, ledger.Posted: {"Posted in FS-CD", "good"},
		ledger.Refused: {"Refused by FS-CD", "bad"}, ledger.Failed: {"The call failed", "warn"}, ledger.Stopped: {"Stopped, to go on later", "plain"},
		ledger.Ignored: {"Left out", "plain"}, ledger.Skipped: {"Skipped, since it is empty", "plain"}, ledger.Waiting: {"Began to wait", "plain"},
		ledger.Retrying: {"Set to be tried again", "warn"}, ledger.Dead: {"Became a dead letter", "bad"}, ledger.Discarded: {"Discarded", "warn"},
		ledger.Reported: {"Reported to the claims system", "good"},
	}[step.Outcome]
	switch {
	case step.Repeat && step.Outcome == ledger.Posted:
		words.Text = "Sent again as recorded, and confirmed by FS-CD"
	case step.Reason != "" && step.Outcome != ledger.Refused:
		words.Text += ": " + explain(failure.Reason(step.Reason)).Title
	}
	return words
}

// Answer names what FS-CD did with a row.
func (searchPage) Answer(fate ledger.Fate) badge {
	return map[ledger.Fate]badge{
		ledger.Stored: {"Stored", "good"}, ledger.Duplicate: {"Was there", "good"}, ledger.Unsure: {"Not confirmed", "warn"}, ledger.NotStored: {"Not stored", "plain"},
	}[fate]
}
