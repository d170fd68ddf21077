package sstable

import (
	"bytes"
	"encoding/json"
	"slices"
	"testing"

	"github.com/siftkv/siftkv/entry"
	"github.com/siftkv/siftkv/filter"
	"github.com/siftkv/siftkv/filterblock"
	"github.com/siftkv/siftkv/internal/corruption"
	"github.com/siftkv/siftkv/internal/fuzzing"
	"github.com/siftkv/siftkv/vfs"
)

type bytesFile struct{ *bytes.Reader }

func (f bytesFile) Size() (int64, error)          { return f.Reader.Size(), nil }
func (bytesFile) Advise(vfs.Advice, int64, int64) {}

// forgery is the parts of a table of two data blocks. Whatever they hold, they
// are framed with good checksums.
type forgery struct {
	blocks            [2][]byte
	filter            []byte
	index, properties []byte // made to fit if nil
}

var forgedKeys = [2][]string{{"", "a/1", "a/2"}, {"b/1", "c/1"}}

func soundParts() (parts forgery) {
	hashes := []uint64{filter.Hash([]byte("a/")), filter.Hash([]byte("b/")), filter.Hash([]byte("c/"))}
	for i, keys := range forgedKeys {
		var b blockBuilder
		for _, key := range keys {
			hashes = append(hashes, filter.Hash([]byte(key)))
			b.add(&entry.Entry{Key: []byte(key), Value: []byte("value"), Seq: 5, Kind: entry.Put}, hashes[len(hashes)-1])
		}
		parts.blocks[i] = b.finish()
	}
	parts.filter, _ = filterblock.Bloom(10).Build(hashes, 10)
	return parts
}

// table returns the file, and fills in the parts that were nil.
func (p *forgery) table(t testing.TB) []byte {
	var w blockWriter
	for i, keys := range forgedKeys {
		payload, flag := Snappy.compress(p.blocks[i], new([]byte))
		w.addFrame(payload, flag)
		w.addRow(&indexRow{entries: uint64(len(keys)), separator: []byte(keys[len(keys)-1])})
	}
	if p.index == nil {
		p.index = w.index
	}
	both, bloom := w.addMeta(p.filter), filterblock.Info{Kind: filterblock.KindBloom}
	properties, err := json.Marshal(Properties{
		Blocks:  map[string]BlockHandle{filterBlock: both, prefixFilterBlock: both, indexBlock: w.addMeta(p.index)},
		Largest: []byte("c/1"), MaxSeq: 5, Entries: 5,
		Filter: bloom, PrefixFilter: bloom, PrefixRule: filterblock.FixedPrefix(2),
	})
	fuzzing.Must(t, err)
	if p.properties == nil {
		p.properties = properties
	}
	at := w.addMeta(p.properties)
	return footer{at.Offset, w.fingerprint}.appendTo(w.pending)
}

// exercise reads a table in every way, and reports whether Verify passed it. If
// so, no read may fail and they must all agree.
func exercise(t *testing.T, table []byte) (sound bool) {
	r, err := Open(bytesFile{bytes.NewReader(table)}, "table", NewCache(1<<20))
	if fuzzing.Refused(t, err) {
		return false
	}
	sound = !fuzzing.Refused(t, r.Verify())
	check := func(agrees bool, err error) {
		if t.Helper(); (fuzzing.Refused(t, err) || !agrees) && sound {
			t.Fatalf("Verify passed a table that reads wrongly: %v", err)
		}
	}
	var it Iterator
	defer it.Close()
	it.Reset(r, &Counters{})
	var forward, backward int64
	for e := it.SeekGE(nil); e != nil; e = it.Next() {
		q := NewQuery(e.Key)
		q.Seq = e.Seq
		if forward%2 == 0 {
			r.PrefetchFilter(q)
			check(true, r.PrefetchIndex(e.Key, q))
			r.PrefetchBlock(e.Key, q)
			q.PrefetchDirectory()
			q.PrefetchEntry()
		}
		value, visibility, err := r.Get(nil, e.Key, q)
		check(visibility == q.Judge(e) && (visibility == entry.Deleted || bytes.Equal(value, e.Value)), err)
		if prefix, ok := r.PrefixRule.Of(e.Key); ok {
			check(r.MayHavePrefix(prefix))
		}
		forward++
	}
	check(forward == r.Entries, it.Err())
	it.Reset(r, nil)
	for e := it.Last(); e != nil; e = it.Prev() {
		backward++
	}
	check(backward == forward, it.Err())
	for _, key := range [][]byte{nil, []byte("a/2"), []byte("b"), []byte("\xff")} {
		it.Reset(r, nil)
		above := it.SeekGE(key)
		check(above == nil || bytes.Compare(above.Key, key) >= 0, it.Err())
		below := it.SeekLT(key)
		check(below == nil || bytes.Compare(below.Key, key) < 0, it.Err())
		average, block, err := r.EntryBytes(key)
		check(average <= block, err)
	}
	return sound
}

