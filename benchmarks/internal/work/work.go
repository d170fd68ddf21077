// Package work holds the things that the benchmark measures, and runs them on one engine.
package work

import (
	"errors"
	"fmt"
	"slices"

	"github.com/siftkv/siftkv/benchmarks/internal/engine"
)

// Work is one workload. It gives a row of the results, and may add rows whose
// names start with its own.
type Work struct {
	Name, Title, Unit string
	Group             string // a name for choosing several works at once

	state state
	run   func(*session) error
}

// The groups.
const (
	reads   = "reads"
	writes  = "writes"
	sizes   = "sizes"
	ribbons = "ribbon"
	mixed   = "mixed"  // reads and writes together
	large   = "large"  // meant for large values
	limits  = "limits" // uses of Sift alone, in which time or memory could grow out of proportion

	compression  = "compression" // real data
	transactions = "transactions"
	expiry       = "expiry"
	ranges       = "ranges" // DeleteRange
	ingestion    = "ingest"
	inspection   = "inspection" // looking inside a store
)

// The suites, which are sets of groups.
const (
	Standard = "standard"
	Stress   = "stress"
	Features = "features"
	allWorks = "all"
)

// All lists the works in the order in which they run. Neighbours with the same
// state share one opening of the store. "busy" is the last standard work to use
// the loaded store, because it changes it.
var All = append([]Work{
	{"load", "Random load in batches of 1,000, compaction included", "ns", writes, closed, load},
	{"written", "Bytes written by the load, log included", "bytes per key", sizes, closed, bytesWritten},
	{"disk", "Disk use", "bytes per key", sizes, closed, diskUse},
	{"open", "Open and one lookup", "µs", reads, closed, openTime},

	{"memory", "Filters and indexes in memory", "bytes per key", sizes, counting, countedMemory},
	{"heap", "Heap beyond cache and memtables", "bytes per key", sizes, counting, heapMemory},
	{"bits", "Bloom filter size", "bits per key", sizes, counting, filterBits},
	{"wasted", "Unnecessary reads, Bloom", "per 1,000 absent keys", sizes, counting, unnecessaryReads},

	{"device", "Present key from the device", "ns", reads, cold, lookups{call: find, keys: uniform, threads: 1}.run},
	{"device-16", "Present key from the device, 16 threads", "ns", reads, cold, lookups{call: find, keys: uniform, threads: 16}.run},
	{"device-many", "GetMany of 64 keys from the device", "ns", reads, cold, lookups{call: getMany, keys: uniform, threads: 1}.run},

	{"small-cache", "Present key, 16 MiB cache", "ns", reads, smallCache, lookups{call: find, keys: uniform, threads: 1}.run},

	{"absent", "Absent key", "ns", reads, cached, lookups{call: find, keys: absent, threads: 1}.run},
	{"present", "Present key, cached", "ns", reads, cached, lookups{call: find, keys: uniform, threads: 1}.run},
	{"present-2", "Present key, cached, 2 threads", "ns", reads, cached, lookups{call: find, keys: uniform, threads: 2}.run},
	{"zipf", "Present key, cached, Zipfian", "ns", reads, cached, lookups{call: find, keys: zipfian, threads: 1}.run},
	{"zipf-2", "Present key, cached, Zipfian, 2 threads", "ns", reads, cached, lookups{call: find, keys: zipfian, threads: 2}.run},
	{"get", "Get of the caller's own copy", "ns", reads, cached, lookups{call: get, keys: uniform, threads: 1}.run},
	{"has", "Has, present key", "ns", reads, cached, lookups{call: has, keys: uniform, threads: 1}.run},
	{"snapshot", "Present key in a snapshot", "ns", reads, cached, lookups{call: find, keys: uniform, threads: 1, snapshot: true}.run},
	{"seek", "Seek and ten entries", "ns", reads, cached, seeks},
	{"seek-new", "New iterator, seek and ten entries", "ns", reads, cached, seeksWithNewIterator},
	{"scan", "Full scan", "ns", reads, cached, fullScan{}.run},
	{"scan-back", "Full scan, backward", "ns", reads, cached, fullScan{backward: true}.run},
	{"busy", "p99 of lookups beside a writer at full speed", "ns", writes, cached, busyLookups},

	{"put", "Unsynced Put", "ns", writes, unsynced, puts{threads: 1}.run},
	{"put-sync", "Synced Put", "ns", writes, synced, puts{threads: 1}.run},
	{"put-sync-16", "Synced Put, 16 writers", "ns", writes, synced, puts{threads: 16}.run},

	{"ribbon-bits", "Ribbon filter size", "bits per key", ribbons, ribbonCounting, filterBits},
	{"ribbon-wasted", "Unnecessary reads, Ribbon", "per 1,000 absent keys", ribbons, ribbonCounting, unnecessaryReads},
	{"ribbon-absent", "Absent key, Ribbon", "ns", ribbons, ribbonCached, lookups{call: find, keys: absent, threads: 1}.run},

	{"scan-load", "Short scan every 5 ms beside a load, p50", "µs", mixed, copied, scansBesideLoad},
	{"overwrite", "Overwrite at full speed", "ns", mixed, copied, overwrite},
	{"ycsb-a", "YCSB A: 50% reads, 50% updates", "ns", mixed, copied, ycsbA.run},
	{"ycsb-b", "YCSB B: 95% reads, 5% updates", "ns", mixed, copied, ycsbB.run},
	{"ycsb-d", "YCSB D: 95% reads of recent keys, 5% inserts", "ns", mixed, copied, ycsbD.run},
	{"ycsb-e", "YCSB E: 95% short scans, 5% inserts", "ns", mixed, copied, ycsbE.run},
	{"ycsb-f", "YCSB F: 50% reads, 50% read-modify-writes", "ns", mixed, copied, ycsbF.run},
	{"put-seek", "Put, then a new iterator, seek and ten entries", "ns", mixed, copied, putThenSeek.run},
	{"put-if-absent", "Put if absent", "ns", mixed, copied, putIfAbsent.run},

	{"reload", "Overwrite in batches of 1,000, compaction included", "ns", large, copied, reload},
	{"list-keys", "Listing keys, uncached", "ns", large, uncached, listKeys},
	{"has-uncached", "Has, present key, uncached", "ns", large, uncached, lookups{call: has, keys: uniform, threads: 1}.run},

	{"update-1", "Update of one key, 1 goroutine", "ns", limits, closed, updates{goroutines: 1}.run},
	{"update-1000", "Update of one key, 1,000 goroutines", "ns", limits, closed, updates{goroutines: 1000}.run},
	{"update-10000", "Update of one key, 10,000 goroutines", "ns", limits, closed, updates{goroutines: 10_000}.run},
	{"put-beside-updates", "Put beside 10,000 goroutines that update other keys, p50", "µs", limits, closed, putsBesideUpdates},
	{"ascending", "Write amplification of ascending keys and a head key", "ratio", limits, closed, ascendingWithHead},
	{"queue-1", "Push and pop, 1 queue", "ns", limits, closed, queues{count: 1}.run},
	{"queue-20", "Push and pop, 20 queues", "ns", limits, closed, queues{count: 20}.run},
	{"queue-20-snapshot", "Push and pop, 20 queues, snapshot open", "ns", limits, closed, queues{count: 20, snapshot: true}.run},
	{"small-store", "Heap of a 200 KB store", "KiB", limits, closed, smallStoreHeap},
	{"huge-batch", "Peak memory of a huge batch", "× its size", limits, closed, hugeBatch},
	{"huge-put", "Peak memory of huge Puts", "× one value", limits, closed, hugePuts},
	{"one-lookup", "New process: open, one lookup and close", "µs", limits, copied, oneLookup{}.run},
	{"one-lookup-log", "New process: one lookup, read-only, with unflushed writes", "µs", limits, copied, oneLookup{unflushed: true}.run},

	{"text", "Real text", "ns", compression, closed, realData{textCorpus}.run},
	{"json", "Real JSON", "ns", compression, closed, realData{jsonCorpus}.run},
}, featureWorks...)

