package limits

import (
	"cmp"
	"context"
	"crypto/rand"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/IBM/sarama"
	"go.uber.org/zap"

	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/groupstate"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/journal"
)

const (
	// upkeep is how often a Keeper reads the state, and how long it keeps a spare that it does not use.
	upkeep = time.Second
	// forgottenAge is how long a document stays after it has expired. It is far more than clocks differ.
	forgottenAge = time.Hour
)

// Options are what a Keeper is made from.
type Options struct {
	Limits []Limit
	Group  string
	// Grants returns the grants in force, by their ids.
	Grants func(*groupstate.State) (map[string]Grant, error)
	// Reconnect gives Close a client that lasts as long as ctx, if that of Open ends with the run. It may be nil.
	Reconnect func(ctx context.Context) (sarama.Client, error)
	// Log may be nil.
	Log *zap.Logger
}

// Keeper holds one instance to the group's limits. It is safe for concurrent use once it is open.
type Keeper struct {
	limits     []Limit
	group      string
	readGrants func(*groupstate.State) (map[string]Grant, error)
	reconnect  func(context.Context) (sarama.Client, error)
	log        *zap.Logger
	now        func() time.Time
	setAsides  atomic.Pointer[SetAsides]
	statuses   atomic.Pointer[[]Status]
	// tripped has the trips whose backlog has yet to be read. One that finds it full is not read.
	tripped chan *Trip

	// mu guards what follows. It is held while Kafka is asked.
	mu     sync.Mutex
	client sarama.Client
	state  *groupstate.State
	rules  []rule
	grants map[string]Grant
	// instance is the key of own in the state. With stale set, the state may have more there than own.
	instance string
	own      counts
	stale    bool
	// admitted is when an item was last counted, and spareUntil when the spares' slots end.
	admitted, spareUntil time.Time
}

// NewKeeper returns a Keeper that has yet to be opened.
func NewKeeper(options Options) *Keeper {
	k := &Keeper{limits: options.Limits, group: options.Group, readGrants: options.Grants, log: cmp.Or(options.Log, zap.NewNop()), now: time.Now}
	k.tripped, k.reconnect = make(chan *Trip, 16), options.Reconnect
	k.setAsides.Store(new(SetAsides))
	k.statuses.Store(new([]Status))
	return k
}

// Past visits what the group has posted from one time until another, one call at a time.
type Past func(ctx context.Context, from, to time.Time, visit func(topic string, at time.Time, charge Charge)) error

// Open makes the instance's limits the group's. One that is new begins with what past has for its period.
func (k *Keeper) Open(ctx context.Context, client sarama.Client, state *groupstate.State, past Past) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.client, k.state, k.rules = client, state, nil
	if err := k.refresh(ctx); err != nil {
		return err
	}
	published, err := publishedRules(state)
	if err != nil {
		return err
	}
	// Read with the rules, these have no slots of a life that another instance has only just begun.
	instances, err := groupstate.All[counts](state, countPrefix)
	if err != nil {
		return err
	}
	removed := slices.DeleteFunc(slices.Clone(published), func(old rule) bool {
		return slices.ContainsFunc(k.limits, func(l Limit) bool { return l.Name == old.Name })
	})
	for _, limit := range k.limits {
		i := slices.IndexFunc(published, func(old rule) bool { return old.counter() == limit.counter() })
		var next rule
		if i >= 0 {
			next = published[i]
			next.Limit = limit
		} else {
			k.log.Info("reading the ledger for what a new limit has to count", zap.String("limit", limit.Name))
			now := k.now().UTC()
			next = rule{Limit: limit, Since: now, Former: formerNames(limit, published, removed, now)}
			if err := next.readBefore(ctx, past, instances, k.now); err != nil {
				return err
			}
		}
		if i < 0 || published[i].Limit != limit {
			if err := k.publish(ctx, limit.Name, &next, "the limit "+limit.String()+" is in force for "+cmp.Or(limit.Topic, "all topics")); err != nil {
				return err
			}
		}
		k.rules = append(k.rules, next)
	}
	// These go last, so that a start which fails halfway still finds the rule of a renamed limit.
	for _, old := range removed {
		if err := k.publish(ctx, old.Name, nil, "the limit "+old.String()+" is removed"); err != nil {
			return err
		}
	}
	return k.refresh(ctx)
}

// publish stores a rule, or with nil deletes it. The history goes first, so that a crash loses no line.
func (k *Keeper) publish(ctx context.Context, name string, next *rule, change string) error {
	if err := k.record(ctx, newOrder(name, change, k.now()), "configuration"); err != nil {
		return err
	}
	if next == nil {
		return k.state.Delete(ctx, rulePrefix+name)
	}
	return groupstate.Put(ctx, k.state, rulePrefix+name, next)
}

func newOrder(limit, why string, at time.Time) journal.Order {
	return journal.Order{Ticket: rand.Text()[:16], Who: "limit " + limit, Verified: true, Why: why, At: at.UTC()}
}

