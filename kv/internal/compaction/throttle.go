package compaction

import (
	"errors"
	"fmt"
	"math"
	"runtime"
	"syscall"
	"time"

	"github.com/siftkv/siftkv/kv/internal/version"
	"github.com/siftkv/siftkv/manifest"
	"github.com/siftkv/siftkv/vfs"
	"github.com/siftkv/siftkv/wal"
)

// Writers slow down once the memtables hold two full ones' worth, and stop at three.
const slowMemtables, maxMemtables = 2, 3

// runLimits is how many flushed runs start a leveled compaction while writes go on, and
// from how many runs of small values writers slow down.
type runLimits struct{ trigger, slow int }

var usualRunLimits = runLimits{trigger: 12, slow: 22}

const (
	// Writers also slow down from this many runs of any kind.
	slowRunsInAll = 52
	// They slow down more with each further run, and stop at this many further ones.
	runsToStop = 12
)

// Filters make a run cheap for a lookup, but an iterator has to seek in every one.
func (s *Scheduler) runLimits() runLimits {
	if s.versions.Settings.Compaction != manifest.Tiered && s.scanTicks.Load() > 0 {
		return runLimits{trigger: 5, slow: 10}
	}
	return usualRunLimits
}

// excessRuns returns how far v is beyond the number of runs from which writers slow down.
func excessRuns(v *version.Version, limits runLimits) int {
	return max(smallValueRuns(v)-limits.slow, len(v.Runs)-slowRunsInAll)
}

func smallValueRuns(v *version.Version) (count int) {
	for _, run := range v.Runs {
		if !version.HasLargeValues(run) {
			count++
		}
	}
	return count
}

// NoteScan says that an iterator has been made, which counts for the next few ticks.
func (s *Scheduler) NoteScan() {
	const ticks = 3
	if s.scanTicks.Load() < ticks {
		s.scanTicks.Store(ticks)
	}
}

// ErrReserved is the error for a put that would take the space that compaction needs.
var ErrReserved = fmt.Errorf("%w, but for a reserve that lets deletes free space: %w", wal.ErrNoSpace, syscall.ENOSPC)

// space is what the free space on the disk means for the store.
type space struct {
	// tableBytes is the size of a full memtable, and of a table before compression.
	// It is MemtableSize, unless that is too much for the disk.
	tableBytes int64
	// room is the free space beyond what one flush and one slice of a sweep can need.
	room int64
}

const unknownRoom = math.MaxInt64 / 2

func (s space) isShort() bool { return s.room < 2*s.tableBytes }

func (s *Scheduler) measureSpace(v *version.Version) space {
	size := s.versions.Settings.MemtableSize
	free, known := s.versions.Dir.FreeBytes()
	if !known {
		return space{size, unknownRoom}
	}
	size = min(size, max((runBytes(v.Runs...)+free)/64, 16<<10))
	s.versions.MemtableLimit.Store(size)
	room := free - 2*size
	for _, run := range v.Runs {
		room -= run.LargestTable
	}
	return space{size, room}
}

// MemtableLimit returns the size at which a memtable is full.
func (s *Scheduler) MemtableLimit() int64 { return s.versions.MemtableLimit.Load() }

// throttle is the state of Admit, which has one caller at a time.
type throttle struct {
	unpaced int64         // bytes admitted since the pressure was last looked at
	owed    time.Duration // a delay that has built up
	commits int           // since the last delay

	// When the writer last looked for readers to yield to, and what they had done by then.
	lookedAt time.Time
	reads    Reads

	// The bytes of puts, or of deletes alone, to admit before the disk is looked at again.
	spaceLeft, deletesLeft int64
	diskPressure           float64
}

// Admit holds back the writer of size bytes as far as flushes and compactions need.
// The delay grows smoothly with their backlog, so that many writes wait a little and
// none waits long. It refuses puts that would leave compaction no room on the disk.
func (s *Scheduler) Admit(size int64, hasPuts bool) error {
	t, limit := &s.throttle, s.MemtableLimit()
	t.commits++
	t.unpaced += size
	t.spaceLeft -= size
	t.deletesLeft -= size
	if t.spaceLeft < 0 && (hasPuts || t.deletesLeft < 0) {
		if err := s.checkSpace(size, hasPuts); err != nil {
			return err
		}
	}
	if t.unpaced < min(limit/64, 32<<10) {
		return nil
	}
	v, err := s.waitUntil(&s.flusher, func(v *version.Version) bool {
		return !v.IsFlushing() || memtableBytes(v)+size <= maxMemtables*limit
	})
	if err == nil && !hasRoomForARun(v) {
		v, err = s.waitUntil(&s.compactor, hasRoomForARun)
	}
	if err != nil {
		t.spaceLeft = 0
		return err
	}
	s.pace(size, max(
		(float64(memtableBytes(v))/float64(limit)-slowMemtables)/(maxMemtables-slowMemtables),
		float64(excessRuns(v, s.runLimits()))/runsToStop,
		t.diskPressure,
	))
	return nil
}

