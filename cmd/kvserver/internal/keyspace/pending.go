package keyspace

import "github.com/siftkv/siftkv/kv"

// A pending that has held more than this gives its memory back.
const keptPendingBytes = 4 << 20

// pending holds the writes of a Tx, which must be able to read them back.
type pending struct {
	batch  kv.Batch
	writes []write
	dirty  []*Filter // made, changed or dropped

	// Most pipelines never read what they wrote, so index is built on demand.
	index   map[string][]byte
	indexed int
}

type write struct{ key, value []byte } // a nil value deletes

func (p *pending) put(key, value []byte) {
	if value == nil {
		value = []byte{}
	}
	p.batch.Put(key, value)
	p.writes = append(p.writes, write{key, value})
}

func (p *pending) delete(key []byte) {
	p.batch.Delete(key)
	p.writes = append(p.writes, write{key, nil})
}

func (p *pending) markDirty(f *Filter) {
	if !f.dirty {
		f.dirty, p.dirty = true, append(p.dirty, f)
	}
}

// find returns the last write to a key. With none pending it changes nothing,
// so readers may share it.
func (p *pending) find(key []byte) (value []byte, ok bool) {
	if len(p.writes) == 0 {
		return nil, false
	}
	if p.index == nil {
		p.index = map[string][]byte{}
	}
	for ; p.indexed < len(p.writes); p.indexed++ {
		w := p.writes[p.indexed]
		p.index[string(w.key)] = w.value
	}
	value, ok = p.index[string(key)]
	return value, ok
}

func (p *pending) reset() {
	if p.batch.Size() > keptPendingBytes {
		*p = pending{}
		return
	}
	p.batch.Reset()
	clear(p.writes)
	clear(p.dirty)
	p.writes, p.dirty, p.index, p.indexed = p.writes[:0], p.dirty[:0], nil, 0
}
