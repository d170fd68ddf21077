package playground

import (
	"errors"
	"fmt"
	"net/url"
	"sync"

	"github.com/siftkv/siftkv/filterblock"
	"github.com/siftkv/siftkv/kv"
	"github.com/siftkv/siftkv/vfs"
)

const storeDir = "playground"

// session is the store, and what the student last did with it. Every browser tab
// shares the one session.
type session struct {
	mu sync.Mutex // guards all of it, for the whole of an action or a page

	fs       vfs.FS
	db       *kv.DB
	settings settings
	samples  int // the sample keys written so far
	ghosts   int // the absent keys tried so far in search of false positives
	latest   result
}

// result is what the page says of the latest action.
type result struct {
	Key, Value string // to leave in the form
	Notes      []string
	Err        error
	lookUp     bool // the page is to show the path of a lookup of Key
	before     tree // the store before the action, or nil if the action made it
}

func newSession() (*session, error) {
	s := &session{}
	return s, s.create()
}

// create makes a store with three overlapping tables, and a few writes in its
// memtable. The oldest is the largest, so that tiered compaction lets a student
// flush a few small tables before it merges them all.
func (s *session) create() error {
	s.fs = vfs.NewMem()
	s.samples = 0
	s.ghosts = 0
	if err := s.open(settings{BitsPerKey: 10, Compaction: kv.Tiered}); err != nil {
		return err
	}
	for _, count := range []int{250, samplesPerTable, samplesPerTable} {
		if err := s.db.Write(s.nextSamples(count)); err != nil {
			return err
		}
		if err := s.db.Flush(); err != nil {
			return err
		}
	}
	return s.db.Write(s.nextSamples(3))
}

func (s *session) open(to settings) error {
	policy := filterblock.None()
	if to.BitsPerKey > 0 {
		policy = filterblock.Bloom(float64(to.BitsPerKey))
	}
	// With the block cache off, a lookup reads every block that it needs.
	db, err := kv.Open(storeDir, &kv.Options{FS: s.fs, Filter: policy, Compaction: to.Compaction, CacheSize: 1})
	if err != nil {
		return err
	}
	s.db = db
	s.settings = to
	return nil
}

func (s *session) close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.db.Close()
}

// run does an action, and keeps its result for the page.
func (s *session) run(act action, form url.Values) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.latest = result{Key: form.Get("key"), Value: form.Get("value")}
	// Settle does now what the store would do by itself in a second or two. The
	// store is then at rest, so the page stays true until the next action.
	s.latest.Err = errors.Join(s.do(act, form), s.db.Settle())
}

func (s *session) do(act action, form url.Values) (err error) {
	s.latest.before, err = readTree(s.fs)
	if err != nil {
		return err
	}
	// Every button applies the settings that the student can see beside it.
	if form.Has("bits") {
		if err := s.changeSettings(form); err != nil {
			return err
		}
	}
	now, err := readTree(s.fs)
	if err != nil {
		return err
	}
	return act(s, now)
}

func (s *session) note(format string, args ...any) {
	s.latest.Notes = append(s.latest.Notes, fmt.Sprintf(format, args...))
}
