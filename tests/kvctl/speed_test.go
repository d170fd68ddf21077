package kvctl_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/siftkv/siftkv/internal/rows"
	"github.com/siftkv/siftkv/kv"
)

// Each benchmark times the library and kvctl in turn on the same rows, from Open
// to Close. Its "speed" is kvctl's as a share of the library's.

const benchRows = 1_000_000

type row struct{ key, value []byte }

// makeRows returns 16-byte keys with 100-byte values that compress to about half.
func makeRows(shuffled bool) []row {
	random, all := rand.New(rand.NewPCG(1, 2)), make([]row, benchRows)
	numbers := random.Perm(benchRows)
	if !shuffled {
		slices.Sort(numbers)
	}
	for i, n := range numbers {
		half := fmt.Sprintf("%016x %016x %016x", random.Uint64(), random.Uint64(), random.Uint64())
		all[i] = row{fmt.Appendf(nil, "user%012d", n), []byte(half + half)}
	}
	return all
}

func load(b *testing.B, dir string, all []row) {
	db, err := kv.Open(dir, &kv.Options{NoSync: true})
	must(b, err)
	var batch kv.Batch
	for i, r := range all {
		if batch.Put(r.key, r.value); batch.Len() == 1000 || i == len(all)-1 {
			must(b, db.Write(&batch))
			batch.Reset()
		}
	}
	must(b, db.Close())
}

// compare calls tidy, untimed, before each side.
func compare(b *testing.B, tidy, library, command func()) {
	var took [2]time.Duration
	for b.Loop() {
		for i, side := range []func(){library, command} {
			tidy()
			runtime.GC()
			start := time.Now()
			side()
			took[i] += time.Since(start)
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(took[0])/float64(b.N)/benchRows, "library-ns/row")
	b.ReportMetric(float64(took[1])/float64(b.N)/benchRows, "kvctl-ns/row")
	b.ReportMetric(float64(took[0])/float64(took[1]), "speed")
}

func BenchmarkImport(b *testing.B) {
	for _, order := range []string{"sorted", "shuffled"} {
		for _, format := range []string{"jsonl", "csv"} {
			b.Run(order+"/"+format, func(b *testing.B) {
				all, dir, name := makeRows(order == "shuffled"), filepath.Join(b.TempDir(), "store"), filepath.Join(b.TempDir(), "rows."+format)
				var file []byte
				if format == "csv" {
					file = []byte("key,value\n")
				}
				for _, r := range all {
					if format == "csv" {
						file = fmt.Appendf(file, "%s,%s\n", r.key, r.value)
					} else {
						file = rows.AppendJSON(file, r.key, r.value)
					}
				}
				must(b, os.WriteFile(name, file, 0o600))
				compare(b, func() { must(b, os.RemoveAll(dir)) }, func() { load(b, dir, all) },
					func() { run(b, nil, nil, "import", dir, name, "--key", "key", "--value", "value") })
			})
		}
	}
}

func BenchmarkExport(b *testing.B) {
	for _, values := range []string{"text", "json"} {
		all, dir := makeRows(false), b.TempDir()
		for i := 0; values == "json" && i < len(all); i++ {
			v := all[i].value
			all[i].value = fmt.Appendf(nil, `{"id":"%s","name":"%s","city":"%s"}`, v[:16], v[17:43], v[50:80])
		}
		load(b, dir, all)
		run(b, nil, nil, "compact", dir)
		for to, name := range map[string]string{"null": os.DevNull, "file": filepath.Join(b.TempDir(), "out")} {
			b.Run(values+"/"+to, func(b *testing.B) {
				out, err := os.Create(name)
				must(b, err)
				compare(b, func() {}, func() { scan(b, dir) }, func() { run(b, nil, out, "export", dir) })
				must(b, out.Close())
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
	if must(b, it.Close(), db.Close()); count != benchRows {
		b.Fatalf("scanned %d rows", count)
	}
}
