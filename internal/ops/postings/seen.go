package postings

import (
	"hash/maphash"

	"github.com/fscd-adapter/fscd-adapter/fscd"
)

// seen is a Bloom filter of identities. A month has too many for a map, and a false alarm only costs a look-up.
type seen []uint64

var seenSeed = maphash.MakeSeed()

// newSeen takes from 1 to 48 MiB.
func newSeen(records int64) seen { return make(seen, min(max(2*records, 1<<17), 6<<20)) }

// add reports whether the identity may have been added before.
func (s seen) add(item fscd.Identity) bool {
	const bitsEach = 6
	hash, known := maphash.Comparable(seenSeed, item), true
	for at, step, n := hash>>32, hash&0xffffffff|1, 0; n < bitsEach; at, n = at+step, n+1 {
		word, bit := &s[at/64%uint64(len(s))], uint64(1)<<(at%64)
		known, *word = known && *word&bit != 0, *word|bit
	}
	return known
}
