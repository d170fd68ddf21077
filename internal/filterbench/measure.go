// Package filterbench measures the speed, memory and false-positive rate of any
// set or filter. "kvbench filters" and benchmarks/filters each bring their own
// subjects, so that other libraries stay out of this module.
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
	Items   int     // the number added, which fills a filter to its capacity
	Rate    float64 // the false-positive rate to ask for
	Lookups int     // the number of absent items, and the most present ones, to look up
	Rounds  int
}

// Result is what one subject did. Times are nanoseconds per item, hashing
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

// Measure runs the subjects in turn, round after round, so that a change in the
// machine's speed affects all of them.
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
	c := newChunk()
	before := heapBytes()
	instance, err := s.create(p.Items, p.Rate)
	if err != nil {
		return r, err
	}
	r.AddNs, _ = c.time(0, 1, p.Items, instance.add)
	r.BytesPerItem = float64(heapBytes()-before) / float64(p.Items)

	ask := func(items [][]byte) { c.answers = instance.mayContain(c.answers[:0], items) }
	present := min(p.Items, p.Lookups)
	var passed int
	r.PresentNs, passed = c.time(0, p.Items/present, present, ask)
	if passed != present {
		return r, fmt.Errorf("%d added items were not found", present-passed)
	}
	r.AbsentNs, passed = c.time(p.Items, 1, p.Lookups, ask)
	r.MeasuredRate = float64(passed) / float64(p.Lookups)
	return r, nil
}

func heapBytes() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // a sync.Pool takes two collections to empty
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// chunk holds a few items at a time, so that they take little memory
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

// time passes count items to work. They are the numbers first, first+stride and so on.
// It returns the nanoseconds per item, and how many of the answers were true.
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
