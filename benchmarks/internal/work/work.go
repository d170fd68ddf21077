// Package work holds the things that the benchmark measures, and runs them on one engine.
package work

import (
	"fmt"
	"slices"

	"github.com/siftkv/siftkv/benchmarks/internal/engine"
)

// Work is one row of the results.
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
)

// All lists the works in the order in which they run. Neighbours with the same
// state share one opening of the store, and "busy" is the last to use the loaded
// store because it changes it.
var All = []Work{
	{"load", "Random load in batches of 1,000, compaction included", "ns", writes, closed, load},
	{"disk", "Disk use", "bytes a key", sizes, closed, diskUse},
	{"open", "Open and one lookup", "µs", reads, closed, openTime},

	{"memory", "Filters and indexes in memory", "bytes a key", sizes, counting, countedMemory},
	{"heap", "Heap beyond cache and memtables", "bytes a key", sizes, counting, heapMemory},
	{"bits", "Bloom filter size", "bits a key", sizes, counting, filterBits},
	{"wasted", "Wasted reads, Bloom", "per 1,000 absent keys", sizes, counting, wastedReads},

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
	{"seek-new", "New iterator, seek and ten entries", "ns", reads, cached, seeksAfresh},
	{"scan", "Full scan", "ns", reads, cached, fullScan{}.run},
	{"scan-back", "Full scan, backward", "ns", reads, cached, fullScan{backward: true}.run},
	{"busy", "p99 of lookups beside a flat-out writer", "ns", writes, cached, busyLookups},

	{"put", "Unsynced Put", "ns", writes, unsynced, puts{threads: 1}.run},
	{"put-sync", "Synced Put", "ns", writes, synced, puts{threads: 1}.run},
	{"put-sync-16", "Synced Put, 16 writers", "ns", writes, synced, puts{threads: 16}.run},

	{"ribbon-bits", "Ribbon filter size", "bits a key", ribbons, ribbonCounting, filterBits},
	{"ribbon-wasted", "Wasted reads, Ribbon", "per 1,000 absent keys", ribbons, ribbonCounting, wastedReads},
	{"ribbon-absent", "Absent key, Ribbon", "ns", ribbons, ribbonCached, lookups{call: find, keys: absent, threads: 1}.run},
}

// Select returns the works that names mention, singly or by group; all if there are no names.
func Select(names []string) ([]Work, error) {
	for _, name := range names {
		if !slices.ContainsFunc(All, func(w Work) bool { return w.Name == name || w.Group == name }) {
			return nil, fmt.Errorf("unknown work %q; --help lists them", name)
		}
	}
	return slices.DeleteFunc(slices.Clone(All), func(w Work) bool {
		return len(names) > 0 && !slices.Contains(names, w.Name) && !slices.Contains(names, w.Group)
	}), nil
}

func (w Work) suits(e engine.Engine) bool {
	switch w.Group {
	case ribbons:
		return e.Ribbon
	case writes:
		return !e.BTree || w.Name == "load"
	default:
		return true
	}
}
