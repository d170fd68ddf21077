package bench

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/siftkv/siftkv/vfs"
)

const compareUsage = `kvbench runs the same lookups with a store's filters off and on, and shows how
many disk reads the filters avoid. It builds a temporary store, unless --db
names an existing one.

Usage: kvbench [flags]
       kvbench sweep [flags]     compare filter settings; see its --help
       kvbench filters [flags]   time the filters alone, and a Go map
       kvbench bigtable [flags]  compare row and row+column filters on wide rows
       kvbench playground        watch a small store at work in a browser
`

// runCompare is kvbench without a subcommand.
func runCompare(args []string, stdout io.Writer, p *progress) error {
	c := &config{CacheSize: unsetCache}
	f := newFlagSet("kvbench", compareUsage, stdout)
	f.add("db", "", path(&c.DB, "directory"), "measure this store, without changing it")
	f.addData(c, "2M")
	f.addFilter(c)
	f.exclude("db", "filter", "bits", "dir")
	f.add("ops", "", count(&c.Ops, 1, maxCount), "number of lookups to generate (default 2M; 40k with --cold)")
	f.add("absent", "50%", share(&c.AbsentShare), "share of the lookups that are for absent keys")
	f.add("distribution", "uniform", choice(&c.Distribution, "uniform", "zipfian"), "key distribution: uniform or zipfian")
	f.add("cache", "", size(&c.CacheSize, 0, 1<<40), "block cache size; 0 turns it off (default 64MiB, or a third of the data if that is less)")
	f.add("threads", "1", count(&c.Threads, 1, 1024), "number of threads that share the lookups")
	f.addCold(c)
	f.addOutput(&c.output)
	lookups, err := c.prepare(f, args, p)
	if err != nil {
		return err
	}
	compare := compareBuilt
	if c.DB != "" {
		compare = compareExisting
	}
	r, err := compare(c, lookups, p)
	p.clear()
	if err != nil {
		return err
	}
	// Writing to a closed pipe kills the process, so this comes after the temporary store is removed.
	return c.publish(r, stdout)
}

// compareBuilt builds a store, measures it and removes it.
func compareBuilt(c *config, lookups [][]byte, p *progress) (_ *report, err error) {
	data, err := newDataset(c, p)
	if err != nil {
		return nil, err
	}
	c.fitDefaults(c.dataBytes())
	ctx, stop := catchSignals()
	defer stop()
	dir, remove, err := makeTempDir(c.dir)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, remove()) }()
	if err := checkDisk(dir, c, c.dataBytes()); err != nil {
		return nil, err
	}
	if err := build(ctx, dir, newPolicy(c.Filter, c.BitsPerKey), data, "Building the store", p); err != nil {
		return nil, err
	}
	e, err := newExperiment(vfs.OS, dir, c, p)
	if err != nil {
		return nil, err
	}
	if lookups != nil {
		return e.replay(ctx, data, lookups)
	}
	return e.compare(ctx, data)
}

// compare measures absent keys and present keys in separate passes.
func (e *experiment) compare(ctx context.Context, data *dataset) (_ *report, err error) {
	r := &report{Settings: e.config, tables: e.tables}
	r.Absent, err = e.offAndOn(ctx, data.absent(e.absentOps()))
	if err != nil {
		return nil, err
	}
	r.Present, err = e.offAndOn(ctx, data.present(e.Ops-e.absentOps()))
	if err != nil {
		return nil, err
	}
	r.summarize()
	return r, nil
}

// replay keeps absent and present keys together, since what the cache holds
// depends on their order.
func (e *experiment) replay(ctx context.Context, data *dataset, lookups [][]byte) (*report, error) {
	queries, err := data.withAnswers(ctx, lookups, e.progress)
	if err != nil {
		return nil, err
	}
	e.describeReplay(queries, e.progress)
	r := &report{Settings: e.config, tables: e.tables}
	r.Replayed, err = e.offAndOn(ctx, replayed(queries))
	if err != nil {
		return nil, err
	}
	r.summarize()
	return r, nil
}

// describeReplay replaces the settings of generated lookups with those of a file's.
func (c *config) describeReplay(queries []query, p *progress) {
	var absent int64
	for _, q := range queries {
		if !q.present {
			absent++
		}
	}
	if absent == int64(len(queries)) {
		p.warn(fmt.Sprintf("no key of %s is in the store; the first is %.60q", c.LookupFile, queries[0].key))
	}
	c.Ops = int64(len(queries))
	c.Distribution = ""
	c.AbsentShare = ratio(absent, c.Ops)
}

// offAndOn runs a workload twice: with filters off, then with them on.
func (e *experiment) offAndOn(ctx context.Context, w workload) (_ *comparison, err error) {
	c := &comparison{noun: w.noun}
	c.Off, err = e.measure(ctx, w, filtersOff, title(w.noun)+"s, filters off")
	if err != nil {
		return nil, err
	}
	c.On, err = e.measure(ctx, w, filtersOn, title(w.noun)+"s, filters on")
	return c, err
}
