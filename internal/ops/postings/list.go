package postings

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/fscd-adapter/fscd-adapter/fscd"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/ledger"
	"github.com/fscd-adapter/fscd-adapter/internal/output"
)

// Selection says which items to list. All that is not empty must match.
type Selection struct {
	Period Period
	// Key is a policy's or claim's.
	Key                   string
	Partner, POSNR, GSFNR string
}

// terms returns what must match, the most telling first.
func (s Selection) terms() (terms []ledger.Term) {
	for _, term := range []ledger.Term{{Field: ledger.Key, Value: s.Key}, {Field: "GSFNR", Value: s.GSFNR}, {Field: "GPART", Value: s.Partner}, {Field: "POSNR", Value: s.POSNR}} {
		if term.Value == "" {
			continue
		}
		// SAP shows a partner without its leading zeros.
		if field := fscd.ItemFields().Field(term.Field); field != nil {
			if normal, err := field.Normalize(term.Value, ""); err == nil {
				term.Value = normal
			}
		}
		terms = append(terms, term)
	}
	return terms
}

// Item is a row that FS-CD took: a new item, or a change of one.
type Item struct {
	Key     string `json:"key"`
	EventID string `json:"eventId"`
	// SentAt is when FS-CD first confirmed the row.
	SentAt time.Time `json:"sentAt"`
	// Mapping is the version of the mapping that made it.
	Mapping string `json:"mapping"`
	Row     Fields `json:"row"`
	Topic   string `json:"topic"`
	// Answer is "stored", or "duplicate" if FS-CD had the item already.
	Answer ledger.Fate `json:"answer"`
	// Erased says that the row has only its accounting fields left.
	Erased bool `json:"erased,omitempty"`
}

// Fields is a row that JSON shows as an object, in its order.
type Fields fscd.Row

// Get returns the value of a field, or "".
func (f Fields) Get(field string) string { return fscd.Row(f).Get(field) }

// MarshalJSON implements json.Marshaler.
func (f Fields) MarshalJSON() ([]byte, error) {
	var object bytes.Buffer
	encoder := jsontext.NewEncoder(&object, jsontext.AllowInvalidUTF8(true))
	err := ledger.WriteRow(encoder, fscd.Row(f))
	return bytes.TrimSpace(object.Bytes()), err
}

// sortedAtOnce bounds the items that List has in memory.
const sortedAtOnce = 20_000

// List calls visit with the items, sorted by time, and several times if they are many. It returns what the reader must be told.
func List(ctx context.Context, reader ledger.Reader, selection Selection, visit func([]Item) error) (notes []string, err error) {
	terms, query := selection.terms(), ledger.Query{From: selection.Period.From, To: selection.Period.To}
	if len(terms) > 0 {
		query.Term = terms[0]
	}
	var items []Item
	flush := func() error {
		slices.SortStableFunc(items, func(a, b Item) int {
			return cmp.Or(a.SentAt.Compare(b.SentAt), cmp.Compare(a.Key, b.Key), cmp.Compare(a.Row.Get("POSNR"), b.Row.Get("POSNR")))
		})
		defer func() { items = nil }()
		return visit(items)
	}
	var doubts doubts
	count := Count
	if query.Term.Field == "GSFNR" {
		count = countWithChanges
	}
	err = count(ctx, reader, query, func(b *Booking) error {
		event := &b.Attempt.Event
		if slices.ContainsFunc(terms, func(term ledger.Term) bool {
			return term.Value != b.After.Get(term.Field) && (term.Field != ledger.Key || term.Value != string(event.Key))
		}) {
			return nil
		}
		if b.Unsure() {
			doubts.note(b)
			return nil
		}
		items = append(items, Item{
			Key: string(event.Key), EventID: event.ID, SentAt: b.Attempt.Time().In(selection.Period.zone()), Mapping: b.Attempt.Mapping,
			Row: Fields(b.Row), Topic: event.Topic, Answer: b.Result.Fate, Erased: !b.Attempt.Erased.IsZero(),
		})
		if len(items) < sortedAtOnce {
			return nil
		}
		return flush()
	})
	if err == nil {
		err = flush()
	}
	return doubts.notes(), err
}

// countWithChanges is Count for a term that only an item's creation need have. It keeps those items' history in memory.
func countWithChanges(ctx context.Context, reader ledger.Reader, query ledger.Query, visit func(*Booking) error) error {
	items := map[fscd.Identity]bool{}
	err := reader.Attempts(ctx, ledger.Query{Term: query.Term, Fields: []string{query.Term.Field}}, func(attempt ledger.Attempt) error {
		for i, row := range attempt.Items {
			if attempt.TermOf(i, query.Term.Field) == query.Term {
				items[row.Identity()] = true
			}
		}
		return nil
	})
	if err != nil || len(items) == 0 {
		return err
	}
	writes, err := reader.WritesOf(ctx, slices.Collect(maps.Keys(items)), nil)
	for _, history := range writes {
		for _, effect := range ledger.Effects(history) {
			if err == nil && query.Covers(effect.Attempt.Time()) {
				err = visit((*Booking)(effect))
			}
		}
	}
	return err
}

// NewItemWriter writes items as they come. JSON has whole rows, CSV the accounting fields, and a table those that fit.
func NewItemWriter(out io.Writer, format output.Format) *output.ListWriter[Item] {
	fields := []string{"AKTYP", "GPART", "VTREF", "POSNR", "GSFNR", "HVORG", "TVORG", "AMOUNT_TOTAL", "CURR"}
	if format == output.AsCSV {
		for _, field := range fscd.ItemFields().All() {
			if fscd.IsAccounting(field.Name) && !slices.Contains(fields, field.Name) {
				fields = append(fields, field.Name)
			}
		}
	}
	return output.NewListWriter(out, format, slices.Concat([]string{"sent", "key", "event"}, fields, []string{"answer", "mapping"}), func(item Item) []string {
		cells := []string{item.SentAt.Format(time.RFC3339), item.Key, item.EventID}
		for _, field := range fields {
			cells = append(cells, item.Row.Get(field))
		}
		return append(cells, string(item.Answer), item.Mapping)
	})
}
