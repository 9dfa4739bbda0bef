package groupstate

import (
	"strconv"
	"time"

	"github.com/fscd-adapter/fscd-adapter/internal/kafka/journal"
)

// UnrecordedPrefix is followed by "<topic>/<time>".
const UnrecordedPrefix = "unrecorded/"

// Unrecorded says that the adapter took partitions over from a program that writes no ledger: an earlier
// release, another adapter, or a tool that set the offsets. The ledger lacks what that one posted.
type Unrecorded struct {
	Topic      string    `json:"topic"`
	Partitions []int32   `json:"partitions"`
	Until      time.Time `json:"until"`
	// Ends has, for each of Partitions, the place up to which that program may have posted.
	Ends []journal.Mark `json:"ends,omitempty"`
}

// Key is the document's key in the group's state.
func (u Unrecorded) Key() string {
	return UnrecordedPrefix + u.Topic + "/" + strconv.FormatInt(u.Until.UnixMicro(), 10)
}
