package postings_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/fscd-adapter/fscd-adapter/fscd"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/ledger"
	"github.com/fscd-adapter/fscd-adapter/internal/ops/postings"
	"github.com/fscd-adapter/fscd-adapter/test/kafkatest"
	"github.com/fscd-adapter/fscd-adapter/test/ledgertest"
)

// model plays an adapter and FS-CD through the mishaps that the ledger can show, and writes the entries.
type model struct {
	*books

	random *rand.Rand
	// held is what FS-CD has.
	held map[fscd.Identity]fscd.Row
	// posted has the entry with which each event was posted.
	posted []*ledger.Entry
	// listed counts the rows that made a difference, by key.
	listed map[string]int
	// anew has the items that a new event has created again after a restore.
	anew map[fscd.Identity]bool
}

func TestTotalsEqualFSCDsThroughEveryMishap(t *testing.T) {
	t.Parallel()
	broker := kafkatest.Embedded(t)
	for seed := range uint64(8) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			m := &model{books: newBooks(t, broker), random: rand.New(rand.NewPCG(seed, 0)), held: map[fscd.Identity]fscd.Row{}, listed: map[string]int{}, anew: map[fscd.Identity]bool{}}
			m.create()
			for range 110 {
				m.now = m.now.Add(time.Duration(m.random.IntN(120)) * time.Minute)
				[]func(){m.create, m.create, m.change, m.change, m.repeat, m.otherEvent, m.refuse, m.replay, m.restore, m.race}[m.random.IntN(10)]()
			}
			m.erase("P1", seed%2 == 0)
			m.erase("P2", false)
			records := m.records
			m.flush()
			m.check()
			m.checkExpiry(records)
		})
	}
}

func (m *model) check() {
	items := slices.Collect(maps.Values(m.held))
	cuts := []time.Time{{}, m.randomTime(), m.randomTime(), m.randomTime(), m.now.Add(time.Hour)}
	slices.SortFunc(cuts, time.Time.Compare)
	for _, by := range [][]string{{}, {"HVORG"}, {"VTREF", "PMEND"}} {
		expected, parts := ledgertest.SumsOf(m.t, items, by...), ledgertest.Sums{}
		whole, notes := m.totals(postings.Period{}, append(by, postings.ByDay)...)
		require.Equal(m.t, expected, ledgertest.Sums{}.Read(m.t, whole, by...), "by %s", by)
		require.NotContains(m.t, fmt.Sprint(notes), "not counted")
		byDay := ledgertest.Sums{}
		for i := 1; i < len(cuts); i++ {
			part, _ := m.totals(postings.Period{From: cuts[i-1], To: cuts[i]}, append(by, postings.ByDay)...)
			parts.Read(m.t, part, by...)
			byDay.Read(m.t, part, postings.ByDay)
		}
		require.Equal(m.t, expected, parts, "the periods add up by %s", by)
		require.Equal(m.t, ledgertest.Sums{}.Read(m.t, whole, postings.ByDay), byDay, "an item's day does not depend on the period")
	}
	for key, count := range m.listed {
		require.Len(m.t, m.list(postings.Selection{Key: key}), count, key)
	}
	var current []fscd.Row
	_, err := postings.Current(m.t.Context(), m.reader, postings.Period{}, []string{"HVORG"}, func(_ postings.Origin, item fscd.Row) error {
		current = append(current, item)
		return nil
	})
	require.NoError(m.t, err)
	require.Equal(m.t, ledgertest.SumsOf(m.t, items, "POSNR", "HVORG"), ledgertest.SumsOf(m.t, current, "POSNR", "HVORG"))
}

// checkExpiry deletes ever more records from before a period, and in each partition up to another time.
func (m *model) checkExpiry(records []kafka.Record) {
	cuts := []time.Time{m.randomTime(), m.randomTime(), m.randomTime()}
	slices.SortFunc(cuts, time.Time.Compare)
	var expected []map[string]any
	for _, from := range cuts {
		expected = append(expected, m.answers(postings.Period{From: from}))
	}
	var expired [ledger.Partitions]int
	for i, from := range cuts {
		var older [ledger.Partitions]int
		for _, record := range records {
			if record.Time.Before(from) {
				older[record.Partition]++
			}
		}
		for partition, count := range older {
			expired[partition] = max(expired[partition], min(m.random.IntN(2*count+1), count))
			m.broker.DeleteRecords(ledger.Topic(m.reader.Group), int32(partition), int64(expired[partition]))
		}
		require.Equal(m.t, expected[i], m.answers(postings.Period{From: from}), "with %v of %v older records expired", expired, older)
	}
}

