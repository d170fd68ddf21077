package tests

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/siftkv/siftkv/kv"
)

// kvbench is the path of the built command.
type kvbench string

type kvbenchPass struct {
	kv.Outcomes
	Lookups           int64
	CacheBytesAtStart int64 `json:"cache_bytes_at_start"`
	MemtableHits      int64 `json:"memtable_hits"`
	CacheHits         int64 `json:"cache_hits"`
	BlockReads        int64 `json:"block_reads"`
	BytesRead         int64 `json:"bytes_read"`
	PrefixRuledOut    int64 `json:"prefix_ruled_out"`
	Kernel            *struct {
		ReadCalls int64 `json:"read_calls"`
		ReadBytes int64 `json:"read_bytes"`
	}
}

type kvbenchPair struct {
	Off kvbenchPass `json:"filters_off"`
	On  kvbenchPass `json:"filters_on"`
}

type kvbenchLevel struct {
	Level, Tables, Keys int64
	BitsPerKey          float64 `json:"bits_per_key"`
	Expected            float64 `json:"expected_false_positive_rate"`
	Measured            float64 `json:"measured_false_positive_rate"`
}

type kvbenchReport struct {
	ReadsAvoided              int64 `json:"reads_avoided"`
	Settings                  struct{ Keys int64 }
	Absent, Present, Replayed kvbenchPair
	Levels                    []kvbenchLevel
	Scans                     struct{ Absent, Present kvbenchPair } `json:"prefix_scans"`
}

func TestKvbench(t *testing.T) {
	bin := filepath.Join(t.TempDir(), "kvbench.exe")
	if out, err := exec.Command("go", "build", "-o", bin, "../cmd/kvbench").CombinedOutput(); err != nil {
		t.Fatalf("go build: %v\n%s", err, out)
	}
	b := kvbench(bin)
	for name, test := range map[string]func(*testing.T){
		"figures": b.testFigures, "screen": b.testScreen, "extremes": b.testExtremes, "bad flags": b.testBadFlags,
		"directory": b.testDirectory, "cold": b.testCold, "signals": b.testSignals, "key files": b.testKeyFiles,
		"existing store": b.testExistingStore, "odd stores": b.testOddStores, "sweep": b.testSweep, "page": b.testPage,
		"joined key files": b.testJoinedKeyFiles, "bad encodings": b.testBadEncodings, "key bytes": b.testKeyBytes,
		"skipped arguments": b.testSkippedArguments, "new volume": b.testNewVolume,
		"live store": b.testLiveStore, "hidden keys": b.testHiddenKeys, "keys that expire meanwhile": b.testKeysExpireMeanwhile,
		"bigtable figures": b.testBigtableFigures, "bigtable screen": b.testBigtableScreen,
		"bigtable flags": b.testBigtableFlags, "prefix scans": b.testPrefixScans,
		"sweep of a store": b.testSweepOfStore, "page through a link": b.testPageThroughLink, "stores through a link": b.testStoresThroughLink,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t)
		})
	}
}

// command gives kvbench a temporary directory of its own, which it must leave empty.
func (b kvbench) command(t *testing.T, args ...string) (cmd *exec.Cmd, tmp string) {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	tmp = t.TempDir()
	t.Cleanup(func() {
		cancel()
		if left, err := os.ReadDir(tmp); err != nil || len(left) > 0 {
			t.Errorf("kvbench %q left %v behind (%v)", args, left, err)
		}
	})
	cmd = exec.CommandContext(ctx, string(b), args...)
	cmd.Env = append(os.Environ(), "TMPDIR="+tmp, "TMP="+tmp)
	return cmd, tmp
}

func (b kvbench) run(t *testing.T, args ...string) (stdout, stderr string, code int) {
	var out, errs bytes.Buffer
	cmd, _ := b.command(t, args...)
	cmd.Stdout, cmd.Stderr = &out, &errs
	must(t, cmd.Start())
	_ = cmd.Wait() // the exit code says it all
	return out.String(), errs.String(), cmd.ProcessState.ExitCode()
}

func (b kvbench) succeeds(t *testing.T, args ...string) string {
	t.Helper()
	stdout, stderr, code := b.run(t, args...)
	if code != 0 || stderr != "" {
		t.Fatalf("kvbench %q: exit code %d, stderr %q", args, code, stderr)
	}
	return stdout
}

func (b kvbench) refuses(t *testing.T, wantCode int, want string, args ...string) {
	t.Helper()
	stdout, stderr, code := b.run(t, args...)
	if code != wantCode || stdout != "" || strings.Count(stderr, "\n") != 1 || !strings.Contains(stderr, want) {
		t.Errorf("kvbench %q: exit code %d, stdout %q, stderr %q; want %d and one line with %q", args, code, stdout, stderr, wantCode, want)
	}
}

