package keyspace

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/siftkv/siftkv/filter"
	"github.com/siftkv/siftkv/kv"
)

// restoreAll loads every filter, and deletes the data records that none needs.
func (s *Space) restoreAll() (err error) {
	s.mu.Lock() // filters' timers may fire
	defer s.mu.Unlock()
	if err := s.checkVersion(); err != nil {
		return err
	}
	metas := s.db.NewIterator(kv.Prefix([]byte(metaPrefix)))
	data := s.db.NewIterator(kv.Prefix([]byte(dataPrefix)))
	defer func() { err = cmp.Or(err, metas.Close(), data.Close()) }()
	loader := &Tx{s: s, filters: s.filters}
	for key, value := range metas.All() {
		if err := loader.restore(string(key[len(metaPrefix):]), value, data); err != nil {
			return err
		}
	}
	var nextID uint64
	if data.Last() {
		id, _, _, err := parseDataKey(data.Key())
		if err != nil {
			return err
		}
		nextID = id + 1
	}
	var garbage kv.Batch
	start := []byte(dataPrefix)
	deleteUpTo := func(end []byte) {
		if data.SeekGE(start) && bytes.Compare(data.Key(), end) < 0 {
			garbage.DeleteRange(kv.Range{Start: start, End: end})
		}
	}
	byID := func(a, b filterEntry) int { return cmp.Compare(a.meta.ID, b.meta.ID) }
	for _, f := range slices.SortedFunc(maps.Values(s.filters), byID) {
		live := f.meta.liveRecords()
		deleteUpTo(live.Start)
		start = live.End
		nextID = max(nextID, f.meta.ID+1)
		s.maybeQueueSnapshot(f.Filter)
	}
	deleteUpTo(dataKey(nextID, 0, 0))
	s.nextID.Store(nextID)
	if garbage.Len() > 0 { // after a failure, as on a full disk, the next Open tries again
		s.logFailure("cannot delete old filter records", s.db.Write(&garbage))
	}
	return nil
}

func (s *Space) checkVersion() error {
	version, err := s.db.Get([]byte(versionKey))
	if errors.Is(err, kv.ErrNotFound) {
		it := s.db.NewIterator(kv.Prefix([]byte(reservedPrefix)))
		if it.First() {
			return errors.Join(fmt.Errorf("another program wrote the key %q, and %w", it.Key(), ErrReserved), it.Close())
		}
		return it.Close()
	}
	if err == nil && string(version) != layoutVersion && string(version) != firstLayoutVersion {
		return fmt.Errorf("%w: the filters have layout %q, and this kvserver reads up to %q", errors.ErrUnsupported, version, layoutVersion)
	}
	return err
}

// restore loads one filter into memory. The iterator data covers all data records.
func (t *Tx) restore(name string, encodedMeta []byte, data *kv.Iterator) error {
	m, err := decodeMeta(encodedMeta)
	f := &Filter{name: name, meta: m, seq: m.Base}
	switch {
	case err != nil:
	case m.From == fromParams:
		err = f.build(func(*Filter, int64) error { return nil })
	case m.From == fromSnapshot:
		err = f.readSnapshot(t.s.db.AppendValue)
	}
	if err == nil && m.From != fromPartialDump {
		err = f.replayAll(data)
	}
	if err != nil {
		// The error is not wrapped, so that a missing part is not taken for a missing filter.
		return fmt.Errorf("filter %q: %s", name, err.Error())
	}
	t.register(f)
	return nil
}

func (f *Filter) replayAll(data *kv.Iterator) error {
	live := f.meta.liveRecords()
	for ok := data.SeekGE(dataKey(f.meta.ID, f.meta.Base+1, 0)); ok && bytes.Compare(data.Key(), live.End) < 0; ok = data.Next() {
		_, seq, part, err := parseDataKey(data.Key())
		if err == nil && part == 0 { // other parts belong to a snapshot that was never finished
			err = f.replay(seq, data.Value())
		}
		if err != nil {
			return err
		}
	}
	return data.Err()
}

// replay applies a record of changes that ends with number seq.
func (f *Filter) replay(seq uint64, changes []byte) error {
	if len(changes)%opBytes != 0 || f.seq+uint64(len(changes)/opBytes) != seq {
		return fmt.Errorf("%w: changes are missing before number %d", errLayout, seq)
	}
	for change := range slices.Chunk(changes, opBytes) {
		op, hash := change[0], binary.BigEndian.Uint64(change[1:])
		switch {
		case op == opAdd && f.Bloom != nil:
			f.Bloom.AddHash(hash)
		case op == opAdd:
			if err := f.Cuckoo.AddHash(hash); err != nil {
				return err
			}
		case op == opDelete && f.Cuckoo != nil:
			f.Cuckoo.DeleteHash(hash)
		default:
			return fmt.Errorf("%w: unknown change %q", errLayout, op)
		}
	}
	f.seq = seq
	f.loggedBytes += int64(len(changes)) + recordOverheadBytes
	return nil
}

// readSnapshot loads f from the snapshot that its metadata names.
func (f *Filter) readSnapshot(get func(dst, key []byte) ([]byte, error)) error {
	var into io.ReaderFrom
	if f.meta.Kind == Bloom {
		f.Bloom = new(filter.Scalable)
		into = f.Bloom
	} else {
		f.Cuckoo = new(filter.Cuckoo)
		into = f.Cuckoo
	}
	n, err := into.ReadFrom(&partReader{meta: f.meta, get: get})
	if err == nil && uint64(n) != f.meta.Bytes {
		err = fmt.Errorf("%w: it has %d bytes, not %d", filter.ErrCorrupt, n, f.meta.Bytes)
	}
	return err
}

// partReader reads a snapshot's parts as one stream.
type partReader struct {
	meta      meta
	get       func(dst, key []byte) ([]byte, error)
	part      uint64
	buf, rest []byte
}

func (r *partReader) Read(p []byte) (n int, err error) {
	for len(r.rest) == 0 {
		if r.part == r.meta.Parts {
			return 0, io.EOF
		}
		r.part++
		r.buf, err = r.get(r.buf[:0], dataKey(r.meta.ID, r.meta.Base, r.part))
		if err != nil {
			return 0, fmt.Errorf("part %d: %w", r.part, err)
		}
		r.rest = r.buf
	}
	n = copy(p, r.rest)
	r.rest = r.rest[n:]
	return n, nil
}
