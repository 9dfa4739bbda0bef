package receipt

import (
	"slices"

	"github.com/fscd-adapter/fscd-adapter/fscd"
	"github.com/fscd-adapter/fscd-adapter/internal/integrity/lake"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/ledger"
)

// Postings returns the items and changes that an entry knows to be in FS-CD, with only their accounting fields.
// An attempt that failed may have some. A repeat of a posted event has only the changes that made a
// difference, as one does to an item that another event has created anew. The earlier entry told of the rest.
func Postings(entry *ledger.Entry) []lake.Posting {
	var postings []lake.Posting
	for i, item := range entry.Items {
		if !entry.Fate(i).InFSCD() || entry.RepeatsPosted() && !alters(item, entry.Results[i].Before) {
			continue
		}
		posting := lake.Posting{Sighting: sightingOf(entry), Entry: entry.ID, Place: int32(i), Mapping: entry.Mapping, Stored: entry.Fate(i) == ledger.Stored}
		posting.SetRow(item)
		postings = append(postings, posting)
	}
	return postings
}

// alters reports whether a row is a change that gives an accounting field another value.
func alters(row, before fscd.Row) bool {
	return row.IsChange() && slices.ContainsFunc(row.Accounting(), func(cell fscd.Cell) bool {
		return cell.Field != "AKTYP" && cell.Value != before.Get(cell.Field)
	})
}
