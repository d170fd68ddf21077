// Package commit is the write pipeline. A batch waits for any locks on its keys,
// joins a group, goes to the write-ahead log and then to the memtable, and becomes
// visible all at once when the sequence number moves.
package commit

import (
	"encoding/binary"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/siftkv/siftkv/entry"
	"github.com/siftkv/siftkv/kv/internal/compaction"
	"github.com/siftkv/siftkv/kv/internal/version"
)

// Batch is writes that commit together.
type Batch struct {
	Data []byte // entries, as entry.Append encodes them
	// With Value, the batch is one Put of Key, and Data is only its header. That spares
	// a huge value a copy.
	Key, Value []byte
	Size       int // that the entries take in a memtable
	HasPuts    bool
}

func (b *Batch) entries(yield func(entry.Entry) bool) {
	if b.Value != nil {
		yield(entry.Entry{Kind: entry.Put, Key: b.Key, Value: b.Value})
		return
	}
	var e entry.Entry
	for rest, ok := entry.Decode(b.Data, &e); ok && yield(e); {
		rest, ok = entry.Decode(rest, &e)
	}
}

// Pipeline is the only writer of logs and memtables. It is safe for concurrent use.
type Pipeline struct {
	*queue
	Counters

	versions  *version.Set
	scheduler *compaction.Scheduler
	sync      bool

	rotateMu sync.Mutex // held to create a log or to freeze a memtable; taken before mu

	mu       sync.Mutex // held to commit a group
	spareFor uint64     // the latest log for which a successor has been ordered
	parts    [][]byte   // of the log record being written
	seqBuf   [8]byte
}

// Counters counts the pipeline's work since Open.
type Counters struct {
	Writes, Commits, LogBytes atomic.Int64
	Syncs, SyncNanoseconds    atomic.Int64
}

// New returns a pipeline that, with sync, makes each write durable before it returns.
func New(versions *version.Set, scheduler *compaction.Scheduler, sync bool) *Pipeline {
	p := &Pipeline{versions: versions, scheduler: scheduler, sync: sync}
	p.queue = newQueue(p.commit, int(min(maxGroupBytes, versions.Settings.MemtableSize)), sync)
	return p
}

// commit writes a group of batches to the log and then to the memtable. Readers
// see none of it until the sequence number moves, which is the last step.
func (p *Pipeline) commit(group []*request, size int64) error {
	hasPuts := func(r *request) bool { return r.HasPuts }
	err := p.makeRoom(size, slices.ContainsFunc(group, hasPuts))
	if errors.Is(err, compaction.ErrReserved) {
		return p.commitDeletes(group, err)
	} else if err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.versions.Writable(); err != nil {
		return err
	}
	m, first := p.versions.Current().Active(), p.versions.LastSeq.Load()+1
	if err := p.writeRecord(m, first, group); err != nil {
		return err
	}
	seq := first
	for _, r := range group {
		for e := range r.entries {
			e.Seq = seq
			m.Add(&e)
			seq++
		}
	}
	p.versions.LastSeq.Store(seq - 1)
	p.Writes.Add(int64(seq - first))
	p.Commits.Add(1)
	p.orderSpare(m)
	return nil
}

// commitDeletes fails the batches that have puts, and commits the others.
func (p *Pipeline) commitDeletes(group []*request, refusal error) error {
	var deletes []*request
	var size int64
	for _, r := range group {
		if r.HasPuts {
			r.err = refusal
		} else {
			deletes = append(deletes, r)
			size += int64(r.Size)
		}
	}
	if deletes == nil {
		return nil
	}
	return p.commit(deletes, size)
}

// makeRoom replaces the memtable if it is too full for size more bytes, and lets
// the scheduler hold the writer back if its work is behind or the disk is full.
func (p *Pipeline) makeRoom(size int64, hasPuts bool) error {
	v := p.versions.Current()
	if v == nil {
		return version.ErrClosed
	}
	if m := v.Active(); m.Size() > 0 && m.Size()+size > p.scheduler.MemtableLimit() {
		if err := p.Rotate(m); err != nil {
			return err
		}
	}
	return p.scheduler.Admit(size, hasPuts)
}

func (p *Pipeline) writeRecord(m *version.Memtable, firstSeq uint64, group []*request) error {
	log, err := p.versions.OpenLog(m)
	if err != nil {
		return err
	}
	binary.LittleEndian.PutUint64(p.seqBuf[:], firstSeq)
	p.parts = append(p.parts[:0], p.seqBuf[:])
	for _, r := range group {
		p.parts = append(p.parts, r.Data, r.Value)
		for e := range r.entries {
			m.PrefetchAdd(e.Key)
		}
	}
	before := log.End().Offset
	err = log.Append(p.parts...)
	clear(p.parts)
	if err != nil {
		return p.versions.Fail(err)
	}
	p.LogBytes.Add(log.End().Offset - before)
	if p.sync {
		return p.syncLog(m)
	}
	return nil
}
