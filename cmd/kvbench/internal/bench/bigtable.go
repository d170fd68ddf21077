package bench

import (
	"cmp"
	"context"
	"errors"
	"io"

	"github.com/siftkv/siftkv/filterblock"
	"github.com/siftkv/siftkv/kv"
	"github.com/siftkv/siftkv/manifest"
	"github.com/siftkv/siftkv/vfs"
)

const bigtableUsage = `kvbench bigtable builds a table of web pages, whose rows are spread over
SSTables by many crawls. It asks four questions with no filter, row filters,
row+column filters and both, and counts the SSTables that each lookup reads.

Usage: kvbench bigtable [flags]
`

const (
	bigtableOps     = 20_000
	coldBigtableOps = 1_000
)

// bigtable is the result of kvbench bigtable.
type bigtable struct {
	Settings  bigtableSettings `json:"settings"`
	ServedBy  source           `json:"served_by"`
	Store     kv.Shape         `json:"store"`
	Questions []answers        `json:"questions"`

	levels []level
	tables []manifest.Table
}

type bigtableSettings struct {
	Rows       int64            `json:"rows"`
	Crawls     int64            `json:"crawls"`
	ValueSize  int64            `json:"value_size"`
	Compaction kv.Compaction    `json:"compaction"`
	Filter     filterblock.Kind `json:"filter"`
	BitsPerKey float64          `json:"bits_per_key"`
	Ops        int64            `json:"ops"`
	Seed       int64            `json:"seed"`
	Cold       bool             `json:"cold"`
}

// answers is one question, asked under each choice of filters.
type answers struct {
	Question  string `json:"question"`
	None      answer `json:"no_filter"`
	Row       answer `json:"row"`
	RowColumn answer `json:"row_column"`
	Both      answer `json:"both"`

	why string
}

func (a *answers) all() []*answer { return []*answer{&a.None, &a.Row, &a.RowColumn, &a.Both} }

// filterNames are in the order of answers.all.
var filterNames = []string{"no filter", "row", "row+column", "both"}

// answer is one question under one choice of filters.
type answer struct {
	SSTablesRead int64   `json:"sstables_read"`
	Mean         float64 `json:"sstables_mean"`
	P99          int     `json:"sstables_p99"`
	// Histogram[n] is the number of lookups that read n SSTables.
	Histogram []int64 `json:"sstables_histogram"`
	// Avoided is the share of the SSTable reads with no filter that were not needed.
	Avoided float64 `json:"reads_avoided_share"`
	pass
}

func runBigtable(args []string, stdout io.Writer, p *progress) error {
	c := &config{KeySize: cellKeyBytes, Threads: 1}
	var crawls int64
	var compaction kv.Compaction
	f := newFlagSet("bigtable", bigtableUsage, stdout)
	f.add("rows", "200k", count(&c.Keys, 1, maxCount), "number of web pages")
	f.add("crawls", "80", count(&crawls, 1, 1000), "number of crawls; each ends with a flush")
	f.add("value-size", "512", size(&c.ValueSize, 0, 1<<20), "size of a page's contents in bytes")
	f.add("compaction", "tiered", compactionStyle(&compaction), "compaction style: leveled or tiered")
	f.addFilter(c)
	f.add("ops", "", count(&c.Ops, 1, maxCount), "number of lookups for each question and filter (default 20k; 1k with --cold)")
	f.addCold(c)
	f.addBuild(c)
	f.addOutput(&c.output)
	if err := f.parse(args); err != nil {
		return err
	}
	if err := c.checkPage(""); err != nil {
		return err
	}
	if c.Cold {
		c.Ops = cmp.Or(c.Ops, coldBigtableOps)
	}
	c.Ops = cmp.Or(c.Ops, bigtableOps)
	b := &bigtable{Settings: bigtableSettings{
		Rows: c.Keys, Crawls: crawls, ValueSize: c.ValueSize, Compaction: compaction,
		Filter: c.Filter, BitsPerKey: c.BitsPerKey, Ops: c.Ops, Seed: c.Seed, Cold: c.Cold,
	}}
	err := b.run(c, p)
	p.clear()
	if err != nil {
		return err
	}
	return c.publish(b, stdout)
}

// run builds one store with both kinds of filter, so that every pass reads the same files.
func (b *bigtable) run(c *config, p *progress) (err error) {
	data, err := newDataset(c, p)
	if err != nil {
		return err
	}
	w := webtable{data, b.Settings.Crawls}
	ctx, stop := catchSignals()
	defer stop()
	dir, remove, err := makeTempDir(c.dir)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, remove()) }()
	if err := checkDisk(dir, c, w.crawls*w.crawlBytes()); err != nil {
		return err
	}
	if err := w.build(ctx, dir, b.Settings.Compaction, p); err != nil {
		return err
	}
	e, err := newExperiment(vfs.OS, dir, c, p)
	if err != nil {
		return err
	}
	var passes []*pass
	for _, q := range questions {
		a, err := e.ask(ctx, q, q.workload(w))
		if err != nil {
			return err
		}
		b.Questions = append(b.Questions, a)
		for _, each := range a.all() {
			passes = append(passes, &each.pass)
		}
	}
	withBoth := &b.Questions[0].Both.pass
	b.ServedBy = sourceOf(passes, c.Cold)
	b.Store = withBoth.stats.Shape
	b.levels = levelsOf(withBoth)
	b.tables = e.tables
	return nil
}

// ask measures one question under each choice of filters.
func (e *experiment) ask(ctx context.Context, q question, w workload) (a answers, err error) {
	choices := []filterChoice{
		filtersOff,
		{policy: newPolicy(e.Filter, e.BitsPerKey).PrefixOnly()},
		{prefix: filterblock.NoPrefix()},
		filtersOn,
	}
	a = answers{Question: q.name, why: q.why}
	for i, each := range a.all() {
		each.pass, err = e.measure(ctx, w, choices[i], title(q.name)+", "+filterNames[i])
		if err != nil {
			return a, err
		}
		each.Histogram, err = e.countSSTables(ctx, q, w, choices[i])
		if err != nil {
			return a, err
		}
		each.summarize()
		each.Avoided = ratio(a.None.SSTablesRead-each.SSTablesRead, a.None.SSTablesRead)
	}
	return a, nil
}

// countSSTables traces the lookups in a pass of their own, because tracing would
// add to their times.
func (e *experiment) countSSTables(ctx context.Context, q question, w workload, filters filterChoice) (histogram []int64, err error) {
	db, err := kv.Open(e.store, filters.options(0))
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	next := w.start()
	var lookup query
	for range w.ops {
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		next(&lookup)
		n, err := q.sstablesRead(db, lookup.key)
		if err != nil {
			return nil, err
		}
		for len(histogram) <= n {
			histogram = append(histogram, 0)
		}
		histogram[n]++
	}
	return histogram, nil
}

// summarize computes the total, the mean and the 99th percentile of the histogram.
func (a *answer) summarize() {
	var lookups int64
	for sstables, n := range a.Histogram {
		if 100*lookups < 99*a.Lookups {
			a.P99 = sstables
		}
		lookups += n
		a.SSTablesRead += int64(sstables) * n
	}
	a.Mean = ratio(a.SSTablesRead, a.Lookups)
}