// report runs kvbench and checks what must hold for any flags.
func (b kvbench) report(t *testing.T, flags string, args ...string) (r kvbenchReport) {
	t.Helper()
	must(t, json.Unmarshal([]byte(b.succeeds(t, append(strings.Fields("--json "+flags), args...)...)), &r))
	check := func(ok bool, what string) {
		t.Helper()
		if !ok {
			t.Errorf("kvbench %s: want %s in %+v", flags, what, r)
		}
	}
	var avoided int64
	for _, c := range []kvbenchPair{r.Absent, r.Present, r.Replayed} {
		off, on := c.Off, c.On
		avoided += off.BlockReads - on.BlockReads
		check(off.Lookups == on.Lookups && off.OutOfRange == on.OutOfRange && off.Found == on.Found, "the same lookups on both sides")
		check(off.CacheBytesAtStart == on.CacheBytesAtStart, "the same cache on both sides")
		check(off.RuledOut == 0 && off.FalsePositives == on.RuledOut+on.FalsePositives, "filters asked on one side only")
		for _, p := range []kvbenchPass{off, on} {
			check(p.BlockReads+p.CacheHits == p.FalsePositives+p.Found+p.Deleted, "one block for each table searched")
			// Go's runtime makes a few read calls of its own.
			check(p.Kernel == nil || p.Kernel.ReadCalls >= p.BlockReads && p.Kernel.ReadCalls <= p.BlockReads+20, "the kernel to agree")
		}
	}
	check(r.ReadsAvoided == avoided, "a headline that adds up")
	check(r.Absent.On.Found == 0 && r.Present.On.Found+r.Present.On.MemtableHits == r.Present.On.Lookups, "only present keys found")
	return r
}

func (b kvbench) testFigures(t *testing.T) {
	const flags = "--count 100k --ops 4e4 --absent 75% --cache 0"
	r := b.report(t, flags)
	absent := r.Absent.On
	if absent.Lookups != 30_000 || r.Present.On.Lookups != 10_000 || len(r.Levels) != 4 {
		t.Fatalf("want 30,000 absent and 10,000 present keys on four levels: %+v", r)
	}
	if absent.OutOfRange > absent.RuledOut/10 || absent.BlockReads > r.Absent.Off.BlockReads/100 {
		t.Errorf("filters, not ranges, should spare absent keys their reads: %+v", r.Absent)
	}
	last := r.Levels[3]
	if keys := r.Levels[0].Keys + r.Levels[1].Keys + r.Levels[2].Keys + last.Keys; keys != 100_000 {
		t.Errorf("the levels hold %d keys", keys)
	}
	if r.Levels[1].BitsPerKey < last.BitsPerKey+2 || math.Abs(last.Measured/last.Expected-1) > 0.25 {
		t.Errorf("want more bits on small levels, and the expected rate: %+v", r.Levels)
	}
	if again := b.report(t, flags+" --threads 3"); !slices.Equal(again.Levels, r.Levels) || again.ReadsAvoided != r.ReadsAvoided {
		t.Errorf("the same seed gave %+v, then %+v", r, again)
	}
	ribbon := b.report(t, flags+" --filter ribbon --seed 2").Levels
	if got := ribbon[len(ribbon)-1]; got.Measured > last.Measured/2 || got.Keys == last.Keys {
		t.Errorf("want a lower rate from Ribbon and other keys from another seed: %+v, then %+v", last, got)
	}
}

func (b kvbench) testScreen(t *testing.T) {
	const flags = "--count 10,000 --ops 5k --cache 1MiB --distribution zipf"
	r := b.report(t, flags)
	lines := slices.Collect(strings.Lines(b.succeeds(t, strings.Fields(flags)...)))
	for i, c := range []kvbenchPair{r.Absent, r.Present} {
		off := float64(c.Off.BlockReads)
		on := float64(c.On.BlockReads)
		want := fmt.Sprintf("Reads per %s %.3f without Bloom filters, %.3f with (%.1f%% avoided)\n",
			[]string{"absent key: ", "present key:"}[i], off/2500, on/2500, math.Floor(1000*((off-on)/off))/10)
		if lines[i] != want {
			t.Errorf("line %d is %q, want %q", i+1, lines[i], want)
		}
	}
	fitsOneScreen(t, lines)
	// The block cache is blamed for present keys' small gain only if there is one.
	for cache, want := range map[string]bool{"1MiB": true, "0": false} {
		screen := b.succeeds(t, "--count=20k", "--ops=5k", "--cache", cache)
		head, _, _ := strings.Cut(screen, "Store:")
		if strings.Contains(head, "Present keys gain little") != want || !strings.Contains(head, "page cache") {
			t.Errorf("with --cache %s, want the caches explained next to the headline:\n%s", cache, screen)
		}
		fitsOneScreen(t, slices.Collect(strings.Lines(screen)))
	}
	if help := b.succeeds(t, "--help"); !strings.Contains(help, "--cold") {
		t.Errorf("--help printed %q", help)
	}
}

// fitsOneScreen leaves room for the next prompt on a terminal of 80 by 24.
func fitsOneScreen(t *testing.T, lines []string) {
	t.Helper()
	tooWide := func(line string) bool { return utf8.RuneCountInString(line) > 80+len("\n") }
	if len(lines) > 23 || slices.ContainsFunc(lines, tooWide) {
		t.Errorf("want one screen:\n%s", strings.Join(lines, ""))
	}
}

