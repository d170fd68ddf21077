package tests

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/siftkv/siftkv/filterblock"
	"github.com/siftkv/siftkv/kv"
)

// everywhere runs check with the latest writes in the memtable, replayed from
// the log, flushed and compacted.
func (m *mirror) everywhere(check func()) {
	for _, step := range []func(){
		func() {}, m.reopen, func() { must(m.t, m.Flush()) }, func() { must(m.t, m.Compact(kv.Range{})) }, m.reopen,
	} {
		step()
		check()
		m.check()
	}
}

func TestDeletedKeysStayDeleted(t *testing.T) {
	t.Parallel()
	for _, policy := range []filterblock.Policy{filterblock.Bloom(10), filterblock.Ribbon(2), filterblock.None()} {
		opts, random, keys := tiny(), seeded(1), scaled(5000, 50_000)
		opts.Filter = policy
		m := openMirror(t, opts)
		for range 2 {
			for _, i := range random.Perm(keys) {
				m.put(numbered(i), noise(random, 100))
			}
			for _, i := range random.Perm(keys)[keys/50:] {
				m.delete(numbered(i))
			}
			for i := range keys / 5 {
				m.put(numbered(5*i)+"+", "later")
			}
			m.reopen()
			m.check()
			must(t, m.Settle())
			m.check()
		}
	}
}

func TestEachSnapshotSeesItsOwnVersion(t *testing.T) {
	t.Parallel()
	m, random := openMirror(t, tiny()), seeded(1)
	m.fill(random, 5, 100)
	type snapshot struct {
		*kv.Snapshot
		want map[string]string
	}
	var snapshots []snapshot
	for i := range 1500 {
		// The key's versions come to fill many blocks, and more than a table should hold.
		if i%7 == 0 {
			m.delete(numbered(2))
		} else {
			m.put(numbered(2), noise(random, 200))
		}
		if i%3 == 0 {
			snapshots = append(snapshots, snapshot{m.NewSnapshot(), maps.Clone(m.want)})
		}
	}
	for len(snapshots) > 0 {
		for _, s := range snapshots {
			checkContents(t, s, s.want)
		}
		random.Shuffle(len(snapshots), func(i, j int) { snapshots[i], snapshots[j] = snapshots[j], snapshots[i] })
		for _, s := range snapshots[len(snapshots)/2:] {
			must(t, s.Close())
		}
		snapshots = snapshots[:len(snapshots)/2]
		must(t, m.Compact(kv.Prefix([]byte(numbered(random.IntN(5))))))
		m.check()
	}
}

func TestBackwardScanOfAPrefix(t *testing.T) {
	for _, rule := range []filterblock.PrefixRule{filterblock.NoPrefix(), filterblock.FixedPrefix(1)} {
		opts := tiny()
		opts.Prefix = rule
		m := openMirror(t, opts)
		for _, key := range []string{"a1", "b1", "b2", "c", "c1", "c\xff1", "d", "\xff", "\xff\xff"} {
			m.put(key, "")
		}
		m.everywhere(func() {
			for prefix, want := range map[string][]string{"b": {"b2", "b1"}, "c\xff": {"c\xff1"}, "\xff": {"\xff\xff", "\xff"}, "b3": nil} {
				var got []string
				it := m.NewIterator(kv.Prefix([]byte(prefix)))
				for key := range it.Backward() {
					got = append(got, string(key))
				}
				if must(t, it.Close()); !slices.Equal(got, want) {
					t.Fatalf("backward over %q: got %q, want %q", prefix, got, want)
				}
			}
		})
	}
}

