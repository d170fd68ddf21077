package filter

import (
	"encoding/binary"
	"math/bits"

	"github.com/siftkv/siftkv/internal/cpu"
)

// overflowEntryBytes is about what a map spends on one entry.
const overflowEntryBytes = 48

// overflowKey is a fingerprint and the lower of its two buckets.
type overflowKey struct{ bucket, fingerprint uint64 }

// cuckooLayer is one table of fingerprints. Slots are packed with no gaps, and
// are addressed by their offset in bits. A fingerprint of zero marks an empty slot.
type cuckooLayer struct {
	cuckooShape
	slots []byte
	items int
	// overflow counts the copies that found no slot: a few in a tiny table, and
	// those of an item that is added more often than two buckets can hold.
	overflow map[overflowKey]int

	// The rest follows from the shape.
	bucketCount uint64
	oddBits     uint64 // a mask of the bucket number's low bits: one for each doubling, and one more
	lowest      uint64 // the smallest left-aligned fingerprint that is not zero in the first layer
	// A bucket is searched one group of slots at a time. A group fits in a 64-bit load.
	bucketBits, groupBits uint64
	ones, tops            uint64 // the lowest and the highest bit of each slot in a group
}

func newCuckooLayer(s cuckooShape, slots []byte) cuckooLayer {
	l := cuckooLayer{
		cuckooShape: s, slots: slots, bucketCount: s.buckets(), oddBits: 2<<s.doublings - 1,
		lowest: 1 << (64 - s.firstBits), bucketBits: uint64(s.bucketSize * s.bits),
	}
	for n := 1; n <= s.bucketSize; n++ {
		width := n * s.bits
		if worstShift := 8 - min(8, width&-width); s.bucketSize%n == 0 && width+worstShift <= 64 {
			l.groupBits = uint64(width)
		}
	}
	for at := uint64(0); at < l.groupBits; at += uint64(s.bits) {
		l.ones |= 1 << at
	}
	l.tops = l.ones << (s.bits - 1)
	return l
}

// locate returns a hash's fingerprint and one of its buckets. Here and below,
// "& 63" lets the compiler omit its range check on a shift count.
func (l *cuckooLayer) locate(hash uint64) (fingerprint, bucket uint64) {
	return (l.lowest + reduce64(hash*golden, -l.lowest)) >> (-l.bits & 63), reduce64(hash, l.bucketCount)
}

// altBucket returns a fingerprint's alternate bucket. In the first layer, the two
// bucket numbers sum to an odd number that depends on the fingerprint, so they
// always differ. Unlike the usual XOR, this works when the bucket count is not a
// power of two. The low bits that each doubling adds do use XOR.
func (l *cuckooLayer) altBucket(bucket, fingerprint uint64) uint64 {
	pick, _ := bits.Mul64(rehash(fingerprint>>((l.bits-l.firstBits)&63)), l.bucketCount)
	bucket = (pick | l.oddBits) - bucket
	return (bucket + l.bucketCount&-(bucket>>63)) ^ pick&(l.oddBits>>1)
}

func (l *cuckooLayer) load(at uint64) uint64 {
	return binary.LittleEndian.Uint64(l.slots[at/8:at/8+8:at/8+8]) >> (at % 8)
}

func (l *cuckooLayer) get(at uint64) uint64 { return l.load(at) & (1<<(l.bits&63) - 1) }

// flip XORs a fingerprint into a slot. That fills an empty slot, and empties a
// slot that holds the same fingerprint.
func (l *cuckooLayer) flip(at, fingerprint uint64) {
	word := l.slots[at/8 : at/8+8 : at/8+8]
	binary.LittleEndian.PutUint64(word, binary.LittleEndian.Uint64(word)^fingerprint<<(at%8))
}

// matches returns the top bit of each slot in a group that holds the
// fingerprint. Adding all ones to a slot's other bits carries unless they are zero.
func (l *cuckooLayer) matches(group, fingerprint uint64) uint64 {
	differ := l.load(group) ^ fingerprint*l.ones
	rest := l.tops - l.ones
	return l.tops &^ (differ&rest + rest | differ)
}

// find returns a bucket's first slot that holds the fingerprint.
func (l *cuckooLayer) find(bucket, fingerprint uint64) (at uint64, ok bool) {
	for group := bucket * l.bucketBits; group < (bucket+1)*l.bucketBits; group += l.groupBits {
		if m := l.matches(group, fingerprint); m != 0 {
			return group + uint64(bits.TrailingZeros64(m)+1-l.bits), true
		}
	}
	return 0, false
}

// mayContain does not branch on what it loads, so that its cache misses overlap
// with each other and with those of the caller's next lookup.
func (l *cuckooLayer) mayContain(hash uint64) bool {
	if l.groupBits != l.bucketBits || len(l.overflow) > 0 {
		return l.count(hash) > 0
	}
	fingerprint, a := l.locate(hash)
	b := l.altBucket(a, fingerprint)
	return l.matches(a*l.bucketBits, fingerprint)|l.matches(b*l.bucketBits, fingerprint) != 0
}

