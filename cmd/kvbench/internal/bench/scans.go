package bench

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"

	"github.com/cespare/xxhash/v2"

	"github.com/siftkv/siftkv/filterblock"
	"github.com/siftkv/siftkv/kv"
)

const (
	maxScans = 10_000
	// A prefix may have any number of keys, and filters save reads only at the
	// start of its scan. So a scan of the user's store stops after this many bytes.
	maxScanBytes = 16 << 10
	// An absent prefix differs from a stored one in one of this many last bytes.
	changedBytes = 8
)

// scanPrefix returns a readFunc that scans the keys with a prefix, and gives
// their digest. It gives kv.ErrNotFound if there are none.
func scanPrefix(maxBytes int) readFunc {
	return func(db *kv.DB, dst, prefix []byte) ([]byte, error) {
		it := db.NewIterator(kv.Prefix(prefix))
		digest, _ := appendScan(dst, it, prefix, maxBytes)
		if err := it.Close(); err != nil {
			return dst, err
		}
		if len(digest) == len(dst) {
			return dst, kv.ErrNotFound
		}
		return digest, nil
	}
}

// appendScan also returns the earliest expiry that it meets, from which the digest differs.
func appendScan(digest []byte, it *kv.Iterator, prefix []byte, maxBytes int) (_ []byte, expires int64) {
	for ok := it.SeekGE(prefix); ok && bytes.HasPrefix(it.Key(), prefix); ok = it.Next() {
		digest = appendDigest(digest, it.Key(), it.Value())
		if own := expiryOf(it); own != 0 && (expires == 0 || own < expires) {
			expires = own
		}
		maxBytes -= len(it.Key()) + len(it.Value())
		if maxBytes <= 0 {
			break
		}
	}
	return digest, expires
}

// appendDigest adds one entry to the bytes by which a scan is checked.
func appendDigest(digest, key, value []byte) []byte {
	digest = append(digest, key...)
	return binary.LittleEndian.AppendUint64(digest, xxhash.Sum64(value))
}

// compareScans measures scans of absent prefixes and of present ones.
func (e *experiment) compareScans(ctx context.Context, data *dataset, rule filterblock.PrefixRule) (*scanReport, error) {
	absent, present, err := data.choosePrefixes(ctx, rule)
	if err != nil || len(absent)+len(present) == 0 {
		return nil, err
	}
	scans := func(noun string, queries []query) workload {
		w := replayed(queries)
		w.noun = noun
		w.read = scanPrefix(maxScanBytes)
		return w
	}
	r := &scanReport{Rule: rule}
	r.Absent, err = e.offAndOn(ctx, scans("empty scan", absent))
	if err != nil {
		return nil, err
	}
	r.Present, err = e.offAndOn(ctx, scans("prefix scan", present))
	return r, err
}

// choosePrefixes takes prefixes from the sampled keys, and changes some so that
// no key has them. The answers come from an unbounded iterator, which uses no filter.
func (d *dataset) choosePrefixes(ctx context.Context, rule filterblock.PrefixRule) (absent, present []query, err error) {
	it := d.store.NewIterator(kv.Range{})
	defer func() { err = errors.Join(err, it.Close()) }()
	random := d.random(3)
	stored, _ := d.keys.counts()
	scans := min(d.Ops, maxScans)
	for n := int64(0); n < scans && stored > 0; n++ {
		if ctx.Err() != nil {
			return nil, nil, context.Cause(ctx)
		}
		prefix, ok := rule.Of(d.keys.appendStored(nil, random.Int64N(stored)))
		if !ok {
			continue
		}
		if ratio(n, scans) >= d.AbsentShare {
			digest, expires := appendScan(nil, it, prefix, maxScanBytes)
			present = append(present, query{key: prefix, sum: xxhash.Sum64(digest), expires: expires, present: true})
			continue
		}
		// A change near the end keeps the prefix within the tables' key ranges.
		for i := len(prefix) - 1; i >= max(0, len(prefix)-changedBytes); i-- {
			changed := bytes.Clone(prefix)
			changed[i] = byte(random.Uint32())
			own, _ := rule.Of(changed)
			if bytes.Equal(own, changed) && (!it.SeekGE(changed) || !bytes.HasPrefix(it.Key(), changed)) {
				absent = append(absent, query{key: changed})
				break
			}
		}
	}
	return absent, present, nil
}
