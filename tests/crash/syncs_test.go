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

var requiredSyncs = []syncSite{
	{"the store's directory", "makeDir < lockDir", inWorkload},
	{"its parents", "makeDir < makeDir", inWorkload},
	{"the first log's header", "Create < createLog < restart", inWorkload},
	{"the first log's name", "createLog < restart", inWorkload},
	{"a later log's header", "Create < createLog < rotate", inWorkload},
	{"a later log's name", "createLog < rotate", inWorkload},
	{"the log after a write", "Sync < commit", inWorkload},
	{"the log in Sync", "Sync < Sync", inWorkload},
	{"the log before a switch", "Sync < rotate", inWorkload},
	{"the log in Close", "Sync < seal", inWorkload},
	{"a flushed table", "finishTable < Run < writeBuffer < flushOldest", inWorkload},
	{"a flushed table's name", "publishNew < flushOldest", inWorkload},
	{"a recovered table", "finishTable < Run < writeBuffer < restart", afterKill},
	{"a merged table", "finishTable < Run < mergeRuns", inWorkload},
	{"a merged table before the last", "finishTable < add", inWorkload},
	{"a merged table's name", "publishNew < compactOnce", inWorkload},
	{"the edit for a log switch", "Sync < appendSynced < appendEdit < Append < swapView < publish < rotate", inWorkload},
	{"the edit for new tables", "Sync < appendSynced < appendEdit < Append < swapView < publish < publishNew", inWorkload},
	{"the edit for a moved table", "Sync < appendSynced < appendEdit < Append < swapView < publish < compactOnce", inWorkload},
	{"the edit in Close", "Sync < appendSynced < appendEdit < Append < seal", inWorkload},
	{"the first manifest", "Sync < appendSynced < appendEdit < Draft < restart", inWorkload},
	{"the first manifest's name", "Install < restart", inWorkload},
	{"a rewritten manifest", "Sync < appendSynced < appendEdit < Draft < Append", inWorkload},
	{"a rewritten manifest's name", "Install < Append", inWorkload},
	{"the manifest on reopening", "Resume < openLog < Resume", afterKill},
	{"a checkpoint's directory", "makeDir < claimDir", inCheckpoint},
	{"a checkpoint's copied table", "addTable", inCheckpoint},
	{"a checkpoint's log header", "Create < write", inCheckpoint},
	{"a checkpoint's log", "Sync < logEntries", inCheckpoint},
	{"a checkpoint's file names", "write < copyTo", inCheckpoint},
	{"a checkpoint's manifest", "Sync < appendSynced < appendEdit < Draft < write", inCheckpoint},
	{"a checkpoint's manifest's name", "Install < write", inCheckpoint},
}

// No acknowledged write depends on these.
var spareSyncs = []string{
	"Create < Draft",              // the draft is synced again with its record
	"Resume < openLog < Install",  // the draft has just been synced
	"Resume < resume",             // Close synced the log before it sealed the manifest
	"Sync < appendSynced < Close", // the seal is there to tell later damage from a torn write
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
		for _, scenario := range []func(*crasher, *client) error{inWorkload, inCheckpoint} {
			must(t, scenario(&crasher{omit: note, cutsHere: func() int { return 0 }}, newClient(seed, seed%2 == 1)))
		}
	}
	for site := range unlisted.Range {
		t.Errorf("the sync in %q is not listed", site)
	}
}
