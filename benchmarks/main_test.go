package main

import (
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/siftkv/siftkv/benchmarks/internal/engine"
	"github.com/siftkv/siftkv/benchmarks/internal/result"
	"github.com/siftkv/siftkv/benchmarks/internal/work"
)

var quiet = log.New(io.Discard, "", 0)

// TestMain lets the test binary serve as the benchmark's child.
func TestMain(m *testing.M) {
	if _, isChild := os.LookupEnv(jobVariable); isChild {
		main()
		return
	}
	m.Run()
}

func TestEveryEngineDoesEveryWork(t *testing.T) {
	dir := t.TempDir()
	jsonPath := filepath.Join(dir, "results.json")
	var out strings.Builder
	args := []string{"--engines=all", "--keys=3000", "--shapes=url", "--rounds=1", "--round-time=2ms", "--dir", dir, "--json", jsonPath}
	if err := run(t.Context(), args, &out, quiet); err != nil {
		t.Fatal(err)
	}
	saved, err := result.Read(jsonPath)
	if err != nil {
		t.Fatal(err)
	}
	if out.String() != result.Markdown(saved.Results) {
		t.Errorf("the saved results differ from those printed:\n%s", &out)
	}
	rows := result.Tables(saved.Results)[0].Rows
	standard, err := work.Select([]string{work.Standard})
	if err != nil {
		t.Fatal(err)
	}
	if len(rows) != len(standard) {
		t.Fatalf("got %d rows, want %d", len(rows), len(standard))
	}
	for i, row := range rows {
		if _, ok := row.Cells["sift"]; !ok {
			t.Errorf("%s: nothing for sift", row.Work)
		}
		for _, e := range engine.All {
			group, cell := standard[i].Group, row.Cells[e.Name]
			if (group == "reads" || group == "writes" && !e.BTree) && cell.Value <= 0 {
				t.Errorf("%s: nothing for %s", row.Work, e.Name)
			}
		}
		for name, cell := range row.Cells {
			if row.Work == "wasted" && (cell.Value < 1 || cell.Value > 50) {
				t.Errorf("%s makes %.1f unnecessary reads per 1,000, which is unlike 10 bits per key", name, cell.Value)
			}
		}
	}
	if left, err := os.ReadDir(dir); err != nil || len(left) != 1 {
		t.Errorf("the directory should hold only the results, but has %v (%v)", left, err)
	}
}

// measure runs the benchmark quickly, and returns its rows by name.
func measure(t *testing.T, args ...string) map[string]result.Row {
	t.Helper()
	jsonPath := filepath.Join(t.TempDir(), "results.json")
	args = append(args, "--shapes=random", "--rounds=1", "--round-time=2ms", "--dir", t.TempDir(), "--json", jsonPath)
	if err := run(t.Context(), args, io.Discard, quiet); err != nil {
		t.Fatal(err)
	}
	saved, err := result.Read(jsonPath)
	if err != nil {
		t.Fatal(err)
	}
	rows := map[string]result.Row{}
	for _, row := range result.Tables(saved.Results)[0].Rows {
		rows[row.Work] = row
	}
	return rows
}

func TestEveryEngineDoesItsStressWorks(t *testing.T) {
	// The values are large enough to be separated.
	rows := measure(t, "--works=stress", "--engines=all", "--keys=1000", "--value-sizes=2000")
	for _, w := range work.All {
		for _, e := range engine.All {
			want := w.Suite() == work.Stress && !e.BTree && (w.Group != "limits" || e.Name == engine.Sift)
			if cell, ok := rows[w.Name].Cells[e.Name]; ok != want || ok && cell.Value <= 0 {
				t.Errorf("%s on %s: got %+v, want a figure: %t", w.Name, e.Name, cell, want)
			}
		}
	}
}

