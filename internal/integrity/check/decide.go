package check

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/fscd-adapter/fscd-adapter/internal/integrity/lake"
	"github.com/fscd-adapter/fscd-adapter/internal/integrity/summary"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/journal"
	"github.com/fscd-adapter/fscd-adapter/internal/output"
)

// Decisions are files of their own, because only the running service may write the checkpoint.
const (
	dismissedPrefix = "_dismissed/"
	resentPrefix    = "_resent/"
	decisionFormat  = 2
	// maxNote keeps a long reason from filling the list of closed events. The file has all of it.
	maxNote = 300
)

// storedDecision is kept for the audit, and retention does not remove it.
type storedDecision struct {
	Format int           `json:"format"`
	Gaps   []summary.Gap `json:"gaps"`
	// Gap is the only one in format 1.
	Gap        *summary.Gap `json:"gap,omitempty"`
	Who        string       `json:"who"`
	ApprovedBy string       `json:"approvedBy,omitempty"`
	Why        string       `json:"why"`
	At         time.Time    `json:"at"`
}

// Named returns the gaps with these event ids, or an error unless each id names exactly one.
func (r *Result) Named(ids []string) ([]summary.Gap, error) {
	byID := map[string][]*Open{}
	for _, gap := range r.Gaps() {
		for _, name := range []string{gap.ID, gap.Key + "/" + gap.ID, gap.Topic + "/" + gap.Key + "/" + gap.ID} {
			byID[name] = append(byID[name], gap)
			if gap.Digest != 0 {
				byID[name+"@"+gap.Digest.String()] = append(byID[name+"@"+gap.Digest.String()], gap)
			}
		}
	}
	var named []*Open
	for _, id := range ids {
		switch found := byID[id]; {
		case len(found) == 0:
			return nil, fmt.Errorf("no gap has the event id %q; `integrity check` lists them", id)
		case len(found) > 1 && found[0].SharesID(&found[1].Event):
			other := r.describeAll(found[1:2])[0]
			return nil, fmt.Errorf("%d gaps have the event id %q, with different values or records; add the digest that `integrity check --output json` shows, as in %s@%s (%s)",
				len(found), id, id, other.Digest, cmp.Or(other.Record, other.Detail))
		case len(found) > 1:
			return nil, fmt.Errorf("%d gaps have the event id %q; put the key, or the topic and the key, before it, as in %s/%s/%s",
				len(found), id, found[0].Topic, found[0].Key, found[0].ID)
		default:
			named = append(named, found[0])
		}
	}
	slices.SortFunc(named, byAge)
	return r.describeAll(slices.Compact(named)), nil
}

// Skipped returns the gaps that the adapter has passed over.
func (r *Result) Skipped() []summary.Gap {
	return r.describeAll(slices.DeleteFunc(r.Gaps(), func(gap *Open) bool { return r.cause(gap) != summary.Skipped }))
}

// Decision is what a person says of gaps: journal.Dismiss closes those that were settled by other
// means, and journal.Resend has the service send events that it does not, or no longer, send by itself.
type Decision struct {
	Verb journal.Verb  `json:"verb"`
	Gaps []summary.Gap `json:"gaps"`
}

// Check refuses a resend of an event that is on its way.
func (d Decision) Check() error {
	for _, gap := range d.Gaps {
		if advice := gap.Cause.Advice(); d.Verb == journal.Resend && gap.Cause != summary.Skipped && gap.Cause != summary.Lost {
			return fmt.Errorf("%s is neither passed over nor lost, so nothing was sent. %s: %s", gap.EventID, advice.Title, advice.Next)
		}
	}
	return nil
}

// Terms implements approval.Document. They have all by which the gaps are found again.
func (d Decision) Terms() []string {
	terms := []string{
		fmt.Sprintf("%s %s of the integrity check", d.Verb, output.Count(len(d.Gaps), "gap")),
		"Their money is unknown, since the lake has no payloads. `integrity check` shows why each is a gap.",
	}
	for _, gap := range d.Gaps {
		name := strings.TrimSuffix(gap.EventID+"@"+gap.Digest, "@")
		terms = append(terms, fmt.Sprintf("%q, key %q, topic %q, since %s", name, gap.Key, gap.Topic, gap.Since.UTC().Format(time.RFC3339)))
	}
	return terms
}

// Store leaves the decision for the next check. Under the same order, it takes effect only once.
func (d Decision) Store(ctx context.Context, l *lake.Lake, order journal.Order) error {
	prefix := dismissedPrefix
	if d.Verb == journal.Resend {
		prefix = resentPrefix
	}
	data, err := json.Marshal(storedDecision{Format: decisionFormat, Gaps: d.Gaps, Who: order.Who, ApprovedBy: order.ApprovedBy, Why: order.Why, At: order.At})
	if err != nil {
		return err
	}
	return l.Store.Put(ctx, fmt.Sprintf("%s%d-%s.json", prefix, lake.At(order.At), order.Ticket), data)
}

// newDecisions returns the files that the checkpoint has not taken in.
func (r *Result) newDecisions(ctx context.Context) (keys []string, _ error) {
	for _, prefix := range []string{dismissedPrefix, resentPrefix} {
		files, err := r.lake.Store.List(ctx, prefix)
		if err != nil {
			return nil, err
		}
		for _, file := range files {
			if _, applied := slices.BinarySearch(r.position.Applied, file.Key); !applied && strings.HasSuffix(file.Key, ".json") {
				keys = append(keys, file.Key)
			}
		}
	}
	return keys, nil
}

func (r *Result) applyDecisions(ctx context.Context, keys []string) error {
	for _, key := range keys {
		made, err := r.readDecision(ctx, key)
		if err != nil {
			return fmt.Errorf("lake file %s: %w", key, err)
		}
		if made.ApprovedBy != "" {
			made.Who += ", approved by " + made.ApprovedBy
		}
		for _, gap := range made.Gaps {
			event := r.Find(lake.Event{Topic: gap.Topic, Key: gap.Key, ID: gap.EventID, Digest: lake.ParseDigest(gap.Digest)})
			switch {
			case event == nil || event.Since > lake.At(gap.Since): // It has closed meanwhile, or is a later gap of the same event.
			case strings.HasPrefix(key, dismissedPrefix):
				event.close(summary.Dismissed, lake.At(made.At), output.Shorten(made.Who+": "+made.Why, maxNote))
			default:
				event.Granted, event.Note = event.Recoveries+int32(max(r.lake.Config.Recoveries, 1)), ""
			}
		}
	}
	r.position.Applied = append(r.position.Applied, keys...)
	slices.Sort(r.position.Applied)
	return nil
}

func (r *Result) readDecision(ctx context.Context, key string) (made storedDecision, _ error) {
	data, err := r.lake.Store.Get(ctx, key)
	if err == nil {
		err = json.Unmarshal(data, &made)
	}
	if made.Format > decisionFormat {
		err = fmt.Errorf("format version %d is not known to this release, which reads version %d", made.Format, decisionFormat)
	}
	if made.Gap != nil {
		made.Gaps = []summary.Gap{*made.Gap}
	}
	return made, err
}