// answers are all that the package tells of a period.
func (m *model) answers(period postings.Period) map[string]any {
	totals, notes := m.totals(period, postings.ByDay, "POSNR", "HVORG", "PMEND", "SGTXT")
	current := map[fscd.Identity]string{}
	_, err := postings.Current(m.t.Context(), m.reader, period, []string{"HVORG"}, func(_ postings.Origin, item fscd.Row) error {
		current[item.Identity()] = item.Get("HVORG") + " " + item.Get("AMOUNT_TOTAL")
		return nil
	})
	require.NoError(m.t, err)
	return map[string]any{
		"totals": totals, "notes": notes, "current": current,
		"list": m.list(postings.Selection{Period: period}), "GSFNR": m.list(postings.Selection{Period: period, GSFNR: "G1"}),
	}
}

func (m *model) write(entry *ledger.Entry) { m.books.write(m.note(entry)) }

func (m *model) answer(entry *ledger.Entry, outcome ledger.Outcome) {
	m.books.answer(m.note(entry), outcome)
}

func (m *model) randomTime() time.Time {
	return start.Add(time.Duration(m.random.Int64N(int64(m.now.Sub(start)))))
}

func (m *model) amount(currency string) string {
	return fscd.Amount{Minor: m.random.Int64N(20_000) - 8000, Currency: fscd.Currency(currency)}.String()
}

func (m *model) newItems(key string) (items []fscd.Row) {
	currency := []string{"EUR", "JPY", "KWD"}[m.random.IntN(3)]
	for n := range 1 + m.random.IntN(3) {
		items = append(items, row("GPART", "0000004711", "VTREF", key, "POSNR", fmt.Sprint(m.stamp, "-", n),
			"HVORG", strconv.Itoa(m.random.IntN(3)), "AMOUNT_TOTAL", m.amount(currency), "CURR", currency, "SGTXT", "Meier", "GSFNR", fmt.Sprint("G", n)))
	}
	return items
}

func (m *model) key() string { return "P" + strconv.Itoa(m.random.IntN(6)) }

func (m *model) create() {
	key := m.key()
	items := m.newItems(key)
	m.listed[key] += len(items)
	m.deliver(m.attempt(key, items...))
}

// change may come from another key than the item's.
func (m *model) change() {
	item := m.held[m.posted[m.random.IntN(len(m.posted))].Items[0].Identity()]
	change := row("AKTYP", "02", "GPART", item.Get("GPART"), "VTREF", item.Get("VTREF"), "POSNR", item.Get("POSNR"), "PMEND", strconv.Itoa(int(m.stamp)))
	if m.random.IntN(2) == 0 {
		change = append(change, row("AMOUNT_TOTAL", m.amount(item.Get("CURR")), "CURR", item.Get("CURR"))...)
	}
	if m.random.IntN(3) == 0 {
		change = append(change, row("HVORG", strconv.Itoa(m.random.IntN(3)))...)
	}
	key := []string{item.Get("VTREF"), m.key()}[m.random.IntN(2)]
	m.listed[key]++
	m.deliver(m.attempt(key, change))
}

// deliver posts an event, after up to two attempts that FS-CD stored in part or whole, with or without a word.
func (m *model) deliver(entry *ledger.Entry) {
	for range max(m.random.IntN(5)-2, 0) {
		m.write(entry)
		crashed := m.random.IntN(2) == 0
		for i := range entry.Items {
			if m.random.IntN(2) == 0 {
				entry.Results[i].Fate = m.store(entry.Items[i])
			}
			if crashed || m.random.IntN(2) == 0 {
				entry.Results[i].Fate = ledger.Unsure
			}
		}
		if !crashed {
			m.answer(entry, ledger.Refused)
		}
		m.now = m.now.Add(time.Duration(m.random.IntN(600)) * time.Minute)
		entry = m.again(entry, crashed)
	}
	m.post(entry)
	m.posted = append(m.posted, entry)
}

