package main_test

import (
	"bytes"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/siftkv/siftkv/kv"
)

func TestReadingCommandsBesideABusyWriter(t *testing.T) {
	const keys = 200
	dir := t.TempDir()
	db, err := kv.Open(dir, &kv.Options{MemtableSize: 16 << 10, NoSync: true})
	must(t, err)
	// Each batch replaces every key, so a reader must see them all with one value.
	replace := func(round int) error {
		var batch kv.Batch
		batch.DeleteRange(kv.Range{})
		for i := range keys {
			batch.Put(fmt.Appendf(nil, "key%d", round%7*50+i), fmt.Appendf(nil, "round%d.", round))
		}
		return db.Write(&batch)
	}
	must(t, replace(0))
	var stop atomic.Bool
	var writer sync.WaitGroup
	var writeErr error
	writer.Go(func() {
		for round := 1; writeErr == nil && !stop.Load(); round++ {
			writeErr = replace(round)
		}
	})
	defer func() {
		stop.Store(true)
		writer.Wait()
		must(t, writeErr, db.Close())
	}()

	for i := range 20 {
		backup := filepath.Join(t.TempDir(), "backup")
		run(t, nil, io.Discard, "backup", dir, backup, fmt.Sprint("--link=", i%2 == 0))
		for _, store := range []string{dir, backup} {
			var rows, count bytes.Buffer
			run(t, nil, &rows, "scan", store)
			run(t, nil, &count, "count", store)
			if value := strings.Fields(rows.String())[1]; strings.Count(rows.String(), value) != keys || count.String() != fmt.Sprintln(keys) {
				t.Fatalf("%s has %s keys: %s", store, &count, &rows)
			}
			run(t, nil, io.Discard, "verify", store)
			run(t, nil, io.Discard, "stats", store)
			run(t, nil, io.Discard, "explain", store, "key200")
			run(t, nil, io.Discard, "inspect", filepath.Join(store, "MANIFEST"))
		}
	}
}
