// Package filterbench is `kvbench filters`: it times the filters of package
// filter beside a Go map, and measures their memory and false-positive rates.
package filterbench

import (
	"encoding/binary"
	"fmt"
	"runtime"
	"slices"
	"time"
)

const (
	itemBytes  = 16
	chunkItems = 4096
)

// Plan says what to measure each subject with.
type Plan struct {
	Items   int     // added, which fills a filter to its capacity
	Rate    float64 // asked for
	Lookups int     // of absent items, and at most as many of present ones
	Rounds  int
}

// Result is what one subject did. Times are nanoseconds an item, hashing
// included, and the median of the rounds.
type Result struct {
	Kind         string  `json:"kind"`
	Items        int     `json:"items"`
	Rate         float64 `json:"requested_rate"`
	AddNs        float64 `json:"add_ns"`
	PresentNs    float64 `json:"present_ns"`
	AbsentNs     float64 `json:"absent_ns"`
	BytesPerItem float64 `json:"bytes_per_item"` // by the growth of the heap
	MeasuredRate float64 `json:"measured_rate"`
	Lookups      int     `json:"lookups"`
}

// Measure runs the subjects in turn, round after round, so that a slow spell of
// the machine falls on all of them.
func Measure(subjects []Subject, p Plan) ([]Result, error) {
	rounds := make([][]Result, len(subjects))
	for range p.Rounds {
		for i, s := range subjects {
			r, err := measureOnce(s, p)
			if err != nil {
				return nil, fmt.Errorf("%s of %d items: %w", s.Name, p.Items, err)
			}
			rounds[i] = append(rounds[i], r)
		}
	}
	var results []Result
	for _, rs := range rounds {
		r := rs[0]
		r.AddNs = median(rs, func(r Result) float64 { return r.AddNs })
		r.PresentNs = median(rs, func(r Result) float64 { return r.PresentNs })
		r.AbsentNs = median(rs, func(r Result) float64 { return r.AbsentNs })
		r.BytesPerItem = median(rs, func(r Result) float64 { return r.BytesPerItem })
		results = append(results, r)
	}
	return results, nil
}

func median(results []Result, field func(Result) float64) float64 {
	var values []float64
	for _, r := range results {
		values = append(values, field(r))
	}
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}

func measureOnce(s Subject, p Plan) (Result, error) {
	r := Result{Kind: s.Name, Items: p.Items, Rate: p.Rate, Lookups: p.Lookups}
	c, before := newChunk(), heapBytes()
	set, err := s.New(p.Items, p.Rate)
	if err != nil {
		return r, err
	}
	r.AddNs, _ = c.time(0, 1, p.Items, set.Add)
	r.BytesPerItem = float64(heapBytes()-before) / float64(p.Items)

	ask := func(items [][]byte) { c.answers = set.Ask(c.answers[:0], items) }
	present, passed := min(p.Items, p.Lookups), 0
	if r.PresentNs, passed = c.time(0, p.Items/present, present, ask); passed != present {
		return r, fmt.Errorf("%d added items were not found", present-passed)
	}
	r.AbsentNs, passed = c.time(p.Items, 1, p.Lookups, ask)
	r.MeasuredRate = float64(passed) / float64(p.Lookups)
	return r, nil
}

func heapBytes() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // the first leaves what sync.Pools held
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// chunk holds a few items at a time, so that they take no memory to speak of
// and do not compete with the filter for the cache.
type chunk struct {
	items   [][]byte
	answers []bool
}

func newChunk() *chunk {
	return &chunk{
		items:   slices.Collect(slices.Chunk(make([]byte, chunkItems*itemBytes), itemBytes)),
		answers: make([]bool, 0, chunkItems),
	}
}

// time gives work count items, the counters from first on in steps of stride.
// It returns the nanoseconds an item, and how many of the answers were true.
func (c *chunk) time(first, stride, count int, work func(items [][]byte)) (ns float64, passed int) {
	var spent time.Duration
	next := uint64(first)
	for left := count; left > 0; left -= chunkItems {
		items := c.items[:min(left, chunkItems)]
		for _, item := range items {
			binary.BigEndian.PutUint64(item[itemBytes-8:], next)
			next += uint64(stride)
		}
		start := time.Now()
		work(items)
		spent += time.Since(start)
		for _, answer := range c.answers {
			if answer {
				passed++
			}
		}
	}
	return float64(spent) / float64(count), passed
}