func TestForgedTableIsSoundUntilFuzzed(t *testing.T) {
	if parts := soundParts(); !exercise(t, parts.table(t)) {
		t.Fatal("the fuzz targets start from a table that Verify refuses")
	}
}

// fuzzPart fuzzes one part of a table that is otherwise sound.
func fuzzPart(f *testing.F, part func(*forgery) *[]byte) {
	sound := soundParts()
	seed := sound
	seed.table(f)
	f.Add(*part(&seed))
	f.Add([]byte("\xff\xff\xff\xff\x07\x01\xff\xff\xff\xff\x07"))
	f.Fuzz(func(t *testing.T, data []byte) {
		defer fuzzing.LimitAllocation(t, len(data))()
		parts := sound
		*part(&parts) = data
		exercise(t, parts.table(t))
	})
}

func FuzzBlock(f *testing.F)      { fuzzPart(f, func(p *forgery) *[]byte { return &p.blocks[0] }) }
func FuzzIndex(f *testing.F)      { fuzzPart(f, func(p *forgery) *[]byte { return &p.index }) }
func FuzzProperties(f *testing.F) { fuzzPart(f, func(p *forgery) *[]byte { return &p.properties }) }

// FuzzOpen takes a whole file, and mends its footer's checksum.
func FuzzOpen(f *testing.F) {
	parts := soundParts()
	f.Add(parts.table(f))
	f.Add(footer{propertiesOffset: -1 << 30}.appendTo(nil))
	f.Fuzz(func(t *testing.T, table []byte) {
		defer fuzzing.LimitAllocation(t, len(table))()
		if table = bytes.Clone(table); len(table) >= footerBytes {
			foot := table[len(table)-footerBytes:]
			le.PutUint32(foot[16:], corruption.Checksum(0, foot[:16]))
		}
		exercise(t, table)
	})
}

// FuzzFrame takes all of a frame that follows its checksum.
func FuzzFrame(f *testing.F) {
	frameOf := func(c Compression, block []byte, offset int64) []byte {
		payload, flag := c.compress(block, new([]byte))
		return appendFrame(nil, payload, flag, offset)
	}
	for _, c := range []Compression{NoCompression, Snappy, Zstd} {
		frame := frameOf(c, make([]byte, 300), 0)
		_, err := unframe("table", 0, frame, new([]byte)) // which makes the decoder, outside the limit
		fuzzing.Must(f, err)
		f.Add(frame[4:])
	}
	f.Add([]byte("\x01\x06\xff\xff\xff\xff\x03\x00")) // claims to hold 1 GiB
	f.Fuzz(func(t *testing.T, body []byte) {
		defer fuzzing.LimitAllocation(t, len(body))()
		frame := slices.Concat(le.AppendUint32(nil, corruption.Checksum(0, body)), body)
		block, err := unframe("table", 0, frame, new([]byte))
		if fuzzing.Refused(t, err) {
			return
		}
		again, err := unframe("table", 9, frameOf(Snappy, block, 9), new([]byte))
		if err != nil || !bytes.Equal(again, block) {
			t.Fatalf("%q came back as %q, %v", block, again, err)
		}
	})
}
