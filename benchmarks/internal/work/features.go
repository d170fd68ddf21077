//go:build !released

package work

// featureWorks need an API that the first release lacks.
var featureWorks = []Work{
	{"tx", "Transaction that changes four keys", "ns", transactions, copied, transacts{threads: 1, keys: 4}.run},
	{"tx-sync-16", "Transaction that changes four keys, synced, 16 goroutines", "ns", transactions, copiedSynced, transacts{threads: 16, keys: 4}.run},
	{"tx-hot", "Transaction on one key, 1,000 goroutines", "ns", transactions, copied, transacts{threads: 1000, keys: 1, hot: true}.run},

	{"ttl-put", "Unsynced Put with a TTL", "ns", expiry, ttlUnsynced, puts{threads: 1}.run},
	{"ttl-present", "Present key with a TTL, cached", "ns", expiry, ttlCached, lookups{call: find, keys: uniform, threads: 1}.run},
	{"seen-set", "Seen keys with a TTL", "MiB", expiry, closed, seenSet},

	{"delete-range", "DeleteRange of 10 keys", "µs", ranges, copied, deleteRanges},
	{"tombstones", "Present key", "ns", ranges, closed, besideTombstones},

	{"ingest-sorted", "Sorted rows", "ns", ingestion, closed, ingests{sorted: true}.run},
	{"ingest-shuffled", "Shuffled rows", "ns", ingestion, closed, ingests{}.run},
	{"ingest-stream", "Ingest of a shuffled stream", "ns", ingestion, closed, ingestStream},

	{"refresh", "Refresh after 100 writes, p50", "µs", inspection, copied, refreshes},
	{"estimate", "Estimate of a few thousand keys", "ns", inspection, closed, estimates},
}
