package tests

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/siftkv/siftkv/filterblock"
	"github.com/siftkv/siftkv/kv"
)

type bigtableAnswer struct {
	kvbenchPass
	SSTables  int64   `json:"sstables_read"`
	Mean      float64 `json:"sstables_mean"`
	P99       int     `json:"sstables_p99"`
	Histogram []int64 `json:"sstables_histogram"`
	Avoided   float64 `json:"reads_avoided_share"`
}

type bigtableQuestion struct {
	Question  string
	None      bigtableAnswer `json:"no_filter"`
	Row, Both bigtableAnswer
	RowColumn bigtableAnswer `json:"row_column"`
}

type bigtableReport struct {
	Store     kv.Shape
	Questions []bigtableQuestion
}

const smallBigtable = "bigtable --rows 3k --crawls 23 --value-size 64 --ops 1k "

// bigtable runs kvbench bigtable and checks what must hold for any flags.
func (b kvbench) bigtable(t *testing.T, flags string) (r bigtableReport) {
	t.Helper()
	must(t, json.Unmarshal([]byte(b.succeeds(t, strings.Fields(flags+" --json")...)), &r))
	if len(r.Questions) != 4 {
		t.Fatalf("kvbench %s: want four questions in %+v", flags, r)
	}
	for _, q := range r.Questions {
		for _, a := range []bigtableAnswer{q.None, q.Row, q.RowColumn, q.Both} {
			check := func(ok bool, what string) {
				t.Helper()
				if !ok {
					t.Errorf("kvbench %s, %s: want %s in %+v, with kernel %+v", flags, q.Question, what, a, a.Kernel)
				}
			}
			var each []int
			for sstables, lookups := range a.Histogram {
				each = append(each, slices.Repeat([]int{sstables}, int(lookups))...)
			}
			check(int64(len(each)) == a.Lookups && a.P99 == each[(99*len(each)+99)/100-1], "the histogram's p99")
			check(a.Mean == float64(a.SSTables)/float64(a.Lookups), "the mean of the total")
			check(a.SSTables >= q.Both.SSTables && a.SSTables <= q.None.SSTables, "no filter to add reads")
			check(q.Question == "whole row" || a.BlockReads == a.SSTables, "one block for each SSTable read")
			// A scan reads each table in one call or more, and several blocks at a time.
			check(a.Kernel == nil || a.Kernel.ReadCalls >= a.SSTables, "a read call for each SSTable read")
			check(a.agreesWithKernel(), "the kernel to agree")
		}
	}
	return r
}

// agreesWithKernel holds for scans too. Go's runtime makes a few small reads of its own.
func (p kvbenchPass) agreesWithKernel() bool {
	k := p.Kernel
	return k == nil || k.ReadCalls <= p.BlockReads+20 && k.ReadBytes >= p.BytesRead && k.ReadBytes <= p.BytesRead+512
}

func (b kvbench) testBigtableFigures(t *testing.T) {
	r := b.bigtable(t, smallBigtable)
	absentRow, absentColumn, cell, row := r.Questions[0], r.Questions[1], r.Questions[2], r.Questions[3]
	for what, ok := range map[string]bool{
		"several runs, all read without filters": r.Store.Runs >= 4 && absentRow.None.Mean > 0.95*float64(r.Store.Runs),
		"a smaller row filter":                   r.Store.PrefixFilterBytes > 0 && r.Store.PrefixFilterBytes < r.Store.FilterBytes/3,
		"either filter to stop an absent row":    absentRow.Row.Avoided > 0.95 && absentRow.RowColumn.Avoided > 0.95,
		"only one to stop an absent column":      absentColumn.Row.Mean > 1 && absentColumn.RowColumn.Avoided > 0.95,
		"one SSTable for a present cell":         cell.Both.Found == 1000 && cell.Both.Mean >= 1 && cell.Both.Mean < 1.1,
		"no row+column help for a whole row":     row.RowColumn.SSTables == row.None.SSTables && row.Both.SSTables == row.Row.SSTables,
		"row filters to help most rows":          row.Row.Avoided > 0.3 && row.Row.PrefixRuledOut == row.None.SSTables-row.Row.SSTables,
		"no help for rows that are in every run": row.Row.P99 == int(r.Store.Runs),
	} {
		if !ok {
			t.Errorf("want %s in %+v", what, r)
		}
	}
	if again := b.bigtable(t, smallBigtable); again.Store != r.Store || again.Questions[3].Row.SSTables != row.Row.SSTables {
		t.Errorf("the same seed gave %+v, then %+v", r, again)
	}
	if leveled := b.bigtable(t, smallBigtable+"--compaction leveled"); leveled.Store.Runs >= r.Store.Runs {
		t.Errorf("leveled compaction left %d runs, and tiered %d", leveled.Store.Runs, r.Store.Runs)
	}
	b.bigtable(t, "bigtable --rows 1 --crawls 1 --value-size 0 --ops 1")
	b.bigtable(t, "bigtable --rows 50 --crawls 9 --value-size 2KiB --ops 50 --filter ribbon --bits 1 --seed -1")
	b.succeeds(t, strings.Fields("bigtable --rows 5 --crawls 9 --value-size 1MiB --ops 5")...)
}

