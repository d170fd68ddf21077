package bench

import (
	"encoding/binary"
	"math/rand/v2"

	"github.com/cespare/xxhash/v2"
)

const (
	// A value starts at one of this many places in the pool: few enough to stay
	// in the processor's cache, so that checking an answer costs next to nothing.
	valueOffsets = 64 << 10
	zipfExponent = 1.01 // rand.Zipf needs more than 1
)

// dataset computes keys and values from their numbers, so that its memory does
// not grow with the store. Stored keys are the even numbers from 0, zero-padded.
// The odd numbers between them are the absent keys.
type dataset struct {
	*config
	pool []byte
}

func newDataset(c *config) *dataset {
	d := &dataset{config: c}
	random := d.random(0)
	for int64(len(d.pool)) < valueOffsets+c.ValueSize {
		// Each piece comes twice, so that values compress as real ones do.
		for range 3 {
			d.pool = binary.LittleEndian.AppendUint64(d.pool, random.Uint64())
		}
		d.pool = append(d.pool, d.pool[len(d.pool)-24:]...)
	}
	return d
}

func (d *dataset) random(stream uint64) *rand.Rand {
	return rand.New(rand.NewPCG(uint64(d.Seed), stream))
}

func (d *dataset) hash(n int64) uint64 {
	var b [16]byte
	binary.LittleEndian.PutUint64(b[:], uint64(d.Seed))
	binary.LittleEndian.PutUint64(b[8:], uint64(n))
	return xxhash.Sum64(b[:])
}

// fillKey writes key number n over all of key.
func fillKey(key []byte, n int64) {
	for i := len(key) - 1; i >= 0; i-- {
		key[i], n = '0'+byte(n%10), n/10
	}
}

func (d *dataset) value(n int64) []byte {
	return d.pool[d.hash(n)%valueOffsets:][:d.ValueSize]
}

// chooser returns a source of key numbers: the same ones on every call.
func (d *dataset) chooser(absent bool) func() int64 {
	var odd int64
	if absent {
		odd = 1
	}
	choices, random := d.Keys-odd, d.random(uint64(1+odd))
	if d.Distribution == "uniform" {
		return func() int64 { return 2*random.Int64N(choices) + odd }
	}
	zipf := rand.NewZipf(random, zipfExponent, 1, uint64(choices-1))
	return func() int64 {
		// Scattered, or the popular keys would share a few blocks.
		return 2*int64(d.hash(^int64(zipf.Uint64()))%uint64(choices)) + odd
	}
}

// query is one lookup and its right answer.
type query struct {
	key, value []byte
	present    bool
}

// fill makes q the lookup of key number n.
func (d *dataset) fill(q *query, n int64) {
	fillKey(q.key, n)
	if q.value, q.present = nil, n%2 == 0; q.present {
		q.value = d.value(n)
	}
}