// Suite returns the suite that the work belongs to.
func (w Work) Suite() string {
	switch w.Group {
	case reads, writes, sizes, ribbons:
		return Standard
	case mixed, large, limits:
		return Stress
	default:
		return Features
	}
}

func (w Work) matches(name string) bool {
	return name == w.Name || name == w.Group || name == w.Suite() || name == allWorks
}

// Select returns the works that names mention, singly, by group or by suite.
func Select(names []string) ([]Work, error) {
	for _, name := range names {
		if !slices.ContainsFunc(All, func(w Work) bool { return w.matches(name) }) {
			return nil, fmt.Errorf("unknown work %q; --help lists them", name)
		}
	}
	if len(names) == 0 {
		return nil, errors.New("no work is named; --help lists them")
	}
	return slices.DeleteFunc(slices.Clone(All), func(w Work) bool { return !slices.ContainsFunc(names, w.matches) }), nil
}

func (w Work) suits(e engine.Engine) bool {
	switch w.Group {
	case ribbons:
		return e.Ribbon
	case limits, inspection:
		return e.Name == engine.Sift
	case transactions, expiry:
		return e.Name == engine.Sift || e.Name == engine.Badger && w.Name != "seen-set"
	case ranges:
		return e.Name == engine.Sift || e.Name == engine.Pebble
	case ingestion:
		return e.Name == engine.Sift || e.Name == engine.Pebble && w.Name == "ingest-sorted"
	case writes, mixed, large, compression:
		return !e.BTree || w.Name == "load"
	default:
		return true
	}
}
