package tests

import (
	"errors"
	"fmt"
	"testing"

	"github.com/siftkv/siftkv/filterblock"
	"github.com/siftkv/siftkv/kv"
	"github.com/siftkv/siftkv/vfs"
)

const wideRows = 1000

// wideRowStore has the even rows, with each of three columns in a table of its own.
func wideRowStore(t *testing.T, policy filterblock.Policy) vfs.FS {
	opts := &kv.Options{FS: vfs.NewMem(), Filter: policy, Prefix: filterblock.DelimitedPrefix('/', 1), Compaction: kv.Tiered}
	db := open(t, storeDir, opts)
	for column := range 3 {
		for row := 0; row <= 2*wideRows; row += 2 {
			must(t, db.Put(fmt.Appendf(nil, "%04d/%d", row, column), nil))
		}
		must(t, db.Flush())
	}
	must(t, db.Close())
	return opts.FS
}

func TestLookupsConsultRowFilters(t *testing.T) {
	bloom := filterblock.Bloom(10)
	for _, c := range []struct {
		written                   filterblock.Policy
		read                      kv.Options
		absentRows, absentColumns bool // whether the filters rule them out
	}{
		{bloom.PrefixOnly(), kv.Options{}, true, false},
		{bloom, kv.Options{}, true, true},
		{bloom, kv.Options{Filter: bloom.PrefixOnly()}, true, false},
		{bloom.PrefixOnly(), kv.Options{Prefix: filterblock.NoPrefix()}, false, false},
		{bloom, kv.Options{Filter: filterblock.None()}, false, false},
	} {
		c.read.FS, c.read.ReadOnly = wideRowStore(t, c.written), true
		db := open(t, storeDir, &c.read)
		if s := db.Stats(); (s.FilterBytes > 0) != c.written.FiltersKeys() || s.PrefixFilterBytes == 0 {
			t.Errorf("%v wrote %d bytes of key filters and %d of prefix filters", c.written, s.FilterBytes, s.PrefixFilterBytes)
		}
		for offset, want := range []bool{c.absentColumns, c.absentRows} {
			before := db.Stats().RuledOut
			for row := offset; row < 2*wideRows; row += 2 {
				_, err := db.Get(fmt.Appendf(nil, "%04d/absent", row))
				wantError(t, err, kv.ErrNotFound)
			}
			if got := db.Stats().RuledOut - before; want && got < 3*wideRows*95/100 || !want && got > 0 {
				t.Errorf("written with %v and read with %v, %v: %d tables ruled out", c.written, c.read.Filter, c.read.Prefix, got)
			}
		}
		_, err := db.Get([]byte("0002/0"))
		must(t, errors.Join(err, db.Verify()))
	}
}

func TestExplainScanAgreesWithStats(t *testing.T) {
	db := open(t, storeDir, &kv.Options{FS: wideRowStore(t, filterblock.Bloom(10)), CacheSize: 1})
	for prefix, want := range map[string]string{
		"0004/":  "[found found found] true 3 0",
		"0004/1": "[false positive found false positive] true 3 0",
		"0005/":  "[ruled out ruled out ruled out] false 0 3",
		"9999/":  "[] false 0 0",
	} {
		before := db.Stats()
		trace, err := db.ExplainScan(kv.Prefix([]byte(prefix)))
		must(t, err)
		outcomes := []kv.Outcome{}
		for _, step := range trace.Steps {
			outcomes = append(outcomes, step.Outcome)
		}
		if got := fmt.Sprintf("%v %v %d %d", outcomes, trace.Found, trace.BlockReads, trace.ReadsSaved); got != want {
			t.Errorf("%s: got %s, want %s", prefix, got, want)
		}
		if reads := db.Stats().BlockReads - before.BlockReads; reads != trace.BlockReads {
			t.Errorf("%s: Stats counted %d reads", prefix, reads)
		}
	}
}

func TestRowFiltersNeedAPrefixRule(t *testing.T) {
	opts := &kv.Options{FS: wideRowStore(t, filterblock.Bloom(10).PrefixOnly()), Prefix: filterblock.NoPrefix()}
	_, err := kv.Open(storeDir, opts)
	wantText(t, err, "needs a prefix rule")
	_, err = kv.Open("new", &kv.Options{FS: opts.FS, Filter: filterblock.Bloom(10).PrefixOnly()})
	wantText(t, err, "needs a prefix rule")
}
