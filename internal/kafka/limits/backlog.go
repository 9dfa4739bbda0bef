package limits

import (
	"cmp"
	"slices"
	"time"

	"github.com/fscd-adapter/fscd-adapter/fscd"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/journal"
)

// largestEvents is how many of a backlog's events are named for each currency.
const largestEvents = 5

// Backlog is what a topic would post if it went on now.
type Backlog struct {
	Topic string `json:"topic"`
	// Ends has, for each partition, the offset up to which it was read.
	Ends []int64 `json:"ends"`
	// All is what would be posted, and Chosen the part of that which a Choice names.
	All    Part `json:"all"`
	Chosen Part `json:"chosen"`
	// Routes divides All, the route with the most events first.
	Routes []RoutePart `json:"routes"`
	// Largest has the events of All with the largest amounts in each currency: ranked together, yen would crowd out pounds.
	Largest []LargeEvent `json:"largest"`
	// SetAside is what earlier decisions will make dead letters of.
	SetAside Part `json:"setAside"`
	// Nothing counts the events that post nothing new, and Unmapped those that cannot be read or mapped now.
	Nothing  int `json:"nothingNew"`
	Unmapped int `json:"unmapped"`
}

// Part is some events of a backlog.
type Part struct {
	Events int         `json:"events"`
	Money  fscd.Totals `json:"money"`
	// First and Last are the events' own times.
	First time.Time `json:"first,omitzero"`
	Last  time.Time `json:"last,omitzero"`
	// Costs is what they add to each limit, by its name.
	Costs map[string]int64 `json:"-"`
}

// RoutePart is the events of one route of the mapping.
type RoutePart struct {
	Part

	Route string `json:"route"`
}

// LargeEvent is an event with its largest amount.
type LargeEvent struct {
	ID       journal.ID    `json:"id"`
	Key      string        `json:"key"`
	Route    string        `json:"route"`
	Time     time.Time     `json:"time"`
	Amount   string        `json:"amount"`
	Currency fscd.Currency `json:"currency"`

	// size leaves the sign out, and has four decimals whatever the currency.
	size int64
}

// Survey makes a Backlog of events. It is not safe for concurrent use.
type Survey struct {
	Backlog

	Choice    Choice
	Limits    []Status
	SetAsides SetAsides
	// Progress, which may be nil, is told how many events have been read.
	Progress func(read int)

	read int
}

// Add counts an event. Money is what it would post, and charges what of that has not been counted towards the limits yet.
func (s *Survey) Add(e *Event, money, charges []Charge) {
	defer s.advance()
	if s.SetAsides.Of(e) != nil {
		s.add(&s.SetAside, e, money, nil)
		return
	}
	s.add(&s.All, e, money, charges)
	if s.Choice.Has(e) {
		s.add(&s.Chosen, e, money, charges)
	}
	i := slices.IndexFunc(s.Routes, func(part RoutePart) bool { return part.Route == e.Route })
	if i < 0 {
		i, s.Routes = len(s.Routes), append(s.Routes, RoutePart{Route: e.Route})
	}
	s.add(&s.Routes[i].Part, e, money, nil)
	slices.SortFunc(s.Routes, func(a, b RoutePart) int { return cmp.Or(b.Events-a.Events, cmp.Compare(a.Route, b.Route)) })
	s.rank(e)
}

// AddNothing counts an event that is ignored, or has been sent before.
func (s *Survey) AddNothing() {
	s.Nothing++
	s.advance()
}

// AddUnmapped counts an event whose money is not known.
func (s *Survey) AddUnmapped() {
	s.Unmapped++
	s.All.Money.AddUnknown(1)
	s.advance()
}

func (s *Survey) advance() {
	if s.read++; s.Progress != nil {
		s.Progress(s.read)
	}
}

func (s *Survey) add(part *Part, e *Event, money, charges []Charge) {
	if part.Events++; part.Events == 1 {
		part.First, part.Last, part.Costs = e.Time.UTC(), e.Time.UTC(), map[string]int64{}
	} else if e.Time.Before(part.First) {
		part.First = e.Time.UTC()
	} else if e.Time.After(part.Last) {
		part.Last = e.Time.UTC()
	}
	for _, charge := range money {
		if charge.Item {
			part.Money.Add(charge.Amount)
		} else {
			part.Money.AddDifference(charge.Amount)
		}
	}
	for _, limit := range s.Limits {
		part.Costs[limit.Name] = Sum(part.Costs[limit.Name], limit.costSince(limit.Since, s.Topic, charges))
	}
}

func (s *Survey) rank(e *Event) {
	var large LargeEvent
	for _, amount := range e.Amounts() {
		size := max(amount.Minor, -amount.Minor)
		for range 4 - amount.Currency.Decimals() {
			size *= 10
		}
		if size > large.size {
			large = LargeEvent{ID: e.ID, Key: e.Key, Route: e.Route, Time: e.Time.UTC(), Amount: amount.String(), Currency: amount.Currency, size: size}
		}
	}
	if large.size == 0 {
		return
	}
	i, _ := slices.BinarySearchFunc(s.Largest, large, func(a, b LargeEvent) int {
		return cmp.Or(cmp.Compare(a.Currency, b.Currency), cmp.Compare(b.size, a.size),
			cmp.Compare(a.ID.Partition, b.ID.Partition), cmp.Compare(a.ID.Position, b.ID.Position))
	})
	s.Largest = slices.Insert(s.Largest, i, large)
	beyond := slices.IndexFunc(s.Largest, func(other LargeEvent) bool { return other.Currency == large.Currency }) + largestEvents
	if beyond < len(s.Largest) && s.Largest[beyond].Currency == large.Currency {
		s.Largest = slices.Delete(s.Largest, beyond, beyond+1)
	}
}
