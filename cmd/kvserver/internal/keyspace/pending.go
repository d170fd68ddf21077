package keyspace

import "github.com/siftkv/siftkv/kv"

// maxRetainedBytes is the largest batch whose memory is kept for reuse.
const maxRetainedBytes = 4 << 20

// pending holds the writes of a Tx until it commits, and lets it read them back.
type pending struct {
	batch  kv.Batch
	writes []write
	dirty  []*Filter // created, changed or deleted

	// Most pipelines never read what they wrote, so index is built on demand.
	index   map[string][]byte
	indexed int // the number of writes in index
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
		f.dirty = true
		p.dirty = append(p.dirty, f)
	}
}

// find returns the last write to a key. When no writes are pending it changes
// nothing, so concurrent readers may call it.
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
	if p.batch.Size() > maxRetainedBytes {
		*p = pending{}
		return
	}
	p.batch.Reset()
	clear(p.writes)
	clear(p.dirty)
	*p = pending{batch: p.batch, writes: p.writes[:0], dirty: p.dirty[:0]}
}
