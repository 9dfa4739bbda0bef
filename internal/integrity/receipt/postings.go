package receipt

import (
	"github.com/fscd-adapter/fscd-adapter/internal/integrity/lake"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/ledger"
)

// Postings returns the items and changes that an entry knows to be in FS-CD, with only their accounting fields.
// An attempt that failed may have some. A repeat of a posted event has none, since the earlier entry told of them.
func Postings(entry *ledger.Entry) []lake.Posting {
	if entry.RepeatsPosted() {
		return nil
	}
	var postings []lake.Posting
	for i, item := range entry.Items {
		if !entry.Fate(i).InFSCD() {
			continue
		}
		posting := lake.Posting{Sighting: sightingOf(entry), Entry: entry.ID, Place: int32(i), Mapping: entry.Mapping, Stored: entry.Fate(i) == ledger.Stored}
		posting.SetRow(item)
		postings = append(postings, posting)
	}
	return postings
}
