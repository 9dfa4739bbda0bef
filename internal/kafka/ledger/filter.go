package ledger

import "math/bits"

// filterPlanes is how many planes a filter is stored with.
const filterPlanes = 13

// filter tells that a volume does not have an event. It is a Bloom filter with a bit array, or plane, for each of
// its hash functions. Each plane halves the false alarms, so an instance loads as many as it has room for.
type filter [][]byte

// planeBytes leaves half of a plane's bits unset, which takes 1/ln 2 bits for each event.
func planeBytes(events int) int { return events*1000/5545 + 1 }

func newFilter(events int) filter {
	f := make(filter, filterPlanes)
	for i := range f {
		f[i] = make([]byte, planeBytes(events))
	}
	return f
}

// bit is stored, so it must not change. It mixes as SplitMix64 does.
func (f filter) bit(plane int, partition int32, h hash) (at uint64, mask byte) {
	x := (uint64(plane)<<40 | uint64(partition)<<32 | uint64(h)) * 0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	at, _ = bits.Mul64(x, uint64(8*len(f[plane])))
	return at / 8, 1 << (at % 8)
}

func (f filter) add(partition int32, h hash) {
	for plane := range f {
		at, mask := f.bit(plane, partition, h)
		f[plane][at] |= mask
	}
}

func (f filter) mayHave(partition int32, h hash) bool {
	for plane := range f {
		if at, mask := f.bit(plane, partition, h); f[plane][at]&mask == 0 {
			return false
		}
	}
	return true
}
