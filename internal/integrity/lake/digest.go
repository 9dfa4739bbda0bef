package lake

import (
	"encoding/binary"
	"fmt"
	"strconv"

	"github.com/zeebo/xxh3"
)

// Digest tells the events of one id apart. It is the first half of the ledger's digest or,
// where the id only stands for the bytes, a hash of the event's place.
type Digest int64

const digestDigits = 16

// ParseDigest reads a digest of the ledger, or one that String wrote. Any other text gives zero.
func ParseDigest(text string) Digest {
	number, _ := strconv.ParseUint(text[:min(len(text), digestDigits)], 16, 64)
	return Digest(number)
}

func (d Digest) String() string {
	if d == 0 {
		return ""
	}
	return fmt.Sprintf("%0*x", digestDigits, uint64(d))
}

// DigestAt tells a record with no id from others with the same bytes. It is stored, so it must not change.
func DigestAt(p Position) Digest {
	var place [12]byte
	binary.BigEndian.PutUint32(place[:], uint32(p.Partition))
	binary.BigEndian.PutUint64(place[4:], uint64(p.Offset))
	return Digest(xxh3.Hash(place[:]))
}

// DigestOfRow does the same for an outbox row.
func DigestOfRow(id string) Digest { return Digest(xxh3.HashStringSeed(id, 1)) }

// Gist stands for what a JSON value says, however it is written. It finds an outbox row's
// record where the relay has written the value anew. It is zero for an event with no id.
type Gist int64
