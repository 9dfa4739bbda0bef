package test

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/fscd-adapter/fscd-adapter/fscd"
	"github.com/fscd-adapter/fscd-adapter/fscd/fscdtest"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/journal"
	"github.com/fscd-adapter/fscd-adapter/internal/ops"
)

const chaosLimitName = "flood"

// chaosLimit is a limit on the items of all topics, whose period outlasts the run, and the operator who grants more.
type chaosLimit struct {
	// share is the size of the limit, and of each grant.
	share int
	// dismiss ends the work of the present operator.
	dismiss context.CancelFunc

	mu sync.Mutex
	// taken has each item that FS-CD has ever created, also if a restore has lost it since.
	taken map[fscd.Identity]bool
	// grants counts a grant from before it is written, since a write that fails may still arrive.
	grants int
	// breaches has, by the number of grants, the most that was taken beyond them and the limit.
	breaches map[int]int
}

// startLimit gives the adapters room for a part of the unpublished events.
func (c *chaos) startLimit() {
	items := 0
	for _, event := range c.unpublished {
		items += event.ItemCount()
	}
	c.limit = &chaosLimit{share: max(items/max(4, *chaosKills/5), 1), dismiss: func() {}, taken: map[fscd.Identity]bool{}, breaches: map[int]int{}}
	c.Set("limits", fmt.Sprintf("[{name: %s, items: %d, per: 1d}]", chaosLimitName, c.limit.share))
	c.FSCD.Configure(func(o *fscdtest.Options) {
		others := o.OnCommit
		o.OnCommit = func(rows []fscd.Row) {
			c.limit.take(rows)
			others(rows)
		}
	})
}

// take checks the limit at each commit of FS-CD's.
func (l *chaosLimit) take(rows []fscd.Row) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, row := range rows {
		if id := row.Identity(); id.POSNR != "" && !row.IsChange() {
			l.taken[id] = true
		}
	}
	if beyond := len(l.taken) - (1+l.grants)*l.share; beyond > 0 {
		l.breaches[l.grants] = beyond
	}
}

func (l *chaosLimit) counts() (taken, grants int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.taken), l.grants
}

// startGranting puts an operator on the present cluster, in place of any earlier one. It works in
// the background and with a client of its own, so that no wait of the test needs to know of the limit.
func (c *chaos) startGranting() {
	group, err := ops.Open(c.Config().Kafka)
	require.NoError(c.t, err)
	c.limit.dismiss()
	ctx, dismiss := context.WithCancel(c.t.Context())
	c.limit.dismiss = dismiss
	var operator sync.WaitGroup
	operator.Go(func() { c.grantWhenReached(ctx, group) })
	c.t.Cleanup(func() {
		operator.Wait()
		_ = group.Close()
	})
}

// grantWhenReached never resumes, which would also lift the pause of a restore.
func (c *chaos) grantWhenReached(ctx context.Context, group *ops.Group) {
	const poll = 200 * time.Millisecond
	// The last grant answers each stop from before it began, and the adapters lift those in their own time.
	var granted time.Time
	unanswered := func(stop ops.LimitStop) bool { return stop.Since.After(granted) }
	for before := 0; kafka.Sleep(ctx, poll) == nil; {
		limit, err := group.Limit(ctx, chaosLimitName) // It fails while the brokers are down.
		taken, _ := c.limit.counts()
		// A grant would cover up what is on its way to FS-CD beyond the limit.
		quiet := taken == before
		if before = taken; err != nil || !quiet || !slices.ContainsFunc(limit.Stops, unanswered) {
			continue
		}
		grant, err := group.PlanGrant(ctx, chaosLimitName, strconv.Itoa(c.limit.share))
		if err != nil {
			continue
		}
		c.limit.mu.Lock()
		c.limit.grants++
		c.t.Logf("%s: the limit is reached with %d of %d items taken", time.Now().UTC().Format(time.StampMilli), taken, c.limit.grants*c.limit.share)
		c.limit.mu.Unlock()
		began := time.Now()
		if err := group.Grant(ctx, grant, journal.Order{Who: "chaos", Why: "test"}); err != nil {
			c.t.Logf("the grant has failed, and counts all the same: %v", err)
			continue
		}
		granted = began
	}
}

// checkLimit requires that the limit was reached, and that FS-CD never had more than it and the grants until then.
func (c *chaos) checkLimit() {
	items := c.FSCD.ItemCount()
	c.limit.mu.Lock()
	defer c.limit.mu.Unlock()
	require.Empty(c.t, c.limit.breaches, "items beyond the limit of %d and its grants, by the number of grants", c.limit.share)
	require.GreaterOrEqual(c.t, len(c.limit.taken), items, "the test has missed items that FS-CD took")
	require.GreaterOrEqual(c.t, c.limit.grants, 2, "the limit was not reached again and again")
}

func isOfLimit(action ops.Action) bool {
	return action.Verb == journal.Limit || action.Verb == journal.Grant
}
