package keyspace

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
)

// The reasons for refusing a dump.
var (
	ErrForeignDump = errors.New("not a kvserver dump")
	ErrBadHeader   = errors.New("a dump of another kind of filter, or from a newer kvserver")
	ErrChunkOrder  = errors.New("not the chunk that the filter needs next")
	ErrChunkSize   = errors.New("the chunk does not fit the filter")
	ErrBadDump     = errors.New("the dump is corrupt, and its key was deleted")
)

// BeginLoad starts to load a dump, given its header, into a key that holds nothing.
// The key then exists, but Filter returns ErrLoading until the last chunk arrives.
func (t *Tx) BeginLoad(key []byte, kind Kind, header []byte) error {
	if !bytes.HasPrefix(header, []byte(dumpMagic)) {
		return ErrForeignDump
	}
	if !bytes.Equal(header, dumpHeader(kind)) {
		return ErrBadHeader
	}
	if err := CheckFilterKey(key); err != nil {
		return err
	}
	t.dropFilter(key) // it may have one that has expired
	f := &Filter{name: string(key), meta: meta{Kind: kind, From: fromPartialDump}}
	if err := t.s.reserve(f, f.cost(0)); err != nil {
		return err
	}
	t.insert(f)
	return nil
}

// LoadChunk loads the next chunk into a key that holds a filter. Chunks go straight
// to the store as the parts of a snapshot, so a load can continue after a restart.
func (t *Tx) LoadChunk(key []byte, iter int64, chunk []byte) error {
	f := t.filters[string(key)].Filter
	if f.meta.From != fromPartialDump || uint64(parseDumpIterator(iter).chunks) != f.meta.Parts+1 {
		return ErrChunkOrder
	}
	if len(chunk) <= chunkPrefixBytes {
		return ErrChunkSize
	}
	size, part := binary.BigEndian.Uint64(chunk), chunk[chunkPrefixBytes:]
	if size > math.MaxInt64 || f.meta.Bytes+uint64(len(part)) > size {
		return ErrChunkSize
	}
	// Each chunk checks that the whole filter fits, so that a load fails early.
	if err := t.s.reserve(f, int64(size)); err != nil {
		return err
	}
	f.meta.Parts++
	f.meta.Bytes += uint64(len(part))
	t.put(dataKey(f.meta.ID, 0, f.meta.Parts), part, Never)
	if f.meta.Bytes == size {
		if err := f.readSnapshot(t.view.AppendValue); err != nil {
			t.Delete(key)
			return fmt.Errorf("%w: %w", ErrBadDump, err)
		}
		f.meta.From = fromSnapshot
	}
	t.register(f)
	t.putMeta(f)
	return nil
}
