package commit

import (
	"cmp"
	"errors"

	"github.com/siftkv/siftkv/manifest"
	"github.com/siftkv/siftkv/wal"
)

// openLog returns the log if the store takes writes. The caller holds p.mu.
func (p *Pipeline) openLog() (*activeLog, error) {
	if err := p.versions.Writable(); err != nil {
		return nil, err
	}
	if p.active.Load() == nil {
		log, err := p.versions.ResumeLog()
		if err != nil {
			return nil, err
		}
		p.active.Store(&activeLog{log, p.versions.Current().Memtables[0]})
	}
	return p.active.Load(), nil
}

// Sync makes all earlier writes durable. Writers do not wait for it.
func (p *Pipeline) Sync() error {
	// If the log has just been replaced, it was synced first.
	log := p.active.Load()
	if err := p.versions.Writable(); err != nil || log == nil {
		return err
	}
	return p.syncLog(log)
}

func (p *Pipeline) syncLog(log *activeLog) error {
	end := log.End()
	if err := log.Sync(); err != nil {
		return p.versions.Fail(err)
	}
	return p.versions.RecordLog(manifest.Log{Number: log.memtable.LogNumber, Synced: end.Offset, Length: end.Length})
}

// Rotate freezes the memtable, unless it is empty, and starts a new one with a
// new log. It leaves the old one to the scheduler to flush.
func (p *Pipeline) Rotate() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	old, err := p.openLog()
	if err != nil || old.memtable.Size() == 0 {
		return err
	}
	// Otherwise a power cut could keep later writes and lose earlier ones.
	if err := old.Sync(); err != nil {
		return p.versions.Fail(err)
	}
	number, log, err := p.versions.CreateLog()
	if err != nil {
		return err
	}
	edit := &manifest.Edit{Logs: []manifest.Log{old.final(), {Number: number, Synced: wal.HeaderBytes}}}
	if err := p.versions.Apply(edit, nil); err != nil {
		if errors.Is(err, wal.ErrNoSpace) {
			defer p.versions.DiscardFile(manifest.FileName(number, manifest.LogExt))
		}
		return errors.Join(err, log.Close())
	}
	p.active.Store(&activeLog{log, p.versions.Current().Memtables[0]})
	if err := errors.Join(old.Trim(), old.Close()); err != nil {
		p.versions.Logger.Warn("cannot close a synced log", "error", err)
	}
	old.memtable.LogLength.Store(old.End().Length)
	old.memtable.Frozen.Store(true)
	p.scheduler.WakeFlusher()
	return nil
}

// final describes a log that is synced and complete. Once the manifest has this,
// the file may be trimmed.
func (l *activeLog) final() manifest.Log {
	return manifest.Log{Number: l.memtable.LogNumber, Synced: l.End().Offset}
}

// Close frees the writers that wait for a key, and makes all writes durable.
// The version set must have begun to close.
func (p *Pipeline) Close() error {
	p.closeKeyLocks()
	p.mu.Lock()
	defer p.mu.Unlock()
	log := p.active.Load()
	if log == nil {
		return p.versions.Failure()
	}
	return errors.Join(p.finishLog(log), log.Close())
}

func (p *Pipeline) finishLog(log *activeLog) error {
	if err := cmp.Or(log.Sync(), p.versions.Failure()); err != nil {
		return p.versions.Fail(err)
	}
	err := p.versions.Apply(&manifest.Edit{Logs: []manifest.Log{log.final()}}, nil)
	if errors.Is(err, wal.ErrNoSpace) {
		return nil // the next Open treats it as a crash, and loses nothing
	} else if err != nil {
		return err
	}
	return log.Trim()
}