func (l *cuckooLayer) count(hash uint64) (copies int) {
	fingerprint, a := l.locate(hash)
	b := l.altBucket(a, fingerprint)
	for group := uint64(0); group < l.bucketBits; group += l.groupBits {
		copies += bits.OnesCount64(l.matches(a*l.bucketBits+group, fingerprint)) +
			bits.OnesCount64(l.matches(b*l.bucketBits+group, fingerprint))
	}
	if len(l.overflow) > 0 {
		copies += l.overflow[overflowKey{min(a, b), fingerprint}]
	}
	return copies
}

func (l *cuckooLayer) prefetch(hash uint64) {
	fingerprint, a := l.locate(hash)
	b := l.altBucket(a, fingerprint)
	cpu.Prefetch(l.slots[a*l.bucketBits/8:][:1])
	cpu.Prefetch(l.slots[b*l.bucketBits/8:][:1])
}

func (l *cuckooLayer) add(hash uint64, maxKicks int, beforeGrow GrowthHook) error {
	fingerprint, a := l.locate(hash)
	b := l.altBucket(a, fingerprint)
	key := overflowKey{min(a, b), fingerprint}
	switch {
	case l.putInEmptier(a, b, fingerprint):
	case l.overflow[key] > 0:
		l.overflow[key]++
	case l.kick(a, fingerprint, hash, maxKicks):
	default:
		if err := beforeGrow.call(overflowEntryBytes); err != nil {
			return err
		}
		if l.overflow == nil {
			l.overflow = map[overflowKey]int{}
		}
		l.overflow[key] = 1
	}
	l.items++
	return nil
}

// putInEmptier balances the buckets, which delays the need for evictions. It writes
// to both, leaving one unchanged, so that no branch or address waits for memory.
func (l *cuckooLayer) putInEmptier(a, b, fingerprint uint64) bool {
	a, b = a*l.bucketBits, b*l.bucketBits
	for end := a + l.bucketBits; a < end; a, b = a+l.groupBits, b+l.groupBits {
		freeA := l.matches(a, 0)
		freeB := l.matches(b, 0)
		if freeA|freeB == 0 {
			continue
		}
		useB := uint64((bits.OnesCount64(freeA) - bits.OnesCount64(freeB)) >> 63)
		free := freeA&^useB | freeB&useB
		placed := (free & -free) >> ((l.bits - 1) & 63) * fingerprint
		l.flip(a, placed&^useB)
		l.flip(b, placed&useB)
		return true
	}
	return false
}

// kick makes room in a full bucket by evicting fingerprints to their alternate
// buckets. If that fails, it moves them all back. The victims depend only on the
// seed, so adds are repeatable and the moves can be undone without a log.
func (l *cuckooLayer) kick(bucket, fingerprint, seed uint64, maxKicks int) bool {
	swap := func(step int) {
		at := bucket*l.bucketBits + uint64(reduce(rehash(seed+uint64(step)+1), l.bucketSize)*l.bits)
		victim := l.get(at)
		l.flip(at, victim^fingerprint)
		fingerprint = victim
	}
	for step := range maxKicks {
		if l.moveOneOut(bucket, fingerprint) {
			return true
		}
		swap(step)
		bucket = l.altBucket(bucket, fingerprint)
		if at, ok := l.find(bucket, 0); ok {
			l.flip(at, fingerprint)
			return true
		}
	}
	for step := maxKicks - 1; step >= 0; step-- {
		bucket = l.altBucket(bucket, fingerprint)
		swap(step)
	}
	return false
}

// moveOneOut gives the fingerprint one of a full bucket's first slots, if that
// slot's occupant has room in its alternate bucket. Trying several slots keeps
// eviction chains short.
func (l *cuckooLayer) moveOneOut(bucket, fingerprint uint64) bool {
	for i := range min(l.bucketSize, 4) {
		from := bucket*l.bucketBits + uint64(i*l.bits)
		holder := l.get(from)
		if to, ok := l.find(l.altBucket(bucket, holder), 0); ok {
			l.flip(to, holder)
			l.flip(from, holder^fingerprint)
			return true
		}
	}
	return false
}

func (l *cuckooLayer) delete(hash uint64) bool {
	fingerprint, a := l.locate(hash)
	b := l.altBucket(a, fingerprint)
	if key := (overflowKey{min(a, b), fingerprint}); l.overflow[key] > 0 {
		l.overflow[key]--
		if l.overflow[key] == 0 {
			delete(l.overflow, key)
		}
	} else if at, ok := l.find(a, fingerprint); ok {
		l.flip(at, fingerprint)
	} else if at, ok := l.find(b, fingerprint); ok {
		l.flip(at, fingerprint)
	} else {
		return false
	}
	l.items--
	return true
}
