//go:build !released

package main

import (
	"maps"
	"slices"
	"strings"
	"testing"
)

func TestEachFeatureIsMeasuredBesideItsPeer(t *testing.T) {
	rows := measure(t, "--works=transactions,expiry,ranges,ingest,inspection", "--keys=3000")
	for engines, names := range map[string][]string{
		"badger sift": {"tx", "tx-sync-16", "tx-hot", "ttl-put", "ttl-present"},
		"pebble sift": {
			"delete-range", "delete-range-all", "tombstones", "tombstones-seek-memtable", "tombstones-put-flushed-cost",
			"ingest-sorted", "ingest-sorted-batches-settled",
		},
		"sift": {"seen-set", "seen-set-end", "ingest-shuffled", "ingest-stream", "ingest-stream-max", "refresh", "estimate"},
	} {
		for _, name := range names {
			cells := rows[name].Cells
			if got := strings.Join(slices.Sorted(maps.Keys(cells)), " "); got != engines {
				t.Errorf("%s was measured on %q, want %q", name, got, engines)
			}
			for engine, cell := range cells {
				if cell.Value <= 0 {
					t.Errorf("%s on %s: got %v", name, engine, cell.Value)
				}
			}
		}
	}
}