func (k *Keeper) record(ctx context.Context, order journal.Order, detail string) error {
	action := journal.Action{Order: order, Verb: journal.Limit, Outcome: journal.Applied, Ended: order.At, Detail: detail}
	return kafka.Append(ctx, k.client, action.Record(journal.Consumer{Base: k.group}))
}

// Limits returns the instance's limits. A nil Keeper has none.
func (k *Keeper) Limits() []Limit {
	if k == nil {
		return nil
	}
	return k.limits
}

// SetAsides returns the operators' decisions as of the last Refresh. A nil Keeper has none.
func (k *Keeper) SetAsides() SetAsides {
	if k == nil {
		return nil
	}
	return *k.setAsides.Load()
}

// Refresh reads what operators have decided. Call it when a topic goes on after a pause, or a partition comes from another instance.
func (k *Keeper) Refresh(ctx context.Context) error {
	if k == nil {
		return nil
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.refresh(ctx)
}

func (k *Keeper) refresh(ctx context.Context) error {
	if err := k.state.Refresh(ctx); err != nil {
		return err
	}
	setAsides, err := ReadSetAsides(k.state)
	if err != nil {
		return err
	}
	k.setAsides.Store(&setAsides)
	if len(k.limits) == 0 {
		return nil
	}
	if err := k.followRules(); err != nil {
		return err
	}
	grants, err := k.readGrants(k.state)
	if err == nil {
		k.grants = grants
	}
	return err
}

// followRules takes over a limit that a later start has changed or renamed. In a
// rolling restart, an instance that has yet to restart must count where the others look.
func (k *Keeper) followRules() error {
	published, err := publishedRules(k.state)
	for i, own := range k.rules {
		isKept := slices.ContainsFunc(published, func(r rule) bool { return r.Name == own.Name })
		for _, next := range published {
			if _, renamed := next.Former[own.Name]; (next.Name == own.Name || renamed && !isKept) && next.Since.After(own.Since) {
				k.rules[i] = next
			}
		}
	}
	// Two limits may have become one.
	seen := map[string]bool{}
	k.rules = slices.DeleteFunc(k.rules, func(r rule) (double bool) {
		double, seen[r.counter()] = seen[r.counter()], true
		return double
	})
	return err
}

// Run gives back what the instance has taken ahead and not used, and ends the pauses that a grant has answered, until ctx ends.
func (k *Keeper) Run(ctx context.Context) {
	if len(k.limits) == 0 {
		return
	}
	for round := 0; kafka.Sleep(ctx, upkeep) == nil; round++ {
		// An event that needs Kafka meets the same fault, and reports it.
		if err := k.keepUp(ctx, round%600 == 0); err != nil {
			k.log.Debug("the limits are not kept up", zap.Error(err))
		}
	}
}

func (k *Keeper) keepUp(ctx context.Context, tidy bool) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	if err := k.refresh(ctx); err != nil {
		return err
	}
	if k.now().Sub(k.admitted) > upkeep {
		if err := k.giveBack(ctx); err != nil {
			return err
		}
	}
	if err := k.resumeGranted(ctx); err != nil {
		return err
	}
	statuses, err := statusesOf(k.state, k.rules, k.grants, k.now())
	if err != nil {
		return err
	}
	if k.statuses.Store(&statuses); tidy {
		return k.forgetExpired(ctx)
	}
	return nil
}

// Close gives back what the instance has taken ahead. No Admit may follow.
func (k *Keeper) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), upkeep)
	defer cancel()
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.reconnect != nil && k.hasSpare() {
		if client, err := k.reconnect(ctx); err == nil {
			k.client, k.state = client, groupstate.New(client, k.group)
		}
	}
	_ = k.giveBack(ctx) // If that fails it stays counted, as after a crash.
}

func (k *Keeper) hasSpare() bool {
	return k.stale || slices.ContainsFunc(slices.Collect(maps.Values(k.own)), func(c count) bool { return c.Spare > 0 })
}

func (k *Keeper) giveBack(ctx context.Context) error {
	if !k.hasSpare() {
		return nil
	}
	k.own = k.settled(k.now())
	err := groupstate.Put(ctx, k.state, countPrefix+k.instance, k.own)
	k.stale = err != nil
	return err
}

func (k *Keeper) settled(now time.Time) counts {
	settled := counts{}
	for counter, its := range k.own {
		settled[counter] = its.settled(now)
	}
	return settled
}

func (k *Keeper) forgetExpired(ctx context.Context) error {
	long := k.now().Add(-forgottenAge)
	instances, err := groupstate.All[counts](k.state, countPrefix)
	if err != nil {
		return err
	}
	for instance, its := range instances {
		// Empty counts may be those of an instance that is about to write others.
		if its.expired(long) && !its.expired(time.UnixMilli(0)) {
			err = cmp.Or(err, k.state.Delete(ctx, countPrefix+instance))
		}
	}
	for id, grant := range k.grants {
		if grant.Until.Before(long) {
			err = cmp.Or(err, k.state.Delete(ctx, GrantPrefix+id))
		}
	}
	return err
}