func TestBytesReadShowValueSeparation(t *testing.T) {
	const valueSize = 120 << 10
	rows := measure(t, "--works=list-keys", "--engines=all", "--keys=100", fmt.Sprint("--value-sizes=", valueSize))
	cells := rows["list-keys-bytes"].Cells
	for _, e := range engine.All {
		if !strings.HasSuffix(e.Name, "-blob") || e.MapsFiles {
			continue
		}
		separated, plain := cells[e.Name].Value, cells[strings.TrimSuffix(e.Name, "-blob")].Value
		if separated > valueSize/100 || plain < valueSize/4 {
			t.Errorf("%s read %.0f bytes per key, and %.0f without value separation", e.Name, separated, plain)
		}
	}
}

func TestCompressionShrinksRealData(t *testing.T) {
	const valueSize = 500
	rows := measure(t, "--works=compression", "--engines=sift,sift-zstd,sift-uncompressed", "--keys=2000", fmt.Sprint("--value-sizes=", valueSize))
	for _, name := range []string{"text-disk", "json-disk"} {
		cells := rows[name].Cells
		zstd, snappy, none := cells["sift-zstd"].Value, cells["sift"].Value, cells["sift-uncompressed"].Value
		if zstd <= 0 || zstd >= snappy || snappy >= valueSize || none <= valueSize {
			t.Errorf("%s: %.0f bytes per key with Zstd, %.0f with Snappy and %.0f with neither", name, zstd, snappy, none)
		}
		if ratio, ok := rows[name].VersusLSM(); ok {
			t.Errorf("%s: a variant of Sift counts as a peer, with the ratio %.2f", name, ratio)
		}
	}
}

func TestALoadWritesItsLogAndItsTables(t *testing.T) {
	const entrySize = 16 + 100
	rows := measure(t, "--works=written,disk", "--engines=sift,sift-tiered", "--keys=3000")
	for _, name := range []string{"sift", "sift-tiered"} {
		if written, disk := rows["written"].Cells[name].Value, rows["disk"].Cells[name].Value; written < entrySize+0.9*disk {
			t.Errorf("%s wrote %.0f bytes per key, and keeps %.0f", name, written, disk)
		}
	}
}

func TestDirIsWhatTheKernelMeans(t *testing.T) {
	far, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	link := filepath.Join(t.TempDir(), "link")
	if err := errors.Join(os.Mkdir(far+"/work", 0o755), os.Symlink(far+"/work", link)); err != nil {
		t.Fatal(err)
	}
	t.Chdir(link)
	for _, dir := range []string{"..", link + "/.."} {
		if p, err := parseFlags([]string{"--dir", dir}); err != nil || p.dir != far {
			t.Errorf("--dir %s gave %s (%v), want %s", dir, p.dir, err, far)
		}
	}
}

func TestAnotherBuildHasItsOwnColumn(t *testing.T) {
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	// The script leaves a trace, which shows that it served the column.
	program := filepath.Join(t.TempDir(), "other")
	script := "#!/bin/sh\ntouch \"$0.ran\"\nexec '" + self + "'\n"
	if err := os.WriteFile(program, []byte(script), 0o755); err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	args := []string{"--engines=sift", "--build=old=" + program, "--works=bits", "--keys=3000", "--shapes=url", "--dir", t.TempDir()}
	if err := run(t.Context(), args, &out, quiet); err != nil {
		t.Fatal(err)
	}
	if _, err := os.Stat(program + ".ran"); err != nil {
		t.Errorf("the other build did not run: %v", err)
	}
	for _, want := range []string{"| sift@old | sift | Best LSM / Sift | sift@old / Sift |", "| - | 1.00 |"} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("no %q in:\n%s", want, &out)
		}
	}
}

func TestBadFlagsAreRefused(t *testing.T) {
	for _, arg := range []string{
		"--engines=none", "--works=none", "--works=", "--shapes=none", "--keys=1", "--value-sizes=1", "--value-sizes=65536",
		"--rounds=0", "--round-time=0", "--dir=" + filepath.Join(t.TempDir(), "none"), "--none", "stray",
		"--build=old", "--build==sh", "--build=old=" + filepath.Join(t.TempDir(), "none"),
	} {
		if _, err := parseFlags([]string{arg}); err == nil {
			t.Errorf("%s was accepted", arg)
		}
	}
}
