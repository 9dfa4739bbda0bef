package postings

import (
	"hash/maphash"
	"math/bits"

	"github.com/fscd-adapter/fscd-adapter/fscd"
)

// seen is a Bloom filter of identities. A month has too many for a map, and a false alarm only costs a look-up.
// An identity has one bit in each word of one block, so that it misses the CPU's cache only once.
type seen [][8]uint64

var seenSeed = maphash.MakeSeed()

// newSeen takes from 1 to 48 MiB.
func newSeen(records int64) seen { return make(seen, min(max(records/4, 1<<14), 48<<14)) }

// add reports whether the identity may have been added before.
func (s seen) add(item fscd.Identity) bool {
	hash, known := maphash.Comparable(seenSeed, item), true
	block, _ := bits.Mul64(hash, uint64(len(s))) // by the high bits, which leaves the low ones for the words
	for i, word := range s[block] {
		bit := uint64(1) << (hash >> (6 * i) % 64)
		known, s[block][i] = known && word&bit != 0, word|bit
	}
	return known
}
