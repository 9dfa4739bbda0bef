package adapter_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fscd-adapter/fscd-adapter/adapter"
	"github.com/fscd-adapter/fscd-adapter/adapter/failure"
	"github.com/fscd-adapter/fscd-adapter/adapter/stream"
	"github.com/fscd-adapter/fscd-adapter/fscd/fscdtest"
	"github.com/fscd-adapter/fscd-adapter/test/ledgertest"
)

var modelSeeds = flag.Int("seeds", 8, "number of seeded runs of the model test")

// book plays the source and the engine for a few policies, and knows what FS-CD must hold in the end.
type book struct {
	*rig

	random   *rand.Rand
	policies []*policy
	started  time.Time
	events   int
	payers   int
	backups  []fscdtest.Mark
	// bySteps has BAPIs write the objects. Holders then stay, since after a restore the newest steps would not bring an earlier one back.
	bySteps bool
}

type policy struct {
	name, holder, payer string
	// published are its events once each, and open the records that are not finished.
	published, open []*stream.Event
	details         []details
	items           []item
	ended           map[string]bool
}

// publish adds an event that may change the holder and the payer, and create, change and end items.
func (b *book) publish(p *policy) {
	b.events++
	// Payers and changed amounts rise, so that a write which goes back shows.
	if p.payer == "" || b.random.IntN(3) > 0 {
		p.payer, b.payers = strconv.Itoa(b.events), b.payers+1
	}
	if b.random.IntN(5) == 0 && !b.bySteps {
		p.holder = strconv.Itoa(b.events)
	}
	d := details{Policy: p.name, Holder: p.holder, Payer: p.payer}
	if len(p.items) > 0 {
		switch target := &p.items[b.random.IntN(len(p.items))]; b.random.IntN(3) {
		case 0:
			target.Amount = strconv.Itoa(b.events)
			d.Changes = []item{*target}
		case 1:
			d.Endings, p.ended[target.Number] = []item{*target}, true
		}
	}
	for range b.random.IntN(4) {
		p.items = append(p.items, item{Holder: p.holder, Number: strconv.Itoa(len(p.items) + 1), Amount: "1"})
		d.Items = append(d.Items, p.items[len(p.items)-1])
	}
	e := b.editing(fmt.Sprint(p.name, "-", len(p.published)), d)
	p.published, p.details, p.open = append(p.published, e), append(p.details, d), append(p.open, e)
}

// mergeHolders has the source name another policyholder for every event that has an item in FS-CD.
func (b *book) mergeHolders() {
	for _, row := range b.sap.Items() {
		p := b.policies[slices.IndexFunc(b.policies, func(p *policy) bool { return p.name == row.Get("VTREF") })]
		for n, d := range p.details {
			if slices.ContainsFunc(d.Items, func(its item) bool { return its.Number == row.Get("POSNR") }) {
				d.Holder = "999"
				b.describe(fmt.Sprint(p.name, "-", n), d)
			}
		}
	}
}

// deliver finishes every policy's open records, all policies at once.
func (b *book) deliver() {
	var lanes sync.WaitGroup
	for _, p := range b.policies {
		lanes.Go(func() {
			for attempt := 0; len(p.open) > 0 && assert.Less(b.t, attempt, 20); attempt++ {
				done, err := b.handle(readAgain(b.started, p.open...)...)
				if p.open = p.open[done:]; !assert.False(b.t, failure.Is(err, failure.Permanent), "%v", err) {
					return
				}
			}
		})
	}
	lanes.Wait()
}

