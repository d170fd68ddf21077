// Package commit is the write pipeline. A batch waits for any locks on its keys,
// joins a group, goes to the write-ahead log and then to the memtable, and becomes
// visible all at once when the sequence number moves.
package commit

import (
	"encoding/binary"
	"sync"
	"sync/atomic"

	"github.com/siftkv/siftkv/entry"
	"github.com/siftkv/siftkv/kv/internal/compaction"
	"github.com/siftkv/siftkv/kv/internal/version"
	"github.com/siftkv/siftkv/wal"
)

// Batch is writes that commit together.
type Batch struct {
	Data []byte // entries, as entry.Append encodes them
	Size int    // that they take in a memtable
}

func (b Batch) entries(yield func(*entry.Entry) bool) {
	var e entry.Entry
	for rest, ok := entry.Decode(b.Data, &e); ok && yield(&e); {
		rest, ok = entry.Decode(rest, &e)
	}
}

// Pipeline owns the newest log and memtable, and is the only writer of both. It
// is safe for concurrent use.
type Pipeline struct {
	*queue
	LogBytes atomic.Int64 // written since Open

	versions  *version.Set
	scheduler *compaction.Scheduler
	sync      bool

	mu     sync.Mutex // held to commit a group, or to replace the log
	active atomic.Pointer[activeLog]
	parts  [][]byte // of the log record being written
	seqBuf [8]byte
}

type activeLog struct {
	*wal.Writer
	memtable *version.Memtable
}

// New returns a pipeline that, with sync, makes each write durable before it returns.
func New(versions *version.Set, scheduler *compaction.Scheduler, sync bool) *Pipeline {
	p := &Pipeline{versions: versions, scheduler: scheduler, sync: sync}
	p.queue = newQueue(p.commit, int(min(maxGroupBytes, versions.Settings.MemtableSize)), sync)
	return p
}

// commit writes a group of batches to the log and then to the memtable. Readers
// see none of it until the sequence number moves, which is the last step.
func (p *Pipeline) commit(group []*request, size int) error {
	if err := p.makeRoom(size); err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	log, err := p.openLog()
	if err != nil {
		return err
	}
	seq := p.versions.LastSeq.Load()
	if err := p.writeRecord(log, seq+1, group); err != nil {
		return err
	}
	for _, r := range group {
		for e := range r.entries {
			seq++
			e.Seq = seq
			log.memtable.Add(e)
		}
	}
	p.versions.LastSeq.Store(seq)
	return nil
}

// makeRoom replaces the memtable if it is too full for size more bytes. This is
// where writers stall when flushes or compactions fall behind.
func (p *Pipeline) makeRoom(size int) error {
	v := p.versions.Current()
	if v == nil {
		return version.ErrClosed
	}
	if used := v.Memtables[0].Size(); used == 0 || used+int64(size) <= p.versions.Settings.MemtableSize {
		return nil
	}
	if err := p.scheduler.WaitForRoom(); err != nil {
		return err
	}
	return p.Rotate()
}

func (p *Pipeline) writeRecord(log *activeLog, firstSeq uint64, group []*request) error {
	binary.LittleEndian.PutUint64(p.seqBuf[:], firstSeq)
	p.parts = append(p.parts[:0], p.seqBuf[:])
	defer func() { clear(p.parts) }()
	for _, r := range group {
		p.parts = append(p.parts, r.Data)
		for e := range r.entries {
			log.memtable.PrefetchSlot(e.Key)
		}
	}
	if err := log.Append(p.parts...); err != nil {
		return p.versions.Fail(err)
	}
	if p.sync {
		if err := p.syncLog(log); err != nil {
			return err
		}
	}
	end := log.End()
	p.LogBytes.Add(end.Offset - log.memtable.LogSize.Swap(end.Offset))
	log.memtable.LogLength.Store(end.Length)
	return nil
}
