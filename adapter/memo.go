package adapter

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/fscd-adapter/fscd-adapter/adapter/failure"
	"github.com/fscd-adapter/fscd-adapter/fscd"
	"github.com/fscd-adapter/fscd-adapter/internal/kafka/ledger"
)

const memoVersion = 1

// memo is stored with a parked event whose items or payments may be in FS-CD. It stands in
// for the ledger where a dead letter is older than that.
type memo struct {
	Version int `json:"version"`
	// Items counts the items, and Digest stands for their identities. First is for people.
	Items  int    `json:"items,omitempty"`
	Digest string `json:"digest,omitempty"`
	First  string `json:"first,omitempty"`
	// Payments are the ids that ledger.Entry.Payments gives.
	Payments []string `json:"payments,omitempty"`
}

// memoOf is empty if the attempt can have left no money in FS-CD.
func memoOf(entry *ledger.Entry) string {
	noted := memo{Version: memoVersion}
	if entry.MayHaveItems() {
		sorted := identities(entry.Items)
		noted.Items, noted.Digest, noted.First = len(sorted), digest(sorted), sorted[0]
	}
	if _, noted.Payments = entry.Payments(); noted.Items+len(noted.Payments) == 0 {
		return ""
	}
	text, _ := json.Marshal(noted) // only strings and numbers
	return string(text)
}

// keepNotedIdentities is keepIdentities and keepPayments for an earlier attempt that only a memo tells of.
func keepNotedIdentities(entry *ledger.Entry, text string) error {
	if text == "" {
		return nil
	}
	var noted memo
	switch err := json.Unmarshal([]byte(text), &noted); {
	case err != nil || noted.Version != memoVersion:
		return failure.New(failure.Permanent, failure.Unreadable, fmt.Errorf(
			"the note of an earlier attempt is not of version %d, so what that attempt sent is unknown: replay the event with the release that parked it",
			memoVersion))
	case entry.KeepPayments(noted.Payments) >= 0:
		return paymentChanged("money in a step")
	case noted.Digest == "":
		return nil
	case noted.Digest != digest(identities(entry.Items)):
		return identityChanged(fmt.Sprintf("the event's items (%d, the first with %s)", noted.Items, noted.First), entry.Items)
	}
	for i := range entry.Results {
		entry.Results[i].Earlier = true
	}
	return nil
}

// identities are sorted, since a source may list an event's postings in any order.
// Their form is part of the stored digest, and must not change.
func identities(items []fscd.Row) []string {
	texts := make([]string, len(items))
	for i, item := range items {
		identity := item.Identity()
		texts[i] = `GPART "` + identity.GPART + `", VTREF "` + identity.VTREF + `", POSNR "` + identity.POSNR + `"`
	}
	slices.Sort(texts)
	return texts
}

func digest(identities []string) string {
	sum := sha256.Sum256([]byte(strings.Join(identities, "\n")))
	return hex.EncodeToString(sum[:16])
}
