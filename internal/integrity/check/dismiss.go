package check

import (
	"context"
	"encoding/json"
	"fmt"
	"path"
	"time"

	"github.com/fscd-adapter/fscd-adapter/internal/integrity/lake"
	"github.com/fscd-adapter/fscd-adapter/internal/integrity/summary"
)

// Dismissals are files of their own, because only the running service may write the checkpoint.
const dismissedPrefix = "_dismissed/"

// dismissal is kept for the audit. Retention does not remove it.
type dismissal struct {
	Format int         `json:"format"`
	Gap    summary.Gap `json:"gap"`
	Who    string      `json:"who"`
	Why    string      `json:"why"`
	At     time.Time   `json:"at"`
}

// dismissalName names this gap, and not a later one of the same event.
func dismissalName(open *Open) string {
	return fmt.Sprintf("%x-%d.json", open.Fingerprint().Bytes(), open.Since)
}

// Dismiss closes the gaps with these event ids, which a person has settled by other means.
// It closes none unless each id names exactly one gap.
func (r *Result) Dismiss(ctx context.Context, ids []string, who, why string) error {
	byID := map[string][]*Open{}
	for _, gap := range r.Gaps() {
		byID[gap.ID] = append(byID[gap.ID], gap)
		byID[gap.Key+"/"+gap.ID] = append(byID[gap.Key+"/"+gap.ID], gap)
	}
	for _, id := range ids {
		if len(byID[id]) == 0 {
			return fmt.Errorf("no gap has the event id %q; `integrity check` lists them", id)
		} else if len(byID[id]) > 1 {
			return fmt.Errorf("%d gaps have the event id %q; put the key before it, as in %s/%s", len(byID[id]), id, byID[id][0].Key, id)
		}
	}
	for _, id := range ids {
		gap := byID[id][0]
		data, err := json.Marshal(dismissal{Format: lake.FormatVersion, Gap: r.describe(gap), Who: who, Why: why, At: time.Now().UTC()})
		if err != nil {
			return err
		}
		if err := r.lake.Store.Put(ctx, dismissedPrefix+dismissalName(gap), data); err != nil {
			return err
		}
		r.Close(gap)
	}
	return nil
}

func (r *Result) dropDismissed(ctx context.Context) error {
	if len(r.open) == 0 {
		return nil
	}
	files, err := r.lake.Store.List(ctx, dismissedPrefix)
	if len(files) == 0 {
		return err
	}
	dismissed := make(map[string]bool, len(files))
	for _, file := range files {
		dismissed[path.Base(file.Key)] = true
	}
	for _, open := range r.open {
		if open.Stage != "" && dismissed[dismissalName(open)] {
			r.Close(open)
		}
	}
	return nil
}
