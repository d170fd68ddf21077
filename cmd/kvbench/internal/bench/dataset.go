package bench

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"slices"

	"github.com/cespare/xxhash/v2"
)

// A made-up value starts at one of this many places in the pool.
const valueOffsets = 64 << 10

// dataset knows what a store holds without asking it.
type dataset struct {
	*config
	keys keySet
	pool []byte   // of made-up values
	sums []uint64 // or else the hashes of an existing store's values
}

// newDataset makes up values for the user's keys, or for keys that it makes up too.
func newDataset(c *config, p *progress) (*dataset, error) {
	d := &dataset{config: c, keys: numbered{c.Keys, c.KeySize}}
	if c.KeyFile != "" {
		keys, err := readKeys("--keys", c.KeyFile, p)
		if err != nil {
			return nil, err
		}
		p.show("Sorting the keys", 0, 1)
		slices.SortFunc(keys, bytes.Compare)
		keys = slices.CompactFunc(keys, bytes.Equal)
		var total int64
		for _, key := range keys {
			total += int64(len(key))
		}
		c.Keys = int64(len(keys))
		c.KeySize = average(total, c.Keys)
		d.keys = listed{keys: keys, gaps: keys} // none has a zero byte
	}
	random := d.random(0)
	for int64(len(d.pool)) < valueOffsets+c.ValueSize {
		// Each piece comes twice, so that values compress as real ones do.
		for range 3 {
			d.pool = binary.LittleEndian.AppendUint64(d.pool, random.Uint64())
		}
		d.pool = append(d.pool, d.pool[len(d.pool)-24:]...)
	}
	return d, nil
}

func average(total, n int64) int64 { return (total + n/2) / max(1, n) }

func (d *dataset) random(stream uint64) *rand.Rand {
	return rand.New(rand.NewPCG(uint64(d.Seed), stream))
}

func (d *dataset) hash(n int64) uint64 {
	var b [16]byte
	binary.LittleEndian.PutUint64(b[:], uint64(d.Seed))
	binary.LittleEndian.PutUint64(b[8:], uint64(n))
	return xxhash.Sum64(b[:])
}

func (d *dataset) value(i int64) []byte {
	return d.pool[d.hash(i)%valueOffsets:][:d.ValueSize]
}

func (d *dataset) sum(i int64) uint64 {
	if d.sums != nil {
		return d.sums[i]
	}
	return xxhash.Sum64(d.value(i))
}

// answer pairs each lookup with its right answer, going by the user's key file.
func (d *dataset) answer(lookups [][]byte) []query {
	stored := d.keys.(listed).keys
	queries := make([]query, len(lookups))
	for n, key := range lookups {
		queries[n].key = key
		if i, found := slices.BinarySearchFunc(stored, key, bytes.Compare); found {
			queries[n].present, queries[n].sum = true, d.sum(int64(i))
		}
	}
	return queries
}