func TestCallersMayOverwriteTheirBuffers(t *testing.T) {
	spoil := func(buffers ...[]byte) {
		for _, b := range buffers {
			clear(b[:cap(b)])
		}
	}
	m := openMirror(t, tiny())
	m.want = map[string]string{"put": "value", "batch": "value", "update": "value"}
	keys, value := [][]byte{[]byte("put"), []byte("batch"), []byte("update")}, []byte("value")
	var b kv.Batch
	b.Put(keys[1], value)
	must(t, m.Put(keys[0], value))
	must(t, m.Update(keys[2], func([]byte) ([]byte, error) { spoil(keys[2]); return value, nil }))
	spoil(append(keys, value)...)
	must(t, m.Write(&b))
	b.Reset()
	b.Put([]byte("never"), []byte("written"))

	m.everywhere(func() {
		for range 2 { // the second time from the cache
			got, err := m.Get([]byte("put"))
			must(t, err)
			many, err := m.GetMany([][]byte{[]byte("put"), []byte("batch")})
			must(t, err)
			if spoil(got, many[0]); string(many[1]) != "value" {
				t.Fatal("the values of GetMany share memory")
			}
			wantError(t, m.Update([]byte("put"), func(old []byte) ([]byte, error) { spoil(old); return nil, errBanned }), errBanned)

			r, seen := kv.Range{Start: []byte("a"), End: []byte("z")}, 0
			it := m.NewIterator(r)
			spoil(r.Start, r.End)
			for _, scan := range []func(func(key, value []byte) bool){it.All(), it.Backward()} {
				for key, value := range scan {
					spoil(key, value)
					seen++
				}
			}
			if must(t, it.Close()); seen != 6 {
				t.Fatalf("two scans of three keys gave %d", seen)
			}
		}
	})
}

func TestEmptyKeyAndValueAreOrdinary(t *testing.T) {
	m, random := openMirror(t, tiny()), seeded(1)
	for range 1000 {
		m.put("", noise(random, 100))
	}
	for _, write := range []func(){func() {}, func() { m.put("", "") }, func() { m.delete("") }} {
		write()
		m.everywhere(func() { checkGetMany(t, m.DB, m.want, [][]byte{nil, {}, {0}}) })
	}
}

func TestLengthsAtTheLimits(t *testing.T) {
	t.Parallel()
	m, random := openMirror(t, tiny()), seeded(1)
	for _, length := range []int{65_535, 65_536} {
		m.put(strings.Repeat("k", length), noise(random, length+1))
	}
	m.put("above the memtable's size", noise(random, 1<<20))
	m.put("compressible", strings.Repeat("\x00", 1<<20))

	// Until it is written to, the large buffer takes no memory.
	longKey, longValue := make([]byte, kv.MaxKeySize+1), make([]byte, kv.MaxValueSize+1)
	var b kv.Batch
	b.Put([]byte("innocent"), nil)
	b.Delete(longKey)
	logged := m.Stats().LogBytes
	for _, err := range []error{
		m.Put(longKey, nil), m.Delete(longKey), m.Put(nil, longValue), m.Write(&b),
		m.Update(nil, func([]byte) ([]byte, error) { return longValue, nil }),
	} {
		wantError(t, err, kv.ErrTooLarge)
	}
	if m.Stats().LogBytes != logged {
		t.Fatal("a refused write reached the log")
	}
	m.everywhere(func() { checkGetMany(t, m.DB, m.want, [][]byte{longKey, []byte(strings.Repeat("k", 65_537))}) })
}

func TestLargestValueAndBatch(t *testing.T) {
	if scaled(0, 1) == 0 || strconv.IntSize < 64 {
		t.Skip("takes gigabytes of memory; needs SIFT_LONG=1 and 64 bits")
	}
	m, value := openMirror(t, tiny()), strings.Repeat(noise(seeded(1), 1<<20), kv.MaxValueSize>>20)
	var b kv.Batch
	for range kv.MaxBatchSize / kv.MaxValueSize {
		b.Put(nil, []byte(value))
	}
	wantError(t, m.Write(&b), kv.ErrTooLarge)
	m.put(strings.Repeat("k", kv.MaxKeySize), value)
	m.everywhere(func() {})
}

func TestWritingInsideAScan(t *testing.T) {
	t.Parallel()
	m, random := openMirror(t, tiny()), seeded(1)
	m.fill(random, 2000, 100)
	before := m.Stats().Flushes
	checkScan(t, m.NewIterator(kv.Range{}), maps.Clone(m.want), func(key string) {
		m.put(key+"+", noise(random, 400))
		m.delete(numbered(random.IntN(2000)))
	})
	if flushes := m.Stats().Flushes - before; flushes < 40 {
		t.Fatalf("only %d flushes ran", flushes)
	}
	m.check()
}
