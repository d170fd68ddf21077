package keyspace

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"

	"github.com/siftkv/siftkv/kv"
)

// Why a dump is refused.
var (
	ErrForeignDump = errors.New("not a kvserver dump")
	ErrBadHeader   = errors.New("a dump of another kind of filter, or from a newer kvserver")
	ErrChunkOrder  = errors.New("not the chunk that the filter needs next")
	ErrChunkSize   = errors.New("the chunk does not fit the filter")
	ErrBadDump     = errors.New("the dump is damaged, and its key was deleted")
)

// BeginLoad takes a dump's header for a key that holds nothing. The key then
// exists, but its filter gives ErrLoading until the last chunk is in.
func (t *Tx) BeginLoad(key []byte, kind Kind, header []byte) error {
	if !bytes.HasPrefix(header, []byte(dumpMagic)) {
		return ErrForeignDump
	}
	if !bytes.Equal(header, dumpHeader(kind)) {
		return ErrBadHeader
	}
	if err := checkName(key); err != nil {
		return err
	}
	f := &Filter{name: string(key), head: head{Kind: kind, From: fromNothing}}
	if err := t.s.admit(f.cost(0)); err != nil {
		return err
	}
	t.s.insert(f)
	return nil
}

// LoadChunk takes the next chunk for a key that holds a filter. Chunks go
// straight to the store as a snapshot's parts, so a load can outlast a restart.
func (t *Tx) LoadChunk(key []byte, iter int64, chunk []byte) error {
	s, f := t.s, t.s.filters[string(key)]
	if f.head.From != fromNothing || uint64(parsePosition(iter).chunks) != f.head.Parts+1 {
		return ErrChunkOrder
	}
	if len(chunk) <= chunkPrefixBytes {
		return ErrChunkSize
	}
	size, part := binary.BigEndian.Uint64(chunk), chunk[chunkPrefixBytes:]
	if size > math.MaxInt64 || f.head.Bytes+uint64(len(part)) > size {
		return ErrChunkSize
	}
	if err := s.admit(int64(size)); err != nil {
		return err
	}
	f.head.Parts++
	f.head.Bytes += uint64(len(part))
	s.pending.put(dataKey(f.head.ID, 0, f.head.Parts), part)
	if f.head.Bytes == size {
		err := f.readSnapshot(func(dst, key []byte) ([]byte, error) {
			value, found, err := s.get(dst, key)
			if err == nil && !found {
				err = kv.ErrNotFound
			}
			return value, err
		})
		if err != nil {
			t.Delete(key)
			return fmt.Errorf("%w: %w", ErrBadDump, err)
		}
		f.head.From = fromSnapshot
		s.remember(f)
	}
	s.putHead(f)
	return nil
}