func (b *book) step() {
	p := b.policies[b.random.IntN(len(b.policies))]
	switch choice := b.random.IntN(16); {
	case choice < 6:
		b.publish(p)
	case choice < 8 && len(p.published) > 0:
		p.open = append(p.open, copyOf(p.published[b.random.IntN(len(p.published))]))
	case choice < 10:
		done := b.crash(1+b.random.Int32N(3), b.random.IntN(2) == 0, readAgain(b.started, p.open...)...)
		// The offsets of what was finished may not have been committed.
		p.open = p.open[b.random.IntN(done+1):]
		b.mergeHolders()
	case choice == 10:
		b.sap.FailNext(1, fscdtest.CommitThenDropReply())
		b.deliver()
		b.sap.Recover()
	case choice == 11 && b.bySteps:
		b.restart(withSteps(b.t, fmt.Sprintf("%04d", b.events)))
	case choice == 11:
		b.restart(withCompany(b.t, fmt.Sprintf("%04d", b.events)))
	case choice == 12:
		b.deliver()
		b.requireNothingWentBack()
		b.backups = b.backups[:1+b.random.IntN(len(b.backups))]
		b.sap.Restore(b.backups[len(b.backups)-1])
		for _, p := range b.policies {
			for _, e := range p.published {
				p.open = append(p.open, copyOf(e))
			}
		}
	case choice == 13:
		b.backups = append(b.backups, b.sap.Mark())
	default:
		b.deliver()
		b.mergeHolders()
	}
}

func (b *book) requireNothingWentBack() {
	latest := map[string]int{}
	requireRising := func(what, value string) {
		number, _ := strconv.ParseFloat(value, 64)
		require.GreaterOrEqual(b.t, int(number), latest[what], "%s went back", what)
		latest[what] = int(number)
	}
	writes := b.sap.ObjectLog()
	for i, write := range writes {
		// A call is committed as one, so only its last write of an object is ever seen.
		object := write.Row.Get("INSOBJECT")
		if !slices.ContainsFunc(writes[i+1:], func(later fscdtest.Entry) bool {
			return later.Call == write.Call && later.Row.Get("INSOBJECT") == object
		}) {
			requireRising("the payer of "+object, write.Row.Get("ALT_PARTNER"))
		}
	}
	for _, write := range b.sap.ItemLog() {
		if amount := write.Row.Get("AMOUNT_TOTAL"); amount != "" {
			requireRising("the amount of "+write.Row.Identity().String(), amount)
		}
	}
}

func (b *book) check() {
	b.requireNothingWentBack()
	for _, p := range b.policies {
		var want, got []string
		for _, its := range p.items {
			want = append(want, fmt.Sprintf("%010s %s %s.00 %t", its.Holder, its.Number, its.Amount, p.ended[its.Number]))
		}
		for _, row := range b.sap.Items() {
			if row.Get("VTREF") == p.name {
				got = append(got, fmt.Sprintf("%s %s %s %t", row.Get("GPART"), row.Get("POSNR"), row.Get("AMOUNT_TOTAL"), row.Get("PMEND") != ""))
			}
		}
		require.Equal(b.t, want, got, "the items of %s", p.name)
		if object := b.sap.Objects()[p.name]; len(p.published) > 0 {
			require.Equal(b.t, fmt.Sprintf("%010s %010s", p.holder, p.payer), object.Get("PARTNER")+" "+object.Get("ALT_PARTNER"))
		}
	}
	require.NoError(b.t, ledgertest.Check(b.sap.ItemLog(), b.entries()))
}

func TestNothingIsDoubledLostOrUndoneWhateverChangesMeanwhile(t *testing.T) {
	t.Parallel()
	for seed := range uint64(*modelSeeds) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(seed, 13))
			gateway, protocol := fscdtest.Options{NoLookUp: seed%4 == 1}, "rest"
			if seed%4 >= 2 {
				gateway, protocol = stockSAP, "soap"
				gateway.PartialCommit = seed%4 == 3
			}
			b := &book{random: random, started: time.Now(), backups: []fscdtest.Mark{{}}, rig: start(t, gateway, withCompany(t, "0100"), func(o *adapter.Options) {
				o.Config.FSCD.Protocol, o.Config.FSCD.MaxItemsPerCall, o.Config.FSCD.Timeout = protocol, []int{2, 100}[random.IntN(2)], 30*time.Second
				o.Config.FSCD.SkipUnchangedObjects = seed%8 >= 4
			})}
			for n := range 3 {
				b.policies = append(b.policies, &policy{name: fmt.Sprint("P", n), holder: "1", ended: map[string]bool{}})
			}
			for range 80 {
				b.step()
			}
			b.deliver()
			b.check()
		})
	}
}
