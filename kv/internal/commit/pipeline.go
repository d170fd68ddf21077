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
	"github.com/siftkv/siftkv/sstable"
)

// Batch is writes that commit together.
type Batch struct {
	Data []byte // entries, as entry.Append encodes them
	// With Single, the batch is that one entry, and Data is only its header. That spares
	// a huge value a copy.
	Single *entry.Entry
	Size   int // that the entries take in a memtable
	Has    Contents
	Reads  *ReadSet // of a transaction
}

// Contents says which kinds of write a batch has.
type Contents struct{ Puts, Expiries, Ranges bool }

// Add notes one more write.
func (c *Contents) Add(e *entry.Entry) {
	c.Puts = c.Puts || e.Kind == entry.Put
	c.Expiries = c.Expiries || e.Expires != 0
	c.Ranges = c.Ranges || e.Kind == entry.DeleteRange
}

func (b *Batch) entries(yield func(entry.Entry) bool) {
	if b.Single != nil {
		yield(*b.Single)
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

	latestTxTime int64 // that any committed transaction has seen; it belongs to the queue's leader

	rotateMu sync.Mutex // held to create a log or to freeze a memtable; taken before mu

	mu       sync.Mutex // held to commit a group
	spareFor uint64     // the latest log for which a successor has been ordered
	parts    [][]byte   // of the log record being written
	keys     [][]byte   // being prefetched
	seqBuf   [8]byte

	expectScansFor int // this many more memtables; guarded by mu too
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

// Write returns once the batch is committed or has failed. The lock is one that the
// caller holds, or nil.
func (p *Pipeline) Write(b Batch, lock *KeyLock) error {
	if b.Reads != nil {
		// Whatever is checked now does not hold up other writers.
		b.Reads.joinRanges()
		if err := p.validate(b.Reads); err != nil {
			return err
		}
	}
	return p.write(b, nil, lock)
}

// Alone runs f in a turn of its own among the commits, as the only writer of a range.
func (p *Pipeline) Alone(keys entry.Range, f func() error) error {
	lock := p.Lock(nil, []entry.Range{keys})
	defer p.Unlock(lock)
	return p.write(Batch{}, f, lock)
}

// commit writes a group of batches to the log and then to the memtable. Readers
// see none of it until the sequence number moves, which is the last step.
func (p *Pipeline) commit(group []*request, size int64) error {
	group, err := p.admit(group, size)
	if err != nil || len(group) == 0 {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.prepare(group); err != nil {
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
			m.AddToBatch(&e)
			seq++
		}
	}
	m.EndBatch()
	p.versions.Publish(m, seq-1)
	p.Writes.Add(int64(seq - first))
	p.Commits.Add(1)
	p.orderSpare(m)
	return nil
}

// admit waits for room, and returns the batches that may commit. It fails those with
// puts if the disk has room only for deletes, and the transactions that conflict.
func (p *Pipeline) admit(group []*request, size int64) ([]*request, error) {
	err := p.makeRoom(size, slices.ContainsFunc(group, func(r *request) bool { return r.Has.Puts }))
	if errors.Is(err, compaction.ErrReserved) {
		for _, r := range group {
			if r.Has.Puts {
				r.err, size = err, size-int64(r.Size)
			}
		}
		if group = withoutFailed(group); len(group) == 0 {
			return nil, nil
		}
		return p.admit(group, size)
	}
	if err == nil && slices.ContainsFunc(group, func(r *request) bool { return r.Reads != nil }) {
		p.failConflicts(group)
		group = withoutFailed(group)
	}
	return group, err
}

func withoutFailed(group []*request) []*request {
	hasFailed := func(r *request) bool { return r.err != nil }
	if !slices.ContainsFunc(group, hasFailed) {
		return group
	}
	return slices.DeleteFunc(slices.Clone(group), hasFailed)
}

// prepare has the manifest name any feature that the group is the first to use, so that
// a version of Sift which lacks it can say so.
func (p *Pipeline) prepare(group []*request) error {
	err := p.versions.Writable()
	for _, r := range group {
		if err == nil && r.Has.Expiries {
			err = p.versions.Require(sstable.FeatureExpiry)
		}
		if err == nil && r.Has.Ranges {
			err = p.versions.Require(sstable.FeatureRanges)
		}
	}
	return err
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
	err := p.scheduler.Admit(size, hasPuts)
	if err == nil {
		freeLastHugeWrite(size)
	}
	return err
}

func (p *Pipeline) writeRecord(m *version.Memtable, firstSeq uint64, group []*request) error {
	log, err := p.versions.OpenLog(m)
	if err != nil {
		return err
	}
	binary.LittleEndian.PutUint64(p.seqBuf[:], firstSeq)
	p.parts = append(p.parts[:0], p.seqBuf[:])
	for _, r := range group {
		p.parts = append(p.parts, r.Data)
		if r.Single != nil {
			p.parts = append(p.parts, r.Single.Value)
		}
	}
	p.prefetch(m, group)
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

// prefetch lets the memtable's waits for main memory overlap with the write to the log.
func (p *Pipeline) prefetch(m *version.Memtable, group []*request) {
	const maxKeys = 4096 // more would push each other out of the processor's cache
	for _, r := range group {
		for e := range r.entries {
			if len(p.keys) == maxKeys {
				break
			}
			p.keys = append(p.keys, e.Key)
		}
	}
	m.PrefetchAdd(p.keys...)
	clear(p.keys)
	p.keys = p.keys[:0]
}
