package bench

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/siftkv/siftkv/filterblock"
)

const compareUsage = `kvbench runs the same lookups with a store's filters off and on, and shows how
many disk reads the filters avoid. It builds the store and removes it afterwards,
unless --db names one.

Usage: kvbench [flags]
       kvbench sweep [flags]    compare filter settings; see its --help
       kvbench filters [flags]  time the filters on their own beside a Go map
`

// runCompare is kvbench without a subcommand.
func runCompare(args []string, stdout io.Writer, p *progress) error {
	c := &config{CacheSize: unsetCache}
	f := newFlagSet(compareUsage, stdout)
	f.add("db", "", path(&c.DB, "directory"), "measure this store, without changing it")
	f.addData(c, "2M")
	f.add("filter", "bloom", kind(&c.Filter), "bloom or ribbon")
	f.add("bits", "10", bits(&c.BitsPerKey), "filter bits a key, on average")
	f.add("lookups", "", path(&c.LookupFile, "file"), "replay these lookups, one key a line")
	f.add("ops", "", count(&c.Ops, 1, maxCount), "lookups to make up (default 2M; 40k with --cold)")
	f.add("absent", "50%", share(&c.AbsentShare), "lookups that are for absent keys")
	f.add("distribution", "uniform", choice(&c.Distribution, "uniform", "zipfian"), "uniform or zipfian keys")
	f.add("cache", "", size(&c.CacheSize, 0, 1<<40), "block cache; 0 turns it off (default 64MiB, or a third of the data if that is less)")
	f.add("threads", "1", count(&c.Threads, 1, 1024), "threads that share the lookups")
	f.BoolVar(&c.Cold, "cold", false, "read from the device, not the page cache (Linux)")
	f.addOutput(&c.output)
	if err := f.parse(args); err != nil {
		return err
	}
	if c.LookupFile != "" && c.DB == "" && c.KeyFile == "" {
		return usagef("--lookups replays a file against --db or --keys; for a number of lookups, use --ops")
	}
	if err := c.check(); err != nil {
		return err
	}

	var lookups [][]byte
	var err error
	if c.LookupFile != "" {
		if lookups, err = readKeys("--lookups", c.LookupFile, p); err != nil {
			return err
		}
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
	// A built store is gone by now, so a closed pipe leaves nothing behind.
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
	dir, remove, err := makeScratch(c.dir)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, remove()) }()
	if err := checkDisk(dir, c); err != nil {
		return nil, err
	}
	if err := build(ctx, dir, newPolicy(c.Filter, c.BitsPerKey), data, "Building the store", p); err != nil {
		return nil, err
	}
	e, err := newExperiment(dir, c, p)
	if err != nil {
		return nil, err
	}
	if lookups != nil {
		return e.replay(ctx, data.answer(lookups))
	}
	return e.compare(ctx, data)
}

// compare measures absent and present keys apart.
func (e *experiment) compare(ctx context.Context, data *dataset) (_ *report, err error) {
	r := &report{Settings: e.config, tables: e.tables}
	if r.Absent, err = e.offAndOn(ctx, data.absent(e.absentOps())); err != nil {
		return nil, err
	}
	if r.Present, err = e.offAndOn(ctx, data.present(e.Ops-e.absentOps())); err != nil {
		return nil, err
	}
	r.summarize()
	return r, nil
}

// replay keeps absent and present keys together, since what the cache holds
// depends on their order.
func (e *experiment) replay(ctx context.Context, queries []query) (_ *report, err error) {
	var absent int64
	for _, q := range queries {
		if !q.present {
			absent++
		}
	}
	if absent == int64(len(queries)) {
		e.progress.warn(fmt.Sprintf("no key of %s is in the store; the first is %.60q", e.LookupFile, queries[0].key))
	}
	e.Ops, e.Distribution = int64(len(queries)), ""
	e.AbsentShare = ratio(absent, e.Ops)
	r := &report{Settings: e.config, tables: e.tables}
	if r.Replayed, err = e.offAndOn(ctx, replayed(queries)); err != nil {
		return nil, err
	}
	r.summarize()
	return r, nil
}

func (e *experiment) offAndOn(ctx context.Context, w workload) (_ *comparison, err error) {
	c := &comparison{noun: w.noun}
	if c.Off, err = e.measure(ctx, w, filterblock.None(), title(w.noun)+"s, filters off"); err != nil {
		return nil, err
	}
	c.On, err = e.measure(ctx, w, storePolicy, title(w.noun)+"s, filters on")
	return c, err
}