// hasRoomForARun ignores scans, so that the first one cannot stop writers all at once.
func hasRoomForARun(v *version.Version) bool { return excessRuns(v, usualRunLimits) < runsToStop }

func memtableBytes(v *version.Version) (sum int64) {
	for _, m := range v.Memtables {
		sum += m.Size()
	}
	return sum
}

// pace delays the writer for the bytes just admitted. At a pressure of one half, that
// takes as long as flushing them will, and toward 1 it takes ever longer.
func (s *Scheduler) pace(size int64, pressure float64) {
	t := &s.throttle
	pressure = min(max(pressure, 0), 0.95)
	t.owed += time.Duration(float64(t.unpaced) * float64(s.flushPicosPerByte.Load()) / 1000 * pressure / (1 - pressure))
	t.unpaced = 0
	s.yieldToReaders()
	if t.owed < t.shortestDelay(size) {
		return
	}
	start := time.Now()
	// A brief sleep tends to keep its processor, which must not be the only one.
	if t.owed < time.Millisecond && runtime.GOMAXPROCS(0) > 1 {
		sleepBriefly(t.owed)
	} else {
		select {
		case <-time.After(t.owed):
		case <-s.stop:
		}
	}
	s.Stalls.Add(1)
	s.StallNanoseconds.Add(int64(time.Since(start)))
	t.owed, t.commits = 0, 0
}

// yieldToReaders lets other goroutines run. Go preempts whatever runs on a processor that has not
// switched goroutines for 10 ms, even a reader that has only just woken there. That reader then
// waits behind all the busy ones. But the writer may wait for milliseconds after a yield, so it
// yields only if the store is being read.
func (s *Scheduler) yieldToReaders() {
	t := &s.throttle
	if time.Since(t.lookedAt) < 3*time.Millisecond {
		return
	}
	if reads := s.reads(); reads != t.reads || reads.OpenIterators > 0 || s.scanTicks.Load() > 0 {
		t.reads = reads
		runtime.Gosched()
	}
	t.lookedAt = time.Now()
}

// shortestDelay is how much delay builds up before a commit of size bytes serves it. For small
// commits, delays are spaced out to keep them off the 99.9th percentile. For large ones they are
// due too often for that, so they are kept short instead.
func (t *throttle) shortestDelay(size int64) time.Duration {
	switch {
	case size >= 1<<10:
		return 100 * time.Microsecond
	case t.commits >= 2000:
		return time.Millisecond
	default:
		return 3 * time.Millisecond
	}
}

// checkSpace has space reclaimed if there is too little. Deletes go ahead whatever
// comes of that, and may use what is kept back from puts, since they are the way out.
func (s *Scheduler) checkSpace(size int64, hasPuts bool) error {
	var now space
	enough := false
	measure := func() bool {
		if v := s.versions.Current(); v != nil {
			now = s.measureSpace(v)
		}
		// A write takes its size twice: in the log, and then in a table.
		enough = now.room > 2*size || !hasPuts && now.room > -now.tableBytes/2
		return enough
	}
	// Work that found the disk full need not wait out its backoff once there is room.
	if !measure() || now.room != unknownRoom && vfs.IsFull(s.Err()) {
		if err := s.settle(measure); !enough && hasPuts {
			return errors.Join(ErrReserved, err)
		}
	}
	s.throttle.spaceLeft = min(now.room/4, now.tableBytes/4)
	s.throttle.deletesLeft = now.tableBytes / 8
	s.throttle.diskPressure = 0
	if now.isShort() {
		s.compactor.signal()
		if s.Backlog.Load() > 0 {
			s.throttle.diskPressure = 1 - float64(now.room)/float64(2*now.tableBytes)
		}
	}
	return nil
}

// waitUntil stops the caller while a worker is behind. If the worker is failing, it
// returns that error instead.
func (s *Scheduler) waitUntil(w *worker, caughtUp func(*version.Version) bool) (*version.Version, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for first := true; ; first = false {
		v := s.versions.Current()
		switch {
		case s.versions.Closing():
			return nil, version.ErrClosed
		case caughtUp(v):
			return v, nil
		case w.err != nil:
			return nil, fmt.Errorf("no room for writes: %w", w.err)
		case first:
			s.Stalls.Add(1)
		}
		start := time.Now()
		s.progress.Wait()
		s.StallNanoseconds.Add(int64(time.Since(start)))
	}
}
