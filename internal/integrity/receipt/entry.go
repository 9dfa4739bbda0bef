package receipt

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/fscd-adapter/fscd-adapter/fscd"
	"github.com/fscd-adapter/fscd-adapter/internal/integrity/lake"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/ledger"
)

// Of returns an entry of the ledger as the lake has it, or nil for an attempt that
// did not post its event: the entry that follows says what became of that.
func Of(entry *ledger.Entry) (*lake.Receipt, error) {
	if entry.IsAttempt() && entry.Outcome != ledger.Posted {
		return nil, nil
	}
	event := &entry.Event
	row := &lake.Receipt{
		Outcome: lake.Outcome{
			Sighting: sightingOf(entry),
			Position: lake.Position{Partition: event.Partition, Offset: event.Offset}, Result: string(entry.Outcome), Reason: entry.Reason,
			EventAt: lake.At(event.Time), Repeat: entry.RepeatsPosted(), Erased: !entry.Erased.IsZero(),
		},
		Late: event.Late, Mapping: entry.Mapping, Entry: entry.ID,
	}
	if entry.Outcome == ledger.Reported {
		row.Result = string(ledger.Posted) // as in the first release's receipts
	}
	for _, object := range entry.Objects {
		if name := object.Get("INSOBJECT"); !slices.Contains(row.Objects, name) {
			row.Object, row.Objects = cmp.Or(row.Object, name), append(row.Objects, name)
		}
	}
	for _, item := range entry.Items {
		if item.IsChange() && !slices.ContainsFunc(item, func(cell fscd.Cell) bool { return cell.Field == "AMOUNT_TOTAL" }) {
			continue
		}
		id := item.Identity()
		amount, err := lake.ParseAmount(cmp.Or(item.Get("AMOUNT_TOTAL"), "0"))
		if err != nil {
			return nil, fmt.Errorf("entry %s of the ledger: amount %w", entry.ID, err)
		}
		if item.IsChange() {
			row.Changes = append(row.Changes, lake.Change{GPART: id.GPART, VTREF: id.VTREF, POSNR: id.POSNR, Amount: amount})
		} else {
			row.Items = append(row.Items, lake.Item{GPART: id.GPART, VTREF: id.VTREF, POSNR: id.POSNR, CCODE: item.Get("CCODE"), Currency: item.Get("CURR"), Amount: amount})
		}
	}
	return row, nil
}

func sightingOf(entry *ledger.Entry) lake.Sighting {
	event := &entry.Event
	named := lake.Event{Topic: event.Topic, Key: Text(string(event.RecordKey())), ID: Text(event.Name())}
	if event.Content == "" {
		named.Digest = lake.ParseDigest(string(event.Digest))
	} else {
		named.Digest = lake.DigestAt(lake.Position{Partition: event.Partition, Offset: event.Offset})
	}
	return lake.Sighting{Event: named, HappenedAt: lake.At(cmp.Or(entry.Ended, entry.At))}
}
