package desk_test

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fscd-adapter/fscd-adapter/internal/desk"
	"github.com/fscd-adapter/fscd-adapter/internal/failure"
	"github.com/fscd-adapter/fscd-adapter/internal/journal"
)

func TestParkedEventsAreFoundByEachFilter(t *testing.T) {
	both(t, func(t *testing.T, r *rig) {
		r.reject("ZFSCD/017", "a1", "b1")
		r.fail("c1", failure.New(failure.Permanent, failure.Mapping, errors.New("no code for BOAT")))
		r.fail("d1", errors.New("locked"))
		old := r.publishAt(time.Now().Add(-3*time.Hour), "a1")[0]
		r.start("")
		ids := r.settle("a2", "a3", "b1", "c1", "d1", "d2", "e1")
		a2, a3, b1, c1, d1, d2 := ids[0], ids[1], ids[2], ids[3], ids[4], ids[5]

		for name, test := range map[string]struct {
			filter desk.Filter
			want   []journal.ID
		}{
			"none":       {desk.Filter{}, []journal.ID{old, b1, c1}},
			"reason":     {desk.Filter{Reason: failure.Mapping}, []journal.ID{c1}},
			"code":       {desk.Filter{Code: new("ZFSCD/017")}, []journal.ID{old, b1}},
			"empty code": {desk.Filter{Code: new("")}, []journal.ID{c1}},
			"key":        {desk.Filter{Key: "a", State: desk.AnyState}, []journal.ID{old, a2, a3}},
			"posted key": {desk.Filter{Key: "e", State: desk.AnyState}, nil},
			"topic":      {desk.Filter{Topic: r.topic, Consumer: desk.Adapter}, []journal.ID{old, b1, c1}},
			"retrying":   {desk.Filter{State: desk.Retrying}, []journal.ID{d1}},
			"waiting":    {desk.Filter{State: desk.Waiting}, []journal.ID{a2, a3, d2}},
			"since":      {desk.Filter{Since: time.Now().Add(-time.Hour)}, []journal.ID{b1, c1}},
			"until":      {desk.Filter{Until: time.Now().Add(-time.Hour)}, []journal.ID{old}},
			"text":       {desk.Filter{Text: " for boat "}, []journal.ID{c1}},
		} {
			assert.Equal(t, test.want, r.ids(test.filter), name)
		}

		page, err := r.List(r.ctx, desk.Filter{}, desk.Page{Offset: 1, Limit: 1})
		require.NoError(t, err)
		assert.Equal(t, 3, page.Total)
		require.Len(t, page.Events, 1)
		assert.Equal(t, b1, page.Events[0].ID)

		causes, err := r.Causes(r.ctx, desk.Filter{})
		require.NoError(t, err)
		require.Len(t, causes, 2)
		assert.Equal(t, desk.Cause{
			Consumer: desk.Adapter, Reason: failure.Rejected, Code: "ZFSCD/017", Count: 2, Waiting: 2,
			Oldest: r.list(desk.Filter{})[0].Time, Error: "SAP refused a1",
		}, causes[0])
		assert.Equal(t, []journal.ID{c1}, r.ids(causes[1].Filter()))

		_, err = r.List(r.ctx, desk.Filter{Topic: r.topic + "s"}, desk.Page{})
		assertRefused(t, err, "did you mean")
	})
}

func TestEveryConsumerIsCovered(t *testing.T) {
	r := embedded(t)
	r.reject("", "a1")
	r.start("")
	r.start("webhook-crm")
	id := r.settle("a1")[0]
	r.broker.AwaitCommitted(r.cfg.Group+".webhook-crm", r.topic)
	hooked := id
	hooked.Consumer = "webhook-crm"
	assert.Equal(t, []journal.ID{id, hooked}, r.ids(desk.Filter{}))
	assert.Equal(t, []journal.ID{hooked}, r.ids(desk.Filter{Consumer: "webhook-crm"}))

	r.mend("a1")
	assert.Equal(t, 1, r.replay(wait, hooked).Posted)

	assert.Equal(t, []journal.ID{id}, r.ids(desk.Filter{}))
}