func (b kvbench) testExtremes(t *testing.T) {
	for _, flags := range []string{
		"--count 2 --key-size 1 --value-size 0 --ops 1 --distribution zipfian",
		"--count 500 --key-size 3 --ops 100 --absent 0 --bits 1 --threads 1024",
		"--count 500 --ops 100 --absent 1 --bits 64 --filter ribbon --cache 1TiB",
		"--count 5 --key-size 64KiB --value-size 256KiB --ops 10",
	} {
		b.report(t, flags)
	}
	// The index has the keys of large values, so only a key that is found costs a read.
	var r kvbenchReport
	must(t, json.Unmarshal([]byte(b.succeeds(t, strings.Fields("--json --count 5 --key-size 64KiB --value-size 1MiB --ops 10 --cache 0")...)), &r))
	if present := r.Present.On; r.Absent.Off.BlockReads != 0 || present.Found != 5 || present.BlockReads != 5 || !present.agreesWithKernel() {
		t.Errorf("want one read for each large value, and no other: %+v", r)
	}
}

func (b kvbench) testBadFlags(t *testing.T) {
	for _, args := range []string{
		"--count 0", "--count 1", "--count -5", "--count 2.5", "--count NaN", "--count 1e30", "--count 99999999999999999999",
		"--count lots", "--count", "--ops 0", "--ops 1b", "--key-size 6", "--key-size 1MiB", "--value-size -1",
		"--value-size 1GiB", "--absent 50", "--absent NaN", "--bits 0", "--bits NaN", "--bits Inf", "--cache -1",
		"--cache 9EiB", "--threads 0", "--threads 1e6", "--seed x", "--filter cuckoo", "--distribution normal",
		"--dir=", "--db=", "--html=", "--lookups 1M", "--db x --bits 5", "--keys x --count 5", "--lookups x --db x --ops 5",
		"--nonsense", "stray",
	} {
		fields := strings.Fields(args)
		b.refuses(t, 2, strings.TrimSuffix(fields[0], "="), fields...)
	}
	for _, args := range []string{
		"--bits 8,,10", "--bits 0", "--filter none", "--target 5", "--absent 50", "--db x --count 5",
		"--lookups x", "--lookups x --db x --absent 1",
	} {
		b.refuses(t, 2, strings.Fields(args)[0], strings.Fields("sweep "+args)...)
	}
	b.refuses(t, 2, "before the flags", "--json", "sweep")
	b.refuses(t, 1, "no store", "sweep", "--db", t.TempDir())
	if runtime.GOOS == "linux" {
		b.refuses(t, 1, "free", "--count=1e9", "--value-size=16MiB")
	}
}

func (b kvbench) testDirectory(t *testing.T) {
	parent := t.TempDir()
	file, empty := filepath.Join(parent, "000001.sst"), filepath.Join(parent, "empty")
	must(t, os.WriteFile(file, []byte("mine"), 0o600))
	must(t, os.Mkdir(empty, 0o700))

	b.succeeds(t, "--count=100", "--ops=10", "--dir", filepath.Join(parent, "new"))
	b.succeeds(t, "--count=100", "--ops=10", "--dir", empty)
	b.refuses(t, 1, "not empty", "--dir", parent)
	b.refuses(t, 1, "not a directory", "--dir", file)
	b.refuses(t, 1, `\x1b[2J\n`, "--dir", filepath.Join(parent, "missing", "\x1b[2J\n"))

	if left, err := os.ReadDir(parent); err != nil || len(left) != 2 {
		t.Errorf("want the file and the empty directory, have %v (%v)", left, err)
	}
	if data, err := os.ReadFile(file); err != nil || string(data) != "mine" {
		t.Errorf("the file now holds %q (%v)", data, err)
	}
	must(t, os.Remove(empty))
}

func (b kvbench) testCold(t *testing.T) { b.checkCold(t, "--count=2k", "--ops=200", "--cache=0") }

// What --cold can do depends on the file system, but it must say what it did.
func (b kvbench) checkCold(t *testing.T, args ...string) {
	stdout, stderr, code := b.run(t, append(args, "--cold")...)
	switch {
	case code == 1 && strings.HasPrefix(stderr, "kvbench: --cold"):
	case code != 0 || strings.Contains(stdout, "Use --cold") || !strings.Contains(stdout, "device"):
		t.Errorf("exit code %d, stderr %q, stdout:\n%s", code, stderr, stdout)
	}
}

func (b kvbench) testSignals(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("a process cannot be sent signals on Windows")
	}
	// The first is meant to arrive during the build, and the second during the lookups.
	for signal, count := range map[syscall.Signal]string{syscall.SIGINT: "1M", syscall.SIGTERM: "2"} {
		cmd, tmp := b.command(t, "--ops=1e9", "--count", count)
		must(t, cmd.Start())
		for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
			if tables, _ := filepath.Glob(filepath.Join(tmp, "*", "*.sst")); len(tables) > 0 {
				break
			}
		}
		must(t, cmd.Process.Signal(signal))
		if err := cmd.Wait(); cmd.ProcessState.ExitCode() != 128+int(signal) {
			t.Errorf("after %v: %v", signal, err)
		}
	}
}
