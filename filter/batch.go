package filter

// batchItems is roughly the number of cache misses that a core can have outstanding.
const batchItems = 32

// hashAndPrefetch hashes the first items, and prefetches the memory
// that their queries will read.
func hashAndPrefetch(buf *[batchItems]uint64, items [][]byte, prefetch func(hash uint64)) []uint64 {
	hashes := buf[:min(len(items), batchItems)]
	for i := range hashes {
		hashes[i] = Hash(items[i])
		prefetch(hashes[i])
	}
	return hashes
}

func queryMany(dst []bool, items [][]byte, prefetch func(hash uint64), mayContain func(hash uint64) bool) []bool {
	var buf [batchItems]uint64
	for len(items) > 0 {
		hashes := hashAndPrefetch(&buf, items, prefetch)
		for _, hash := range hashes {
			dst = append(dst, mayContain(hash))
		}
		items = items[len(hashes):]
	}
	return dst
}
