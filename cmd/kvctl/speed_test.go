package main_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/siftkv/siftkv/cmd/kvctl/internal/rows"
	"github.com/siftkv/siftkv/kv"
)

// Each benchmark times the library and kvctl in turn on the same rows, from Open
// to Close. Its "speed" is kvctl's as a share of the library's.

var rowCount = flag.Int("rows", 1_000_000, "rows in each benchmark")

// row holds no pointer, so that the collector does not spend the time on it.
type row struct {
	key   [16]byte
	value [100]byte
}

// makeRows returns 16-byte keys with 100-byte values that compress to about half.
func makeRows(shuffled bool) []row {
	random, all := rand.New(rand.NewPCG(1, 2)), make([]row, *rowCount)
	numbers := random.Perm(*rowCount)
	if !shuffled {
		slices.Sort(numbers)
	}
	for i, n := range numbers {
		half := fmt.Sprintf("%016x %016x %016x", random.Uint64(), random.Uint64(), random.Uint64())
		copy(all[i].key[:], fmt.Sprintf("user%012d", n))
		copy(all[i].value[:], half+half)
	}
	return all
}

// load ends as import does: by default, with the compactions due.
func load(b *testing.B, dir string, all []row, settle bool) {
	db, err := kv.Open(dir, &kv.Options{NoSync: true})
	must(b, err)
	must(b, db.Ingest(func(in *kv.Ingester) error {
		for i := range all {
			if err := in.Put(all[i].key[:], all[i].value[:]); err != nil {
				return err
			}
		}
		return nil
	}))
	if settle {
		must(b, db.Settle())
	}
	must(b, db.Close())
}

type side struct {
	name string
	run  func()
}

// compare calls tidy, untimed, before each side.
func compare(b *testing.B, tidy func(), sides ...side) {
	took := make([]time.Duration, len(sides))
	for b.Loop() {
		for i, side := range sides {
			tidy()
			runtime.GC()
			start := time.Now()
			side.run()
			took[i] += time.Since(start)
		}
	}
	b.ReportMetric(0, "ns/op")
	for i, side := range sides {
		b.ReportMetric(float64(took[i])/float64(b.N)/float64(*rowCount), side.name+"-ns/row")
		if i > 0 {
			b.ReportMetric(float64(took[0])/float64(took[i]), side.name+"-speed")
		}
	}
}

func BenchmarkImport(b *testing.B) {
	for _, order := range []string{"sorted", "shuffled"} {
		for _, format := range []string{"jsonl", "csv"} {
			for _, settle := range []bool{true, false} {
				b.Run(fmt.Sprintf("%s/%s/compact=%v", order, format, settle), func(b *testing.B) {
					all, dir := makeRows(order == "shuffled"), filepath.Join(b.TempDir(), "store")
					args := []string{"import", dir, saveRows(b, all, format), "--key", "key", "--value", "value", fmt.Sprint("--no-compact=", !settle)}
					compare(b, func() { must(b, os.RemoveAll(dir)) },
						side{"library", func() { load(b, dir, all, settle) }},
						side{"kvctl", func() { run(b, nil, nil, args...) }})
				})
			}
		}
	}
}

func saveRows(b *testing.B, all []row, format string) (name string) {
	file := make([]byte, 0, 140*len(all))
	if format == "csv" {
		file = append(file, "key,value\n"...)
	}
	for _, r := range all {
		if format == "csv" {
			file = fmt.Appendf(file, "%s,%s\n", r.key[:], r.value[:])
		} else {
			file = rows.AppendJSON(file, r.key[:], r.value[:], time.Time{})
		}
	}
	name = filepath.Join(b.TempDir(), "rows."+format)
	must(b, os.WriteFile(name, file, 0o600))
	return name
}

func BenchmarkExport(b *testing.B) {
	for _, values := range []string{"text", "json"} {
		all, dir := makeRows(false), b.TempDir()
		for i := 0; values == "json" && i < len(all); i++ {
			v := all[i].value
			copy(all[i].value[:], fmt.Sprintf(`{"id":"%s","name":"%s","city":"%s"}`, v[:16], v[17:43], v[50:79]))
		}
		load(b, dir, all, false)
		run(b, nil, nil, "compact", dir)
		file := filepath.Join(b.TempDir(), "file")
		for _, name := range []string{os.DevNull, file} {
			b.Run(values+"/"+filepath.Base(name), func(b *testing.B) {
				compare(b, func() { must(b, os.RemoveAll(file)) },
					side{"library", func() { scan(b, dir) }},
					side{"kvctl", func() {
						out, err := os.Create(name)
						must(b, err)
						run(b, nil, out, "export", dir)
						must(b, out.Close())
					}})
			})
		}
	}
}

func scan(b *testing.B, dir string) {
	// A full scan is quickest with the cache off.
	db, err := kv.Open(dir, &kv.Options{ReadOnly: true, CacheSize: 1})
	must(b, err)
	it, count := db.NewIterator(kv.Range{}), 0
	for range it.All() {
		count++
	}
	if must(b, it.Close(), db.Close()); count != *rowCount {
		b.Fatalf("scanned %d rows", count)
	}
}
