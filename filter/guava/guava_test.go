package guava

import (
	"bytes"
	"errors"
	"io"
	"math"
	"strconv"
	"sync"
	"testing"

	"github.com/siftkv/siftkv/internal/fuzzing"
)

func saved(t testing.TB, f *Filter) []byte {
	t.Helper()
	var buf bytes.Buffer
	if n, err := f.WriteTo(&buf); err != nil || n != int64(buf.Len()) {
		t.Fatalf("wrote %d of %d bytes: %v", n, buf.Len(), err)
	}
	return buf.Bytes()
}

func TestGuavasOwnFalsePositiveCounts(t *testing.T) {
	utf8 := func(dst []byte, i int) []byte { return strconv.AppendInt(dst, int64(i), 10) }
	utf16 := func(dst []byte, i int) []byte {
		for _, digit := range utf8(make([]byte, 0, 8), i) {
			dst = append(dst, digit, 0)
		}
		return dst
	}
	for _, c := range []struct {
		funnel   func([]byte, int) []byte
		strategy byte
		want     int
	}{{utf8, strategy64, 29763}, {utf16, strategy32, 29824}} {
		f, err := New(1_000_000, 0.03)
		fuzzing.Must(t, err)
		f.strategy = c.strategy
		buf, passed := make([]byte, 0, 16), 0
		for i := 0; i < 2_000_000; i += 2 {
			f.Add(c.funnel(buf, i))
		}
		f, err = Read(bytes.NewReader(saved(t, f)))
		fuzzing.Must(t, err)
		for i := 1; i < 2_000_000; i += 2 {
			if f.MayContain(c.funnel(buf, i)) {
				passed++
			}
		}
		if passed != c.want {
			t.Errorf("strategy %d: %d false positives, want %d", c.strategy, passed, c.want)
		}
	}
}

func TestFileLayout(t *testing.T) {
	f, err := New(1000, 0.03)
	fuzzing.Must(t, err)
	f.words[0] = 0x0102
	data := saved(t, f)
	if len(data) != 926 || !bytes.HasPrefix(data, []byte{1, 5, 0, 0, 0, 0x73, 0, 0, 0, 0, 0, 0, 1, 2}) {
		t.Errorf("%d bytes that start % x", len(data), data[:14])
	}
	for n := range data {
		if _, err := Read(bytes.NewReader(data[:n])); !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Fatalf("cut at %d: %v", n, err)
		}
	}
	r := bytes.NewReader(append(data, 9))
	if _, err := Read(r); err != nil || r.Len() != 1 {
		t.Errorf("%d bytes left: %v", r.Len(), err)
	}
	for _, header := range [][]byte{{2, 5, 0, 0, 0, 1}, {1, 0, 0, 0, 0, 1}, {1, 5, 0, 0, 0, 0}, {1, 5, 0x80, 0, 0, 1}} {
		if _, err := Read(bytes.NewReader(append(header, data...))); err == nil {
			t.Errorf("the header % x is accepted", header)
		}
	}
}

func TestDegenerateFilters(t *testing.T) {
	for _, c := range []struct {
		capacity int
		rate     float64
	}{{-1, 0.1}, {1, 0}, {1, 1}, {1, math.NaN()}, {1, 0.9}, {1, 1e-100}, {math.MaxInt, 1e-6}} {
		if _, err := New(c.capacity, c.rate); err == nil {
			t.Errorf("%+v is accepted", c)
		}
	}
	if f, err := New(0, 0.01); err != nil || !f.Add(nil) || f.Add(nil) || f.Size() != 8 {
		t.Errorf("a capacity of 0: %v", err)
	}
	var zero Filter
	if _, err := zero.WriteTo(io.Discard); err == nil || zero.Add(nil) || !zero.MayContain(nil) {
		t.Errorf("the zero value: %v", err)
	}
}

func TestConcurrentAddsLoseNothing(t *testing.T) {
	f, err := New(4000, 0.01)
	fuzzing.Must(t, err)
	var wg sync.WaitGroup
	for first := range 4 {
		wg.Go(func() {
			for i := first; i < 4000; i += 4 {
				f.AddString(item(i))
			}
			saved(t, f)
		})
	}
	wg.Wait()
	for i := range 4000 {
		if !f.MayContain([]byte(item(i))) {
			t.Fatalf("item %d is lost", i)
		}
	}
	if n := testing.AllocsPerRun(5, func() { f.AddString("a"); f.MayContainString("b") }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func FuzzRead(f *testing.F) {
	f.Add([]byte{1, 5, 0, 0, 0, 1, 1, 2, 3, 4, 5, 6, 7, 8})
	f.Add([]byte{0, 255, 0x0f, 0xff, 0xff, 0xff, 1})
	f.Fuzz(func(t *testing.T, data []byte) {
		defer fuzzing.LimitAllocation(t, len(data))()
		loaded, err := Read(bytes.NewReader(data))
		if err != nil {
			return
		}
		if !bytes.HasPrefix(data, saved(t, loaded)) {
			t.Fatal("it saves as other bytes")
		}
		if loaded.Add(data); !loaded.MayContain(data) {
			t.Fatal("an item is lost")
		}
	})
}
