package faultfs

import (
	"errors"
	"io/fs"
	"maps"
	"math/rand/v2"
	"slices"
)

// A write reaches the disk in pieces of this size, in any order.
const sectorBytes = 512

// PowerCut returns what the machine could find if it lost power now: all that
// was synced, and a random part of the other sectors, lengths and directory
// changes. f itself carries on.
func (f *FS) PowerCut(rng *rand.Rand) *FS {
	f.mu.Lock()
	defer f.mu.Unlock()
	names, keep := maps.Clone(f.durable), newCoin(rng)
	for _, change := range f.pending {
		if keep() {
			names.apply(change)
		}
	}
	after := New()
	for _, name := range slices.Sorted(maps.Keys(names)) { // parents first
		content := names[name].afterCut(rng)
		after.place(name, &node{isDir: names[name].isDir, size: len(content), durable: content}, content)
	}
	after.durable = maps.Clone(after.names)
	return after
}

// newCoin draws its bias too: fair tosses would seldom keep all, none, or all but one.
func newCoin(rng *rand.Rand) func() bool {
	chance := []float64{0, 0.5, 0.5, 0.9, 1}[rng.IntN(5)]
	return func() bool { return rng.Float64() < chance }
}

func (n *node) afterCut(rng *rand.Rand) []byte {
	if len(n.pending) == 0 {
		return n.durable
	}
	content, keep := slices.Clone(n.durable), newCoin(rng)
	if len(content) < n.size && keep() {
		// The length got there before the data, and shows what the disk held before.
		content = append(content, slices.Repeat([]byte{byte(rng.IntN(2) * 0xa5)}, 1+rng.IntN(n.size-len(content)))...)
	}
	for _, w := range n.pending {
		if w.data == nil && keep() {
			content = w.apply(content)
		}
		for len(w.data) > 0 {
			size := min(len(w.data), sectorBytes-w.offset%sectorBytes)
			if keep() {
				content = write{w.offset, w.data[:size]}.apply(content)
			}
			w = write{w.offset + size, w.data[size:]}
		}
	}
	return content
}

// Kill returns what the next process would find if this one died now: every
// write is there, no file is open, and what was unsynced still is. f itself
// carries on.
func (f *FS) Kill() *FS {
	f.mu.Lock()
	defer f.mu.Unlock()
	copies := map[*node]*node{nil: nil}
	copyOf := func(from entries) entries {
		to := entries{}
		for name, n := range from {
			if _, ok := copies[n]; !ok {
				copies[n] = &node{isDir: n.isDir, size: n.size, durable: n.durable, pending: slices.Clone(n.pending)}
			}
			to[name] = copies[n]
		}
		return to
	}
	after, names := New(), copyOf(f.names)
	for _, name := range slices.Sorted(maps.Keys(names)) {
		content := make([]byte, names[name].size)
		if len(content) > 0 {
			cached, err := f.cache.Open(name)
			must(err)
			_, err = cached.ReadAt(content, 0)
			must(err)
		}
		after.place(name, names[name], content)
	}
	after.durable = copyOf(f.durable)
	for _, change := range f.pending {
		after.pending = append(after.pending, copyOf(change))
	}
	return after
}

// place puts a file or directory into the cache, unless its parent was lost.
// Hard links become copies, which is the same for files that no longer change.
func (f *FS) place(name string, n *node, content []byte) {
	var err error
	if n.isDir {
		err = f.cache.Mkdir(name)
	} else if cached, createErr := f.cache.Create(name); createErr == nil {
		_, err = cached.WriteAt(content, 0)
	} else {
		err = createErr
	}
	if !errors.Is(err, fs.ErrNotExist) {
		must(err)
		f.names[name] = n
	}
}

// must is for calls on the cache that only a fault in this package could fail.
func must(err error) {
	if err != nil {
		panic(err)
	}
}
