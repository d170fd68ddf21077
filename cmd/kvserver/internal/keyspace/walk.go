package keyspace

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/siftkv/siftkv/kv"
)

// sampleKeys is how many keys EstimateKeys visits.
const sampleKeys = 10_000

// Visitor is called for each key in order, until it returns false. The key is valid
// only during the call.
type Visitor func(key []byte, e Entry) bool

// Walk visits the keys in a range. A Tx that writes must have locked all keys.
func (t *Tx) Walk(r kv.Range, visit Visitor) error { return walk(t.view, t.now, r, visit) }

func walk(v view, now Time, r kv.Range, visit Visitor) error {
	for _, part := range userRanges(r) {
		if more, err := merge(v, now, part, visit); !more || err != nil {
			return err
		}
	}
	return nil
}

// userRanges returns the parts of a range that lie outside the reserved prefix.
// Background writes inside it would conflict with a transaction that covered it.
func userRanges(r kv.Range) []kv.Range {
	reserved := kv.Prefix([]byte(reservedPrefix))
	before, after := r, r
	if r.End == nil || bytes.Compare(r.End, reserved.Start) > 0 {
		before.End = reserved.Start
	}
	if bytes.Compare(r.Start, reserved.End) < 0 {
		after.Start = reserved.End
	}
	return slices.DeleteFunc([]kv.Range{before, after}, func(r kv.Range) bool {
		return r.End != nil && bytes.Compare(r.Start, r.End) >= 0
	})
}

// metaRange returns the range of the metadata records of the filters named in r.
func metaRange(r kv.Range) kv.Range {
	records := kv.Prefix([]byte(metaPrefix))
	records.Start = metaKey(string(r.Start))
	if r.End != nil {
		records.End = metaKey(string(r.End))
	}
	return records
}

// merge visits the strings and the filters in a range that has no reserved key.
func merge(v view, now Time, r kv.Range, visit Visitor) (more bool, err error) {
	strings, metas := v.NewIterator(r), v.NewIterator(metaRange(r))
	defer func() { err = cmp.Or(strings.Close(), metas.Close(), err) }()
	hasString, hasFilter := strings.First(), metas.First()
	for more = true; more && (hasString || hasFilter); {
		if !hasFilter || hasString && bytes.Compare(strings.Key(), metas.Key()[len(metaPrefix):]) < 0 {
			more = visit(strings.Key(), Entry{String, fromStoreTime(strings.Expiry())})
			hasString = more && strings.Next()
			continue
		}
		m, err := decodeMeta(metas.Value())
		if err != nil {
			return false, err
		}
		if name := metas.Key()[len(metaPrefix):]; !m.Expires.Passed(now) {
			more = visit(name, Entry{m.Kind, m.Expires})
			if hasString && bytes.Equal(strings.Key(), name) { // a filter hides a string of the same name
				hasString = strings.Next()
			}
		}
		hasFilter = metas.Next()
	}
	return more, nil
}

// KeyCounts describes all the keys.
type KeyCounts struct {
	Keys, Expiring int64
	MeanTTLMillis  int64 // of those that expire
}

// EstimateKeys counts the first sampleKeys keys. If there are more, it scales those
// counts by the store's estimate of how much of it they cover.
func (s *Space) EstimateKeys() (KeyCounts, error) {
	snapshot, now := s.db.NewSnapshot(), clock()
	defer func() { _ = snapshot.Close() }() // fails only the second time
	var keys, expiring, ttls float64
	var sampleEnd []byte
	err := walk(snapshot, now, kv.Range{}, func(key []byte, e Entry) bool {
		if keys == sampleKeys {
			sampleEnd = bytes.Clone(key)
			return false
		}
		keys++
		if e.Expires != Never {
			expiring++
			ttls += float64(max(e.Expires-now, 0))
		}
		return true
	})
	scale := 1.0
	if sampleEnd != nil {
		sampled, sampleErr := s.estimateEntries(kv.Range{End: sampleEnd})
		all, allErr := s.estimateEntries(kv.Range{})
		err = cmp.Or(err, sampleErr, allErr)
		scale = max(1, float64(all)/float64(max(sampled, 1)))
	}
	return KeyCounts{int64(keys * scale), int64(expiring * scale), int64(min(ttls/max(expiring, 1), 1<<62))}, err
}

func (s *Space) estimateEntries(r kv.Range) (total int64, err error) {
	for _, part := range userRanges(r) {
		for _, records := range []kv.Range{part, metaRange(part)} {
			n, _, err := s.db.Estimate(records)
			if err != nil {
				return 0, err
			}
			total += n
		}
	}
	return total, nil
}
