package work

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"sync"
	"time"

	"github.com/siftkv/siftkv/benchmarks/internal/dataset"
	"github.com/siftkv/siftkv/benchmarks/internal/engine"
	"github.com/siftkv/siftkv/benchmarks/internal/result"
)

// Job is what one process measures: one engine on one dataset.
type Job struct {
	Engine     string
	Dataset    dataset.Set
	Works      []string // as for Select
	Dir        string   // empty, and the caller's to remove
	Rounds     int
	RoundTime  time.Duration
	CorpusDir  string // if set, holds the real text and JSON, which otherwise come from the Go installation
	ProfileDir string // if set, gets a CPU profile of each timed work
}

// keyChoice names one of a session's lists of keys.
type keyChoice int

const (
	uniform keyChoice = iota
	zipfian
	absent
	shuffled
	newKeys
	keyChoices
)

// session is a Job in progress.
type session struct {
	Job
	engine engine.Engine
	emit   func(result.Result) error
	lists  [keyChoices]func() *dataset.List // each made on first use

	isRound bool // this process runs one round for inNewProcesses

	work   Work
	state  state
	config engine.Config
	store  engine.Store     // nil while the state is closed
	loaded map[string]int64 // the directories that hold the dataset, and the bytes written to load each
}

// Run does the job and passes each result to emit. A wrong answer ends it with an error.
// It calls pause before and after each work's timed part, skipped works too.
func (j Job) Run(emit func(result.Result) error, pause func() error) (err error) {
	e, err := engine.Named(j.Engine)
	if err != nil {
		return err
	}
	works, err := Select(j.Works)
	if err != nil {
		return err
	}
	s := &session{Job: j, engine: e, emit: emit, loaded: map[string]int64{}}
	s.resetLists()
	defer func() { err = errors.Join(err, s.enter(closed)) }()

	for _, s.work = range works {
		for _, step := range []func(*session) error{(*session).prepare, s.work.run} {
			if s.work.suits(e) {
				if err := step(s); err != nil {
					return fmt.Errorf("%s: %w", s.work.Name, err)
				}
			}
			if err := pause(); err != nil {
				return err
			}
		}
	}
	return nil
}

// resetLists frees the lists of keys that have been made.
func (s *session) resetLists() {
	s.lists[uniform] = sync.OnceValue(s.Dataset.Uniform)
	s.lists[zipfian] = sync.OnceValue(s.Dataset.Zipfian)
	s.lists[absent] = sync.OnceValue(s.Dataset.Absent)
	s.lists[shuffled] = sync.OnceValue(s.Dataset.Shuffled)
	s.lists[newKeys] = sync.OnceValue(s.Dataset.NewKeys)
}

func (s *session) prepare() error { return s.enter(s.work.state) }

// report emits a figure for the current work, as read with o.
func (s *session) report(o engine.ReadOptions, r result.Result) error {
	return s.reportRow(s.mainRow(), o, r)
}

// row describes one of a work's rows. Its name is the work's name and the suffix.
type row struct{ suffix, title, unit string }

func (s *session) reportRow(row row, o engine.ReadOptions, r result.Result) error {
	r.Dataset = s.Dataset
	r.Engine = s.column(o)
	r.Work = s.work.Name + row.suffix
	r.Title = row.title
	r.Unit = row.unit
	return s.emit(r)
}

// reportValue emits a figure that has no rounds and no caveat.
func (s *session) reportValue(row row, value float64) error {
	return s.reportRow(row, engine.ReadOptions{}, result.Result{Value: value})
}

// reportUnsynced is reportValue for a figure that unsynced writes dominate.
func (s *session) reportUnsynced(row row, value float64) error {
	return s.reportRow(row, engine.ReadOptions{}, result.Result{Value: value, Caveat: s.unsyncedCaveat()})
}

// mainRow is the row that report fills.
func (s *session) mainRow() row { return row{title: s.work.Title, unit: s.work.Unit} }

// unsyncedCaveat is the caveat for a figure that unsynced Puts dominate.
func (s *session) unsyncedCaveat() string {
	if s.engine.LosesUnsynced {
		return "its unsynced writes do not survive a kill"
	}
	return ""
}

// column names the engine, and its way of reading if it has two.
func (s *session) column(o engine.ReadOptions) string {
	if o.Seek {
		return s.Engine + "-seek"
	}
	return s.Engine
}

// cursor returns one thread's place in a list. Each work starts elsewhere, so
// that none finds in a cache just the keys that the last one left there.
func (s *session) cursor(keys keyChoice, thread, threads int) *dataset.Cursor {
	list := s.lists[keys]()
	start := int(crc32.ChecksumIEEE([]byte(s.work.Name)))
	return list.Cursor(start + thread*list.Len()/threads)
}

// closing closes c and adds its error to *err.
func closing(c io.Closer, err *error) { *err = errors.Join(*err, c.Close()) }