func (m *model) post(entry *ledger.Entry) {
	m.write(entry)
	for i, item := range entry.Items {
		if entry.Results[i].Fate = m.store(item); !item.IsChange() && m.random.IntN(6) == 0 {
			entry.Results[i].Fate = ledger.Duplicate // The reply was lost, and the call repeated.
		}
	}
	m.answer(entry, ledger.Posted)
	if m.random.IntN(8) == 0 {
		m.write(entry) // Kafka's reply was lost.
	}
}

func (m *model) store(item fscd.Row) ledger.Fate {
	held, has := m.held[item.Identity()]
	if has && !item.IsChange() {
		return ledger.Duplicate
	}
	m.held[item.Identity()] = held.Overlay(item)
	return ledger.Stored
}

// repeat is a copy, or a repost that FS-CD takes since a restore had removed the items.
func (m *model) repeat() {
	entry := m.again(m.posted[m.random.IntN(len(m.posted))], true)
	entry.Items = slices.Clone(entry.Items)
	for i, item := range entry.Items {
		if item.IsChange() && !m.anew[item.Identity()] {
			entry.Items[i] = slices.Clone(item)
			for n, cell := range item {
				if cell.Field != "AKTYP" {
					entry.Items[i][n].Value = m.held[item.Identity()].Get(cell.Field)
				}
			}
		}
	}
	m.write(entry)
	for i, item := range entry.Items {
		if entry.Results[i].Fate = ledger.Stored; !item.IsChange() && m.random.IntN(2) == 0 {
			entry.Results[i].Fate = ledger.Duplicate
		}
		// The adapter gives any other repeated change the newest fields, so that it makes no difference.
		if held := m.held[item.Identity()]; item.IsChange() && m.anew[item.Identity()] {
			if m.store(item); slices.ContainsFunc(item, func(cell fscd.Cell) bool { return cell.Field != "AKTYP" && cell.Value != held.Get(cell.Field) }) {
				m.listed[string(entry.Event.Key)]++
			}
		}
	}
	m.answer(entry, ledger.Posted)
}

// replay maps a posted event afresh.
func (m *model) replay() {
	if earlier := m.posted[m.random.IntN(len(m.posted))]; !earlier.Items[0].IsChange() {
		m.post(m.again(earlier, false))
	}
}

// restore takes an item from FS-CD, and a new event of its key creates it with another amount.
func (m *model) restore() {
	earlier := m.posted[m.random.IntN(len(m.posted))]
	if earlier.Items[0].IsChange() {
		return
	}
	item := earlier.Items[0].Overlay(row("AMOUNT_TOTAL", m.amount(earlier.Items[0].Get("CURR"))))
	entry := m.attempt(string(earlier.Event.Key), item)
	entry.Results[0].Reused = true
	m.write(entry)
	m.held[item.Identity()], m.anew[item.Identity()], entry.Results[0].Fate = item, true, ledger.Stored
	m.listed[string(earlier.Event.Key)]++
	m.answer(entry, ledger.Posted)
}

// race has two keys change an item at once, so that neither records the other's change.
func (m *model) race() {
	item := m.held[m.posted[m.random.IntN(len(m.posted))].Items[0].Identity()]
	var entries []*ledger.Entry
	for _, key := range []string{"P0", "P3"} {
		entry := m.attempt(key, row("AKTYP", "02", "GPART", item.Get("GPART"), "VTREF", item.Get("VTREF"), "POSNR", item.Get("POSNR"),
			"AMOUNT_TOTAL", m.amount(item.Get("CURR")), "CURR", item.Get("CURR")))
		m.write(entry)
		entries = append(entries, entry)
		m.listed[key]++
	}
	for _, entry := range entries {
		entry.Results[0].Fate = m.store(entry.Items[0])
		m.answer(entry, ledger.Posted)
	}
}

// otherEvent has the items of an earlier one under another id, and perhaps another key.
func (m *model) otherEvent() {
	if earlier := m.posted[m.random.IntN(len(m.posted))]; !earlier.Items[0].IsChange() {
		m.post(m.attempt(m.key(), earlier.Items...))
	}
}

func (m *model) refuse() {
	entry := m.attempt(m.key(), m.newItems("refused")...)
	m.write(entry)
	m.answer(entry, ledger.Refused)
}

func (b *books) totals(period postings.Period, by ...string) (document string, notes []string) {
	table := &postings.Table{By: by}
	notes, err := postings.Fill(b.t.Context(), b.reader, period, table)
	require.NoError(b.t, err)
	text, err := json.Marshal(table.Lines())
	require.NoError(b.t, err)
	return string(text), notes
}
