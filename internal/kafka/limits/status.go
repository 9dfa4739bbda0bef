package limits

import (
	"maps"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/shopspring/decimal"

	"github.com/fscd-adapter/fscd-adapter/internal/kafka/groupstate"
)

// Status is where a limit stands for the whole group.
type Status struct {
	Limit

	// Since is when the instances began to count it.
	Since time.Time
	// Used is what counts towards the limit now. It leaves out what was posted on grants.
	Used int64
	// Granted is what is left of the grants, and Left all that may still be posted.
	Granted, Left int64
	// Trips are the pauses that the limit has caused, by topic.
	Trips []Trip
}

// Percent is Used of Most, rounded down.
func (s *Status) Percent() int { return int(s.used().Shift(2).IntPart()) }

func (s *Status) used() decimal.Decimal {
	return decimal.NewFromInt(s.Used).Div(decimal.NewFromInt(s.Most))
}

// Statuses returns where each limit stands that the instances have published, by name.
func Statuses(state *groupstate.State, grants map[string]Grant) ([]Status, error) {
	rules, err := publishedRules(state)
	if err != nil {
		return nil, err
	}
	return statusesOf(state, rules, grants, time.Now())
}

func statusesOf(state *groupstate.State, rules []rule, grants map[string]Grant, now time.Time) ([]Status, error) {
	instances, err := groupstate.All[counts](state, countPrefix)
	if err != nil {
		return nil, err
	}
	trips, err := Trips(state)
	statuses := make([]Status, len(rules))
	for i, r := range rules {
		room := roomOf(r, grants, instances, now)
		own := room.pots[len(room.pots)-1]
		statuses[i] = Status{Limit: r.Limit, Since: r.Since, Used: own.used, Granted: room.left() - own.left(), Left: room.left()}
		for _, topic := range slices.Sorted(maps.Keys(trips)) {
			if trips[topic].Limit.Name == r.Name {
				statuses[i].Trips = append(statuses[i].Trips, trips[topic])
			}
		}
	}
	return statuses, err
}

var usedMetric = prometheus.NewDesc("fscd_adapter_limit_used_ratio", "How much of a limit the whole group has used; 1 is all.", []string{"limit"}, nil)

// Describe implements prometheus.Collector.
func (k *Keeper) Describe(to chan<- *prometheus.Desc) { to <- usedMetric }

// Collect implements prometheus.Collector.
func (k *Keeper) Collect(to chan<- prometheus.Metric) {
	for _, status := range *k.statuses.Load() {
		to <- prometheus.MustNewConstMetric(usedMetric, prometheus.GaugeValue, status.used().InexactFloat64(), status.Name)
	}
}
