// Package limits bounds what a whole group posts in a period.
//
// Each instance keeps its count of every limit in the group's state. Before it records an item, it writes the item
// into that count, and then reads the state to its end. Of two instances that want the same room, at least the later
// one sees both counts and takes its own back. So the sum never passes a limit, however many instances there are.
package limits

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/shopspring/decimal"

	"github.com/fscd-adapter/fscd-adapter/config"
	"github.com/fscd-adapter/fscd-adapter/fscd"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/groupstate"
	"github.com/fscd-adapter/fscd-adapter/internal/output"
)

// The prefixes of this package's keys in the group's state.
const (
	rulePrefix    = "limit/rule/"
	tripPrefix    = "limit/trip/"
	waitingPrefix = "limit/waiting/"
	countPrefix   = "limit/count/"
	// GrantPrefix and SetAsidePrefix are followed by the order's ticket.
	GrantPrefix    = "limit/grant/"
	SetAsidePrefix = "limit/set-aside/"
)

// Limit is a configured limit. Its quantities are minor units of Currency or, without one, items.
type Limit struct {
	Name string `json:"name"`
	// Topic is empty for all topics together.
	Topic    string        `json:"topic,omitempty"`
	Currency fscd.Currency `json:"currency,omitempty"`
	Most     int64         `json:"most"`
	Per      time.Duration `json:"per"`
}

// FromConfig returns the limits of a checked configuration.
func FromConfig(cfg *config.Config) []Limit {
	var limits []Limit
	for _, configured := range cfg.Limits {
		limit := Limit{Name: configured.Name, Topic: configured.Topic, Currency: configured.Currency, Most: configured.Items, Per: configured.Per}
		if limit.Currency != "" {
			limit.Most, _ = config.ParseSum(configured.Amount, limit.Currency)
		}
		if staged, renamed := cfg.Kafka.Topics[limit.Topic]; renamed {
			limit.Topic = staged
		}
		limits = append(limits, limit)
	}
	return limits
}

// Covers reports whether the limit applies to a topic.
func (l Limit) Covers(topic string) bool { return l.Topic == "" || l.Topic == topic }

// Charge is what one item or step adds to the limits.
type Charge struct {
	// Amount counts without its sign.
	Amount fscd.Amount
	// Item is false for a difference to an item that was counted before.
	Item bool
	// Refused is set if an attempt that left nothing of it in FS-CD was counted instead.
	Refused *Refused
}

// Refused is an earlier attempt, and the charge for a limit that began after it and so has not counted it.
type Refused struct {
	Charge

	At time.Time
}

// Cost returns what a topic's charges add to the limit.
func (l Limit) Cost(topic string, charges ...Charge) (cost int64) {
	if !l.Covers(topic) {
		return 0
	}
	for _, charge := range charges {
		switch {
		case l.Currency == "" && charge.Item:
			cost++
		case l.Currency != "" && l.Currency == charge.Amount.Currency:
			cost = Sum(cost, max(charge.Amount.Minor, -charge.Amount.Minor))
		}
	}
	return cost
}

// Sum adds two quantities. It stops far above any limit, and far below an overflow.
func Sum(a, b int64) int64 { return min(a+b, 40*config.MaxSum) }

// Number gives a quantity as people type it: 1000.00, or 500 for items.
func Number(quantity int64, currency fscd.Currency) string {
	places := int32(currency.Decimals())
	return decimal.New(quantity, -places).StringFixed(places)
}

// Words gives a quantity with its unit: "1000.00 EUR", or "500 items".
func Words(quantity int64, currency fscd.Currency) string {
	if currency == "" {
		return output.Count(int(quantity), "item")
	}
	return Number(quantity, currency) + " " + string(currency)
}

// Period gives Per as a configuration has it.
func (l Limit) Period() string {
	if day := 24 * time.Hour; l.Per%day == 0 {
		return fmt.Sprintf("%dd", l.Per/day)
	}
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(l.Per.String())
}

func (l Limit) String() string {
	return fmt.Sprintf("%s (%s per %s)", l.Name, Words(l.Most, l.Currency), l.Period())
}

// counter names the limit's count. It goes on when only Most changes.
func (l Limit) counter() string {
	return fmt.Sprintf("%s/%s/%s/%s", l.Name, l.Topic, l.Currency, l.Per)
}

// rule is a limit as the instances have published it.
type rule struct {
	Limit

	// Since is when they began to count, and Before what the ledger had by then that no grant paid for.
	Since  time.Time `json:"since"`
	Before []slot    `json:"before,omitempty"`
	// Former has the limit's earlier names, and until when it had each.
	Former map[string]time.Time `json:"former,omitempty"`
}

// costSince is Cost for a limit that began to count at the given time.
func (l Limit) costSince(since time.Time, topic string, charges []Charge) (cost int64) {
	for _, charge := range charges {
		if charge.Refused != nil && charge.Refused.At.Before(since) {
			charge = charge.Refused.Charge
		}
		cost = Sum(cost, l.Cost(topic, charge))
	}
	return cost
}

func publishedRules(state *groupstate.State) ([]rule, error) {
	rules, err := groupstate.All[rule](state, rulePrefix)
	return slices.SortedFunc(maps.Values(rules), func(a, b rule) int { return strings.Compare(a.Name, b.Name) }), err
}
