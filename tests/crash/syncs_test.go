package crash

import (
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/siftkv/siftkv/internal/faultfs"
)

// syncSite is a sync in the store, known by the start of its callSite.
type syncSite struct {
	what, site string
	// scenario is one that fails without the sync.
	scenario func(*crasher, *client) error
}

var (
	inWorkload   = (*crasher).crashWorkload
	afterKill    = (*crasher).killOpenAndClose
	inCheckpoint = (*crasher).crashCheckpoint
)

func inMixedWorkload(x *crasher, c *client) error {
	c.mixed = true
	return x.crashWorkload(c)
}

func inIngest(keys int) func(*crasher, *client) error {
	return func(x *crasher, c *client) error { return x.crashIngest(newIngestClient(c.seed, keys)) }
}

var requiredSyncs = []syncSite{
	{"the store's directory", "MakeDir < openDir", inWorkload},
	{"its parents", "MakeDir < MakeDir", inWorkload},
	{"the first log's header", "Create < createLog < create", inWorkload},
	{"the first log's name", "createLog < create", inWorkload},
	{"a later log's header", "Create < createLog < AddLog", inWorkload},
	{"a later log's name", "createLog < AddLog", inWorkload},
	{"the log after a write", "Sync < syncLog < writeRecord", inWorkload},
	{"the log in Sync", "Sync < syncLog < syncLogs < Sync", inWorkload},
	{"the log in Close", "Sync < syncLog < syncLogs < Close", inWorkload},
	{"a recovered log", "Repair < recover", afterKill},
	{"a flushed table", "Finish < finishTable < finish < run < flushOldest", inWorkload},
	{"a flushed table's name", "Apply < flushOldest", inWorkload},
	{"a merged table", "Finish < finishTable < finish < run < compactTables", inWorkload},
	{"a merged table before the last", "Finish < finishTable < add < copyVisible", inWorkload},
	{"an ingested table", "Finish < finishTable < finish < finishRun", inIngest(8)},
	{"an ingested table before the last", "Finish < finishTable < add < add", inIngest(40)},
	{"an ingested table's name", "Apply < install", inIngest(8)},
	{"the edit for an ingest", editSync + "Apply < install", inIngest(8)},
	{"the table of range tombstones", "Finish < writeRangeTable", inMixedWorkload},
	{"the name of that table", "writeRangeTable", inMixedWorkload},
	{"the edit that requires a feature", editSync + "Apply < Require", inMixedWorkload},
	{"a merged table's name", "Apply < compactTables", inWorkload},
	{"the edit for a log switch", editSync + "Apply < AddLog", inWorkload},
	{"the edit for a flush", editSync + "Apply < flushOldest", inWorkload},
	{"the edit for a compaction", editSync + "Apply < compactTables", inWorkload},
	{"the edit in Close", editSync + "Apply < CloseLogs", inWorkload},
	{"the first manifest", "Sync < appendSynced < appendEdit < rewrite < Create < create", inWorkload},
	{"the first manifest's name", "rewrite < Create < create", inWorkload},
	{"a rewritten manifest", "Sync < appendSynced < appendEdit < rewrite < Append", inWorkload},
	{"a rewritten manifest's name", "rewrite < Append", inWorkload},
	{"the manifest on reopening", "Repair < Resume", afterKill},
	{"the manifest's name on reopening", "Resume < recover", afterKill},
	{"a checkpoint's directory", "MakeDir < Checkpoint", inCheckpoint},
	{"a checkpoint's copied table", "copyFile < addTable", inCheckpoint},
	{"a checkpoint's log", "copyFile < write", inCheckpoint},
	{"a checkpoint's file names", "write < Checkpoint", inCheckpoint},
	{"a checkpoint's manifest", "Sync < appendSynced < appendEdit < rewrite < Create < write", inCheckpoint},
	{"a checkpoint's manifest's name", "rewrite < Create < write", inCheckpoint},
}

const editSync = "Sync < appendSynced < appendEdit < Append < install < "

// No acknowledged write depends on these.
var spareSyncs = []string{
	"Create < rewrite",           // the draft is synced again with its record
	"Sync < appendSynced < Seal", // the seal is there to tell later corruption from a torn write
	editSync + "RecordLog",       // and so is a log's length
}

// Leaving a sync out must be noticed, or passing the other tests would prove little.
func TestEveryRequiredSyncIsMissed(t *testing.T) {
	t.Parallel()
	for _, s := range requiredSyncs {
		t.Run(s.what, func(t *testing.T) {
			t.Parallel()
			for seed := range uint64(200) {
				// To save time, the power goes only in the steps just after an omission.
				var omitted atomic.Bool
				var stepsLeft atomic.Int32
				x := &crasher{seed: seed}
				x.cutsHere = func() int { return min(max(int(stepsLeft.Add(-1)), 0), 2) }
				x.omit = func(faultfs.Call) bool {
					here := strings.HasPrefix(callSite(), s.site+" <")
					if here {
						omitted.Store(true)
						stepsLeft.Store(40)
					}
					return here
				}
				if err := s.scenario(x, newClient(seed, seed%2 == 1)); err != nil {
					if t.Log(err); !omitted.Load() || strings.Contains(err.Error(), noCrash) {
						t.Error("that failure is not for want of the sync")
					}
					return
				}
			}
			t.Errorf("nothing was lost without the sync in %q", s.site)
		})
	}
}

func TestEverySyncIsListed(t *testing.T) {
	t.Parallel()
	listed := slices.Clone(spareSyncs)
	for _, s := range requiredSyncs {
		listed = append(listed, s.site)
	}
	var unlisted sync.Map
	note := func(faultfs.Call) bool {
		site := callSite()
		if !slices.ContainsFunc(listed, func(start string) bool { return strings.HasPrefix(site, start+" <") }) {
			unlisted.Store(site, true)
		}
		return false
	}
	for seed := range uint64(4) {
		for _, scenario := range []func(*crasher, *client) error{inWorkload, inMixedWorkload, inIngest(40), inCheckpoint} {
			must(t, scenario(&crasher{omit: note, cutsHere: func() int { return 0 }}, newClient(seed, seed%2 == 1)))
		}
	}
	for site := range unlisted.Range {
		t.Errorf("the sync in %q is not listed", site)
	}
}
