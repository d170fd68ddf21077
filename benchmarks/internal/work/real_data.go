package work

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/siftkv/siftkv/benchmarks/internal/dataset"
	"github.com/siftkv/siftkv/benchmarks/internal/engine"
)

// textCorpus is the source of Go's standard library, unless the job names a directory.
func textCorpus(s *session) ([]byte, error) {
	dir := s.CorpusDir
	if dir == "" {
		root, err := goOutput("env", "GOROOT")
		if err != nil {
			return nil, err
		}
		dir = filepath.Join(strings.TrimSpace(string(root)), "src")
	}
	return s.Dataset.ReadFiles(dir, ".go", ".md", ".txt")
}

// jsonCorpus is Go's description of its standard library, unless the job names a directory.
func jsonCorpus(s *session) ([]byte, error) {
	if s.CorpusDir == "" {
		return goOutput("list", "-json", "std")
	}
	return s.Dataset.ReadFiles(s.CorpusDir, ".json", ".jsonl")
}

func goOutput(args ...string) ([]byte, error) {
	cmd := exec.Command("go", args...)
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%s: %w; --corpus needs no Go installation", cmd, err)
	}
	return out, nil
}

// realData is a work that shows what compression costs and saves. It loads a
// new store with real data, and reads it with almost no block cache.
type realData struct {
	read func(*session) ([]byte, error)
}

func (w realData) run(s *session) (err error) {
	data, err := w.read(s)
	if err != nil {
		return err
	}
	corpus, err := dataset.NewCorpus(s.Dataset, data)
	if err != nil {
		return err
	}
	c := s.configFor(uncached)
	c.Dir = filepath.Join(s.Dir, s.work.Name)
	defer func() { err = errors.Join(err, os.RemoveAll(c.Dir)) }()
	if err := s.withStore(c, func(store engine.Store) error { return s.loadCorpus(store, corpus) }); err != nil {
		return err
	}
	return s.withStore(c, func(store engine.Store) error {
		size, err := directorySize(c.Dir)
		if err != nil {
			return err
		}
		return errors.Join(
			s.reportValue(row{"-disk", s.work.Title + ": disk use", "bytes per key"}, float64(size)/float64(s.Dataset.Keys)),
			s.lookUpCorpus(store, corpus),
			s.scanCorpus(store, corpus),
		)
	})
}

// withStore calls f with a store that is apart from the session's own.
func (s *session) withStore(c engine.Config, f func(engine.Store) error) (err error) {
	store, err := s.open(c)
	if err != nil {
		return err
	}
	defer closing(store, &err)
	return f(store)
}

func (s *session) loadCorpus(store engine.Store, corpus dataset.Corpus) error {
	b := newBatcher(s.Dataset, s.cursor(shuffled, 0, 1))
	b.fill = func(value []byte, rank int, _ []byte) { copy(value, corpus.Value(rank)) }
	var elapsed time.Duration
	err := s.profile(engine.ReadOptions{}, func() (err error) {
		elapsed, err = b.writeAndSettle(store)
		return err
	})
	if err != nil {
		return err
	}
	return s.reportValue(row{"", s.work.Title + ": random load, compaction included", "ns"}, float64(elapsed)/float64(s.Dataset.Keys))
}

func (s *session) lookUpCorpus(store engine.Store, corpus dataset.Corpus) (err error) {
	reader, err := store.NewReader(engine.ReadOptions{})
	if err != nil {
		return err
	}
	defer closing(reader, &err)
	keys := s.cursor(uniform, 0, 1)
	return s.timeRow(row{"-present", s.work.Title + ": present key, uncached", "ns"}, func() (int, error) {
		key, rank := keys.Next()
		value, err := reader.Find(key)
		if err == nil && !bytes.Equal(value, corpus.Value(rank)) {
			err = fmt.Errorf("key %q: missing, or has the wrong value", key)
		}
		return 1, err
	})
}

func (s *session) scanCorpus(store engine.Store, corpus dataset.Corpus) (err error) {
	scanner, err := store.NewScanner(false)
	if err != nil {
		return err
	}
	defer closing(scanner, &err)
	set, sorted := s.Dataset, s.Dataset.Sorted()
	return s.timeRow(row{"-scan", s.work.Title + ": full scan, uncached", "ns"}, func() (int, error) {
		keys, got, wrong := sorted.Cursor(0), 0, 0
		err := scanner.Scan(set.AppendKey(nil, 0), set.Keys+1, func(key, value []byte) {
			got++
			if want, rank := keys.Next(); !bytes.Equal(key, want) || !bytes.Equal(value, corpus.Value(rank)) {
				wrong++
			}
		})
		if err == nil && (got != set.Keys || wrong > 0) {
			err = fmt.Errorf("full scan: got %d entries, of which %d are wrong; want %d", got, wrong, set.Keys)
		}
		return got, err
	})
}
