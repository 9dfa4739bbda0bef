package main

import (
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/IBM/sarama"

	"github.com/fscd-adapter/fscd-adapter/adapter/sourcetest"
	"github.com/fscd-adapter/fscd-adapter/config"
	"github.com/fscd-adapter/fscd-adapter/fscd"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/ledger"
)

// month writes a ledger. The last day is as the adapter leaves it, with both entries of each attempt. Of each thousand of its
// events, one changes an item of an earlier day, one follows a crash, and ten come twice. One in 250 has an item that a full
// index takes for reused. The other days are read only through the checkpoints, so they are as compaction leaves them,
// with rows cut to the fields that are indexed and summed.
type month struct {
	*trial

	end     time.Time
	samples []sourcetest.Event
	rows    [][]fscd.Row
	client  sarama.Client
	waiting [ledger.Partitions][]kafka.Record
	lastDay fscd.Totals
}

func (m *month) policy(n int) string {
	return "P" + strconv.Itoa(1_000_000_000+n%max(m.events/policyEvents, 1))
}

func (m *month) fill(ctx context.Context) (err error) {
	settings := config.Kafka{Brokers: []string{m.broker}, Group: m.group}
	if m.client, err = kafka.Connect(settings, nil); err != nil {
		return err
	}
	defer m.client.Close()
	for _, topic := range ledger.Specs(m.group, config.Ledger{}) {
		// The cleaner would take the CPU, and the entries that the measurement is to read.
		topic.Preferred["cleanup.policy"] = "delete"
		if err := kafka.EnsureTopic(ctx, m.client, settings, topic); err != nil {
			return err
		}
	}
	for _, sample := range m.samples {
		m.rows = append(m.rows, append(sample.Items(), sample.Object()))
	}
	index := ledger.New(settings, config.Ledger{IndexMiB: 16})
	defer index.Close()
	for n := range m.events {
		m.post(n)
		// The last day's batches are about those of an adapter that waits for SAP, and the others its largest.
		batch := 200
		if m.isLastDay(n) {
			batch = 60
		}
		for partition, records := range m.waiting {
			if len(records) >= batch || len(records) > 0 && n == m.events-1 {
				if err := kafka.Append(ctx, m.client, records...); err != nil {
					return err
				}
				m.waiting[partition] = records[:0]
			}
		}
	}
	return index.Maintain(ctx)
}

func (m *month) timeOf(n int) time.Time {
	return m.end.Add(-time.Duration(m.events-n) * (ledgerDays * 24 * time.Hour / time.Duration(m.events)))
}

func (m *month) isLastDay(n int) bool { return m.end.Sub(m.timeOf(n)) <= 24*time.Hour }

func (m *month) entry(n int) *ledger.Entry {
	at, policy, id := m.timeOf(n), m.policy(n), strconv.Itoa(n)
	stamp := ledger.Stamp(at.UnixMicro())
	entry := &ledger.Entry{ID: id, Stamp: stamp, At: at, Mapping: "5d41402abc4b", Event: ledger.Event{
		Topic: m.topic, Offset: int64(n), Time: at, Key: []byte(policy), ID: m.samples[n%len(m.samples)].ID, Digest: ledger.DigestOf("", nil, id, nil), First: stamp,
	}}
	rows := m.rows[n%len(m.rows)]
	for i, sample := range rows {
		row := make(fscd.Row, 0, 8)
		for _, cell := range sample {
			switch cell.Field {
			case "GPART", "PARTNER":
				cell.Value = policy[1:]
			case "VTREF", "INSOBJECT":
				cell.Value = policy
			case "POSNR":
				cell.Value = strconv.Itoa(100_000_000_000 + n*len(rows) + i)
			case "GSFNR":
				cell.Value = "G" + id
			case "AMOUNT_TOTAL", "CURR":
			default:
				if !m.isLastDay(n) {
					continue
				}
			}
			row = append(row, cell)
		}
		entry.Items = append(entry.Items, row)
	}
	entry.Items, entry.Objects = entry.Items[:len(rows)-1], entry.Items[len(rows)-1:]
	return entry
}

func (m *month) post(n int) {
	entry := m.entry(n)
	if !m.isLastDay(n) {
		m.write(entry, ledger.Posted, ledger.Result{Fate: ledger.Stored})
		return
	}
	stored := ledger.Result{Fate: ledger.Stored, Call: "K4TQ7ZB2MW5XA"}
	if n%1000 == 0 {
		item := m.entry(n / 1000 * 499 % (m.events / 2)).Items[0]
		before, _ := item.Amount() // The samples' amounts are valid.
		entry.Items = []fscd.Row{item.Overlay(fscd.Row{{Field: "AKTYP", Value: fscd.ActionChange}, {Field: "AMOUNT_TOTAL", Value: "0.00"}})}
		m.lastDay.Remove(before)
	}
	_ = m.lastDay.AddItems(entry.Items...)
	m.write(entry, ledger.Sending, ledger.Result{})
	if n%1000 == 1 {
		entry.ID, entry.Stamp, entry.Repeat, stored = entry.ID+"-again", entry.Stamp+1, true, ledger.Result{Fate: ledger.Duplicate, Earlier: true}
		m.write(entry, ledger.Sending, ledger.Result{Earlier: true})
	}
	stored.Reused = n%250 == 3
	m.write(entry, ledger.Posted, stored)
	if n%100 == 2 {
		entry.ID, entry.Stamp, entry.Repeat, entry.PostedBefore = entry.ID+"-copy", entry.Stamp+1, true, true
		m.write(entry, ledger.Sending, ledger.Result{Earlier: true})
		m.write(entry, ledger.Posted, ledger.Result{Fate: ledger.Duplicate, Earlier: true})
	}
}

func (m *month) write(entry *ledger.Entry, outcome ledger.Outcome, result ledger.Result) {
	entry.Outcome, entry.Ended, entry.Results = outcome, time.Time{}, slices.Repeat([]ledger.Result{result}, len(entry.Items))
	if outcome != ledger.Sending {
		entry.Ended, entry.ObjectFate = entry.At, ledger.Stored
	}
	record := entry.Record(m.group)
	record.Time = entry.At
	m.waiting[record.Partition] = append(m.waiting[record.Partition], record)
}
