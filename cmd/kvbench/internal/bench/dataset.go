package bench

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/siftkv/siftkv/kv"
)

// A generated value is a slice of the pool that starts at one of this many offsets.
const valueOffsets = 64 << 10

// dataset describes the contents of a store, so that its answers can be checked.
type dataset struct {
	*config
	keys    keySet
	pool    []byte         // the bytes of generated values
	answers []expectation  // with --db, those of the sampled keys
	store   *existingStore // with --db, the store that keys is a sample of
}

// newDataset generates values, and also the keys unless --keys gives them.
func newDataset(c *config, p *progress) (*dataset, error) {
	d := &dataset{config: c, keys: generatedKeys{c.Keys, c.KeySize}}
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
		d.keys = listedKeys{keys: keys, gaps: keys} // a key file has no zero bytes, so every key leaves a gap
	}
	random := d.random(0)
	for int64(len(d.pool)) < valueOffsets+c.ValueSize {
		// Every 24 random bytes are repeated, so that values compress about 2:1.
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

func (d *dataset) answer(i int64) expectation {
	if d.answers != nil {
		return d.answers[i]
	}
	return expectation{sum: xxhash.Sum64(d.value(i))}
}

// eachEntry visits the keys whose positions are wanted, in order, with their values.
func (d *dataset) eachEntry(wanted func(i int64) bool, visit func(i int64, key, value []byte) error) (err error) {
	if d.store == nil {
		var key []byte
		for i := int64(0); i < d.Keys && err == nil; i++ {
			if wanted(i) {
				key = d.keys.appendStored(key[:0], i)
				err = visit(i, key, d.value(i))
			}
		}
		return err
	}
	it := d.store.NewIterator(kv.Range{})
	for i := int64(0); err == nil && it.Next(); i++ {
		if wanted(i) {
			err = visit(i, it.Key(), it.Value())
		}
	}
	return errors.Join(err, it.Close())
}

// withAnswers pairs each lookup with the answer that the store or the key file implies.
func (d *dataset) withAnswers(ctx context.Context, lookups [][]byte, p *progress) ([]query, error) {
	if d.store != nil {
		return seekAnswers(ctx, d.store, lookups, p)
	}
	stored := d.keys.(listedKeys).keys
	queries := make([]query, len(lookups))
	for n, key := range lookups {
		queries[n].key = key
		if i, found := slices.BinarySearchFunc(stored, key, bytes.Compare); found {
			queries[n].present = true
			queries[n].expectation = d.answer(int64(i))
		}
	}
	return queries, nil
}
