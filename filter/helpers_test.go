package filter

import (
	"encoding"
	"encoding/binary"
	"io"
	"math"
	"os"
	"testing"
)

// anyFilter is what the four kinds share.
type anyFilter interface {
	MayContain(item []byte) bool
	MayContainString(item string) bool
	MayContainHash(hash uint64) bool
	Capacity() int
	Size() int64
	encoding.BinaryMarshaler
	encoding.BinaryUnmarshaler
	io.WriterTo
	io.ReaderFrom
}

type kind struct {
	name string
	new  func(capacity int, rate float64) (anyFilter, error)
	zero func() anyFilter
}

var kinds = []kind{
	{"bloom", func(n int, p float64) (anyFilter, error) { return NewBloom(n, p) }, func() anyFilter { return new(Bloom) }},
	{"scalable", func(n int, p float64) (anyFilter, error) { return NewScalable(n, p) }, func() anyFilter { return new(Scalable) }},
	{"counting", func(n int, p float64) (anyFilter, error) { return NewCounting(n, p) }, func() anyFilter { return new(Counting) }},
	{"cuckoo", func(n int, p float64) (anyFilter, error) { return NewCuckoo(n, p) }, func() anyFilter { return new(Cuckoo) }},
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// hashOf hashes a counter, the input most likely to show up a weak mix.
func hashOf(i int) uint64 {
	var item [8]byte
	binary.BigEndian.PutUint64(item[:], uint64(i))
	return Hash(item[:])
}

// fill adds the items from first up to end.
func fill(t testing.TB, f anyFilter, first, end int) {
	t.Helper()
	for i := first; i < end; i++ {
		if set, ok := f.(Set); ok {
			set.AddHash(hashOf(i))
		} else if err := f.(*Cuckoo).AddHash(hashOf(i)); err != nil {
			t.Fatalf("add %d: %v", i, err)
		}
	}
}

func wantAll(t testing.TB, f anyFilter, first, end int) {
	t.Helper()
	for i := first; i < end; i++ {
		if !f.MayContainHash(hashOf(i)) {
			t.Fatalf("%T lost item %d", f, i)
		}
	}
}

// measureRate asks for items that no test adds.
func measureRate(f anyFilter, lookups int) float64 {
	passed := 0
	for i := range lookups {
		if f.MayContainHash(hashOf(-1 - i)) {
			passed++
		}
	}
	return float64(passed) / float64(lookups)
}

// wantRate allows three standard deviations of sampling error.
func wantRate(t *testing.T, f anyFilter, rate float64, lookups int) {
	t.Helper()
	got := measureRate(f, lookups)
	t.Logf("%T of %d: %.4g for %g, in %.2f bits per item", f, f.Capacity(), got, rate, 8*float64(f.Size())/float64(f.Capacity()))
	if got > rate+3*math.Sqrt(rate/float64(lookups)) {
		t.Errorf("%T of %d: the rate is %.4g, over %g", f, f.Capacity(), got, rate)
	}
}

func skipUnlessLong(t *testing.T) {
	t.Helper()
	if os.Getenv("SIFT_LONG") != "1" {
		t.Skip("set SIFT_LONG=1 to run it")
	}
}
