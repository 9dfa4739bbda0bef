package stream

import (
	"cmp"
	"context"
	"crypto/rand"
	"os"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/fscd-adapter/fscd-adapter/adapter/wire"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/groupstate"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/journal"
)

const (
	// blockerAge is how long commits stand still before the record that holds them is named.
	blockerAge = 10 * time.Second
	// stallAge is how long a partition with lag commits nothing before it counts as stalled.
	stallAge = time.Minute
	// blockerRepeat is how often the log repeats that.
	blockerRepeat = time.Minute
	// forgottenAge is when the report of an instance that died is deleted.
	forgottenAge = time.Hour
)

// Report returns what this instance is doing now.
func (e *Engine) Report() groupstate.Report {
	report := groupstate.Report{
		Consumer: e.consumer.Name, Instance: e.reporter.instance, Started: e.reporter.started, At: time.Now().UTC(),
		Topics: e.options.Topics, Outcomes: map[string]int64{},
	}
	for _, t := range e.topics {
		for result, count := range t.outcomes {
			report.Outcomes[string(result)] += count.Load()
		}
	}
	if s := e.session.Load(); s != nil {
		for _, p := range s.owned() {
			p.change(func(m *machine, now time.Time) { report.Partitions = append(report.Partitions, p.report(m, now)) })
		}
	}
	slices.SortFunc(report.Partitions, func(a, b groupstate.PartitionReport) int {
		return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition))
	})
	if e.options.Systems != nil {
		report.Systems = e.options.Systems()
	}
	return report
}

func (p *partition) report(m *machine, now time.Time) groupstate.PartitionReport {
	report := groupstate.PartitionReport{
		Topic: p.topic.name, Partition: p.number, Committed: m.committed, Lag: max(p.end, m.next) - m.committed,
		Retrying: m.parked[journal.Retrying], Waiting: m.parked[journal.Waiting], Dead: m.parked[journal.Dead],
		Oldest: m.oldest().UTC(),
	}
	if report.Lag == 0 || m.committed != p.reported || p.permission == nil {
		p.moved, p.reported = now, m.committed
	} else if now.Sub(p.moved) > stallAge {
		report.Stalled = p.moved.UTC()
	}
	if first := m.unfinished.first(); first != nil && now.Sub(p.advanced) > blockerAge {
		report.Blocker = &groupstate.Blocker{Offset: first.event.Offset, Key: clip(string(wire.KeyText(first.event.Key)), messageWidth), Since: p.advanced.UTC()}
	}
	return report
}

// reporter keeps the instance's report on the state topic. That also shows
// whether Kafka takes writes, and whether a partition's lock is stuck.
type reporter struct {
	engine   *Engine
	instance string
	started  time.Time
	// refused says that the last report could not be written.
	refused atomic.Bool
}

func newReporter(e *Engine) *reporter {
	host, _ := os.Hostname() // the suffix alone tells instances apart
	return &reporter{engine: e, instance: host + "-" + strings.ToLower(rand.Text()[:5]), started: time.Now().UTC()}
}

func (r *reporter) run(ctx context.Context, shared *groupstate.State) {
	key := groupstate.ReportPrefix + r.engine.consumer.Name + "/" + r.instance
	var last groupstate.Report
	var warned time.Time
	for wait := 20 * time.Millisecond; kafka.Sleep(ctx, wait) == nil; {
		if !r.engine.joined.Load() {
			continue
		}
		wait = time.Second
		done := r.engine.steps.Expect("the wait for a partition's lock", r.engine.lockTimeout)
		report := r.engine.Report()
		done()
		if last.At.IsZero() {
			r.forgetDead(ctx, shared)
		}
		if time.Since(warned) > blockerRepeat && r.warn(&report) {
			warned = time.Now()
		}
		unchanged := report
		unchanged.At = last.At
		if !r.refused.Load() && reflect.DeepEqual(unchanged, last) && time.Since(last.At) < groupstate.ReportLifetime/3 {
			continue
		}
		err := groupstate.Put(ctx, shared, key, report)
		if err == nil {
			_ = shared.NoteOutages(ctx, &report) // The next report tries again.
		}
		if was := r.refused.Swap(err != nil); err != nil && !was && ctx.Err() == nil {
			r.engine.log.Warn("Kafka does not take this instance's report", zap.Error(err))
		}
		last = report
	}
	if !last.At.IsZero() {
		leaving, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		_ = shared.Delete(leaving, key)
	}
}

func (r *reporter) warn(report *groupstate.Report) (warned bool) {
	for _, p := range report.Partitions {
		if p.Blocker != nil {
			warned = true
			r.engine.log.Warn("commits are waiting for a record", zap.String("topic", p.Topic), zap.Int32("partition", p.Partition),
				zap.Int64("offset", p.Blocker.Offset), zap.String("key", p.Blocker.Key), zap.Time("since", p.Blocker.Since))
		}
	}
	return warned
}

func (r *reporter) forgetDead(ctx context.Context, shared *groupstate.State) {
	reports, _ := groupstate.All[groupstate.Report](shared, groupstate.ReportPrefix)
	for key, report := range reports {
		if time.Since(report.At) > forgottenAge {
			_ = shared.Delete(ctx, groupstate.ReportPrefix+key)
		}
	}
}
