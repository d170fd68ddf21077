package kv

import (
	"time"

	"github.com/siftkv/siftkv/internal/compaction"
	"github.com/siftkv/siftkv/internal/levels"
	"github.com/siftkv/siftkv/internal/merge"
)

// Compact flushes, then merges every table that overlaps r into the last level
// under the current filter policy, and returns when that is done. It needs room
// for a second copy of those tables. The store compacts by itself, so this is
// for applying a new policy at once, or for the fewest possible reads.
func (db *DB) Compact(r Range) error {
	if r.isEmpty() {
		return db.writable()
	}
	if err := db.Flush(); err != nil {
		return err
	}
	_, err := db.compactOnce(func(p compaction.Picker) *compaction.Plan { return p.All(r.span()) })
	return err
}

// compactDue runs compactions until none is due. While quiet holds, level 0 is
// due however little it has.
func (db *DB) compactDue(quiet func() bool) error {
	for {
		ran, err := db.compactOnce(func(p compaction.Picker) *compaction.Plan { return p.Next(quiet(), db.oldestSnapshot()) })
		if err = db.report(&db.compactor, "compaction", err); err != nil || !ran {
			return err
		}
	}
}

// compactOnce runs the compaction that pick returns, if it returns one.
func (db *DB) compactOnce(pick func(compaction.Picker) *compaction.Plan) (ran bool, err error) {
	db.compactMu.Lock()
	defer db.compactMu.Unlock()
	if err := db.writable(); err != nil {
		return false, err
	}
	v, err := db.pin()
	if err != nil {
		return false, err
	}
	defer v.Unref()
	plan := pick(compaction.Picker{Version: v.Version, TableBytes: db.opts.MemtableSize})
	if plan == nil {
		return false, nil
	}
	start, inputs := time.Now(), plan.Tables()
	outputs, publish := inputs, db.publish
	if !plan.Move {
		job := db.newJob(v.Version, plan.Level)
		job.Replaces, job.Cuts = inputs, plan.Cuts
		if outputs, err = mergeRuns(job, plan.Inputs); err != nil {
			return false, err
		}
		publish = db.publishNew
		db.totals.compactionBytes.Add(diskBytes(outputs))
	}
	t := &transition{Change: levels.Adding(plan.Level, outputs)}
	t.Change.Removed = inputs
	if err := publish(t); err != nil {
		return false, err
	}
	db.totals.compactions.Add(1)
	db.opts.Logger.Info("compacted", "to_level", plan.Level, "moved", plan.Move, "tables_in", len(inputs),
		"tables_out", len(outputs), "bytes", diskBytes(outputs), "took", time.Since(start))
	return true, nil
}

func mergeRuns(job *compaction.Job, runs []*levels.Run) ([]*levels.Table, error) {
	merged, done := readRuns(runs)
	defer done()
	return job.Run(merged)
}

// readRuns merges all the entries of the runs, past the cache.
func readRuns(runs []*levels.Run) (merged *merge.Iterator, done func()) {
	merged = &merge.Iterator{}
	everything := &levels.Scan{Span: levels.Span{Endless: true}}
	sources := make([]levels.Iterator, len(runs))
	for i, run := range runs {
		sources[i].Reset(run, everything)
		merged.Sources = append(merged.Sources, &sources[i])
	}
	return merged, func() {
		for i := range sources {
			sources[i].Close()
		}
	}
}

// newJob must be called once the job's input is fixed: any later snapshot then
// sees all of it, and needs only the newest versions.
func (db *DB) newJob(v *levels.Version, level int) *compaction.Job {
	return &compaction.Job{
		Version: v, Level: level, Snapshots: db.snapshotSeqs(),
		Policy: db.opts.Filter, Prefix: db.opts.Prefix, Files: db.files, Interrupted: db.writable,
	}
}