func (b kvbench) testBigtableScreen(t *testing.T) {
	name := filepath.Join(t.TempDir(), "page.html")
	screen := b.succeeds(t, append(strings.Fields(smallBigtable), "--html", name)...)
	fitsOneScreen(t, slices.Collect(strings.Lines(screen)))
	page, err := os.ReadFile(name)
	must(t, err)
	for _, want := range []string{"Absent row: either filter pays", "column pays more", "Whole row: only the row filter pays", "No filter helps", "Filter memory"} {
		if !strings.Contains(screen, want) || !strings.Contains(string(page), want) {
			t.Errorf("want %q in the page, and in:\n%s", want, screen)
		}
	}
	row := b.bigtable(t, smallBigtable).Questions[3]
	want := fmt.Sprintf("Whole row %.2f %d %.2f %d", row.None.Mean, row.None.P99, row.Row.Mean, row.Row.P99)
	if !strings.Contains(strings.Join(strings.Fields(screen), " "), want) {
		t.Errorf("want %q in:\n%s", want, screen)
	}
	// The verdicts follow the figures: in a single run, a present row is in the only SSTable.
	screen = b.succeeds(t, "bigtable", "--rows=500", "--crawls=1", "--ops=200")
	fitsOneScreen(t, slices.Collect(strings.Lines(screen)))
	if !strings.Contains(screen, "Whole row: neither filter pays") || !strings.Contains(screen, "Absent column: only row+column pays") {
		t.Errorf("want no help from row filters for present rows:\n%s", screen)
	}
}

func (b kvbench) testBigtableFlags(t *testing.T) {
	for _, args := range []string{"--rows 0", "--crawls 0", "--crawls 1M", "--compaction fifo", "--compaction=", "--value-size 1GiB", "--db x"} {
		fields := strings.Fields(args)
		b.refuses(t, 2, strings.TrimSuffix(fields[0], "="), append([]string{"bigtable"}, fields...)...)
	}
	b.refuses(t, 2, "before the flags", "--json", "bigtable")
	if runtime.GOOS == "linux" {
		b.refuses(t, 1, "free", "bigtable", "--rows=1e9", "--value-size=1MiB")
	}
	b.checkCold(t, "bigtable", "--rows=200", "--crawls=3", "--ops=20")
}

// prefixStore has three runs, and each prefix is in one of them.
func (kvbench) prefixStore(t *testing.T, policy filterblock.Policy, rule filterblock.PrefixRule) string {
	dir := t.TempDir()
	db, err := kv.Open(dir, &kv.Options{Filter: policy, Prefix: rule, Compaction: kv.Tiered, NoSync: true})
	must(t, err)
	for run := range 3 {
		for user := run; user < 1500; user += 3 {
			for item := range 4 {
				must(t, db.Put(fmt.Appendf(nil, "u%04d/%d", user, item), []byte("value")))
			}
		}
		must(t, db.Flush())
	}
	must(t, db.Close())
	return dir
}

func (b kvbench) testPrefixScans(t *testing.T) {
	for policy, rule := range map[filterblock.Policy]filterblock.PrefixRule{
		filterblock.Bloom(10):              filterblock.DelimitedPrefix('/', 1),
		filterblock.Bloom(10).PrefixOnly(): filterblock.FixedPrefix(5),
	} {
		dir := b.prefixStore(t, policy, rule)
		scans := b.report(t, "--ops 2k --cache 0", "--db", dir).Scans
		absent := scans.Absent
		present := scans.Present
		if absent.On.Lookups < 900 || absent.On.BlockReads > absent.Off.BlockReads/20 || absent.On.PrefixRuledOut < 2500 {
			t.Errorf("%v: want prefix filters to stop empty scans: %+v", policy, absent)
		}
		if present.On.Lookups != 1000 || present.On.BlockReads > present.Off.BlockReads/2 || present.Off.PrefixRuledOut != 0 {
			t.Errorf("%v: want a scan to skip two tables of three: %+v", policy, present)
		}
		for _, p := range []kvbenchPass{absent.Off, absent.On, present.Off, present.On} {
			if !p.agreesWithKernel() {
				t.Errorf("%v: the kernel counted %+v for %+v", policy, p.Kernel, p)
			}
		}
		b.report(t, "--ops 100", "--db", dir) // with a block cache, which both passes must start alike
		screen := b.succeeds(t, "--ops=100", "--db", dir, "--html", filepath.Join(t.TempDir(), "page.html"))
		if !strings.Contains(screen, "Reads per prefix scan:") || !strings.Contains(screen, rule.String()) {
			t.Errorf("%v: want the scans on the screen:\n%s", policy, screen)
		}
	}
	for _, rule := range []filterblock.PrefixRule{filterblock.NoPrefix(), filterblock.FixedPrefix(100)} {
		if screen := b.succeeds(t, "--ops=100", "--db", b.prefixStore(t, filterblock.Bloom(10), rule)); strings.Contains(screen, "prefix scan") {
			t.Errorf("under %v no key has a prefix, but:\n%s", rule, screen)
		}
	}
}
