package filter

// batchItems is about as many cache misses as a core can have under way.
const batchItems = 32

// hashAhead hashes the first items, and starts loading the memory they lead to.
func hashAhead(buf *[batchItems]uint64, items [][]byte, prefetch func(hash uint64)) []uint64 {
	hashes := buf[:min(len(items), batchItems)]
	for i := range hashes {
		hashes[i] = Hash(items[i])
		prefetch(hashes[i])
	}
	return hashes
}

func askMany(dst []bool, items [][]byte, prefetch func(hash uint64), ask func(hash uint64) bool) []bool {
	var buf [batchItems]uint64
	for len(items) > 0 {
		hashes := hashAhead(&buf, items, prefetch)
		for _, hash := range hashes {
			dst = append(dst, ask(hash))
		}
		items = items[len(hashes):]
	}
	return dst
}
