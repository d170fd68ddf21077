package commit

import (
	"errors"
	"slices"
	"time"

	"github.com/siftkv/siftkv/kv/internal/version"
	"github.com/siftkv/siftkv/manifest"
	"github.com/siftkv/siftkv/wal"
)

// Sync makes all earlier writes durable. Writers do not wait for it.
func (p *Pipeline) Sync() error {
	v := p.versions.Current()
	if err := p.versions.Writable(); err != nil {
		return err
	}
	return p.syncLogs(v)
}

// syncLogs goes from the oldest, because recovery trusts all before a synced log.
func (p *Pipeline) syncLogs(v *version.Version) error {
	// Once a log has a record, those before it are complete.
	newest := slices.IndexFunc(v.Memtables, func(m *version.Memtable) bool { return m.LogEnd().Offset > wal.HeaderBytes })
	for i := len(v.Memtables) - 1; i >= newest && newest >= 0; i-- {
		if err := p.syncLog(v.Memtables[i]); err != nil {
			return err
		}
	}
	return nil
}

func (p *Pipeline) syncLog(m *version.Memtable) error {
	log := m.Log()
	if log == nil || log.IsSynced() {
		return nil // a log that has not been opened is as Open left it
	}
	end, start := log.End(), time.Now()
	if err := log.Sync(); err != nil {
		return p.versions.Fail(err)
	}
	p.Syncs.Add(1)
	p.SyncNanoseconds.Add(int64(time.Since(start)))
	return p.versions.RecordLog(manifest.Log{Number: m.LogNumber, Synced: end.Offset, Length: end.Length})
}

// orderSpare has the next log made in the background once m is three quarters full. That
// takes three syncs, which the writer that fills m should not wait for. They are slow
// beside a flush, so then they start sooner.
func (p *Pipeline) orderSpare(m *version.Memtable) {
	limit := p.scheduler.MemtableLimit()
	if p.spareFor == m.LogNumber || m.Size() < limit/4 || m.Size() < limit/4*3 && !p.versions.Current().IsFlushing() {
		return
	}
	p.spareFor = m.LogNumber
	go func() {
		p.rotateMu.Lock()
		defer p.rotateMu.Unlock()
		if err := p.addSpare(m); err != nil && !errors.Is(err, version.ErrClosed) {
			p.versions.Logger.Warn("cannot make the next log yet", "error", err)
		}
	}()
}

// addSpare makes sure that an empty memtable and its log follow m. The caller holds rotateMu.
func (p *Pipeline) addSpare(m *version.Memtable) error {
	if err := p.versions.Writable(); err != nil || p.versions.Current().Memtables[0] != m {
		return err
	}
	return p.versions.AddLog()
}

// Rotate freezes a memtable for the scheduler to flush, unless it is empty or frozen
// already, and sends later writes to the next. It does not sync the old log: unless
// someone calls Sync, the flush deletes that before it ever reaches the disk.
func (p *Pipeline) Rotate(m *version.Memtable) error {
	p.rotateMu.Lock()
	defer p.rotateMu.Unlock()
	if m.Size() == 0 || m.Frozen.Load() {
		return nil
	}
	if err := p.addSpare(m); err != nil {
		return err
	}
	p.mu.Lock()
	// A program that scans now and then will most likely do so again.
	const rememberedFor = 64 // memtables
	if m.WasScanned() {
		p.expectScansFor = rememberedFor
	}
	if p.expectScansFor > 0 {
		p.expectScansFor--
		p.versions.Current().Memtables[0].ExpectScans()
	}
	m.Frozen.Store(true)
	p.mu.Unlock()
	p.scheduler.WakeFlusher()
	p.versions.Logger.Info("switched logs", "writes", p.Writes.Load(), "commits", p.Commits.Load(),
		"syncs", p.Syncs.Load(), "sync_time", time.Duration(p.SyncNanoseconds.Load()))
	return nil
}

// Close makes all writes durable and closes the logs. The version set must have begun to close.
func (p *Pipeline) Close() error {
	p.rotateMu.Lock()
	defer p.rotateMu.Unlock()
	p.mu.Lock()
	defer p.mu.Unlock()
	// Even after a failure, the writes that were acknowledged should be kept if they can be.
	err := p.syncLogs(p.versions.Current())
	return errors.Join(err, p.versions.CloseLogs())
}
