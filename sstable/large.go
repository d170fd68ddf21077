package sstable

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/siftkv/siftkv/entry"
	"github.com/siftkv/siftkv/internal/corruption"
)

// A large value is kept out of the data blocks. It takes a block's place in the
// file and in the index, as a frame for its key and then frames for its pieces.
// The index has the key too, so a lookup still makes one read, listing keys makes
// none, and a compaction copies the pieces without decompressing them.

// pieceBytes bounds the memory that copying a huge value takes.
const pieceBytes = 1 << 20

// isLarge reports whether a value is stored apart. Its key then stays in memory with the
// index, so the value must be several times as long as the key.
func isLarge(e *entry.Entry) bool {
	return e.Large != nil || e.Kind == entry.Put && len(e.Value) >= max(BlockBytes, 8*len(e.Key))
}

func (w *Writer) addLarge(e *entry.Entry) (err error) {
	w.require(featureLargeValues)
	w.props.LargeValues++
	w.endRow()
	valueBytes := e.Size() - int64(len(e.Key))
	row := indexRow{separator: e.Key, word: e.Word(), valueBytes: uint64(valueBytes), expiry: e.AppendExpiry(nil)}
	w.scratch = row.appendTo(w.scratch[:0])
	if err := w.out.add(w.scratch, asStored, keyFlag, nil); err != nil {
		return err
	}
	value := e.Value
	if stored, ok := e.Large.(*largeValue); ok && cmp.Or(stored.reader.Compression, Snappy) == w.out.compression {
		err = stored.eachPiece(func(payload []byte, flags byte) error { return w.out.add(payload, asStored, flags, nil) })
	} else if e.Large != nil {
		value, err = e.Large.AppendTo(nil)
	}
	for piece := range slices.Chunk(value, pieceBytes) {
		err = cmp.Or(err, w.out.add(piece, toCompress, valueFlag, nil))
	}
	return cmp.Or(err, w.out.add(nil, noFrame, 0, &row))
}

// searchLarge is searchBlock for a large value.
func (r *Reader) searchLarge(x *index, i int, dst, key []byte, q *Query, result *blockResult) ([]byte, error) {
	var e entry.Entry
	length := x.largeEntry(i, &e)
	result.more = false
	if !bytes.Equal(e.Key, key) {
		return dst, nil
	}
	result.visibility = q.judge(&e)
	result.more = result.visibility == entry.TooNew
	if result.visibility != entry.Live || q.KeyOnly {
		return dst, nil
	}
	w := window{reader: r, counters: q.Counters}
	defer w.close()
	return (&largeValue{&w, i, length}).AppendTo(dst)
}

// largeValue is an entry.LargeValue. Those from one iterator share its window.
type largeValue struct {
	*window
	block, length int
}

func (v *largeValue) Len() int { return v.length }

func (v *largeValue) AppendTo(dst []byte) ([]byte, error) {
	r := v.reader
	if v.counters != nil {
		if cached := r.cached.get(v.block); cached != nil {
			v.counters.CacheHits.Add(1)
			return append(dst, cached...), nil
		}
	}
	at := r.index.Load().handle(v.block, v.block+1)
	// The length is checked only at the end, so it must not decide a huge allocation.
	grown, ok := slices.Grow(dst, int(min(int64(v.length), at.Length*maxSnappyExpansion))), true
	err := v.eachPiece(func(payload []byte, flags byte) error {
		if ok && len(grown)-len(dst) < v.length {
			grown, ok = appendDecompressed(grown, payload, flags)
		}
		return nil
	})
	if err == nil && (!ok || len(grown)-len(dst) != v.length) {
		err = corruption.At(r.Name, at.Offset, "a large value does not decompress to its length")
	}
	if err != nil {
		return dst, err
	}
	if v.counters != nil {
		v.counters.BlockReads.Add(1)
		r.cached.offer(v.block, grown[len(dst):])
	}
	return grown, nil
}

// eachPiece checks every frame of the value, and passes on the pieces as they are stored.
func (v *largeValue) eachPiece(visit func(payload []byte, flags byte) error) error {
	return v.eachFrame(v.block, func(offset int64, frame []byte) error {
		payload, flags, err := checkFrame(v.reader.Name, offset, frame)
		if err == nil && flags&valueFlag != 0 {
			err = visit(payload, flags)
		}
		return err
	})
}
