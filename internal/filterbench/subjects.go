package filterbench

import "github.com/siftkv/siftkv/filter"

// Subject is a kind of set to measure.
type Subject struct {
	Name string
	New  func(items int, rate float64) (Set, error)
}

// Set is an instance of a subject. Its functions take many items, so that batch
// forms can be measured too.
type Set struct {
	Add func(items [][]byte)
	Ask func(dst []bool, items [][]byte) []bool
}

// OneByOne makes a Set of functions that take one item. What add returns is
// ignored: a refused item shows up when it is looked for.
func OneByOne[R any](add func(item []byte) R, mayContain func(item []byte) bool) Set {
	return Set{
		Add: func(items [][]byte) {
			for _, item := range items {
				add(item)
			}
		},
		Ask: func(dst []bool, items [][]byte) []bool {
			for _, item := range items {
				dst = append(dst, mayContain(item))
			}
			return dst
		},
	}
}

// Sift's filters, and the map that they stand in for.
var (
	Bloom = Subject{"bloom", func(items int, rate float64) (Set, error) {
		f, err := filter.NewBloom(items, rate)
		return OneByOne(f.Add, f.MayContain), err
	}}
	BloomUnshared = Subject{"bloom-unshared", func(items int, rate float64) (Set, error) {
		f, err := filter.NewBloom(items, rate)
		return OneByOne(f.AddUnshared, f.MayContain), err
	}}
	BloomBatch = Subject{"bloom-batch", func(items int, rate float64) (Set, error) {
		f, err := filter.NewBloom(items, rate)
		return Set{Add: func(items [][]byte) { f.AddMany(items) }, Ask: f.MayContainMany}, err
	}}
	// Scalable starts small enough that it ends with four full layers.
	Scalable = Subject{"scalable", func(items int, rate float64) (Set, error) {
		f, err := filter.NewScalable(items/15+1, rate)
		return OneByOne(f.Add, f.MayContain), err
	}}
	Counting = Subject{"counting", func(items int, rate float64) (Set, error) {
		f, err := filter.NewCounting(items, rate)
		return OneByOne(f.Add, f.MayContain), err
	}}
	Cuckoo = Subject{"cuckoo", func(items int, rate float64) (Set, error) {
		f, err := filter.NewCuckoo(items, rate)
		return OneByOne(f.Add, f.MayContain), err
	}}
	Map = Subject{"map", func(items int, _ float64) (Set, error) {
		m := make(map[string]struct{}, items)
		add := func(item []byte) bool { m[string(item)] = struct{}{}; return true }
		has := func(item []byte) bool { _, ok := m[string(item)]; return ok }
		return OneByOne(add, has), nil
	}}
)
