package filter

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"testing"
	"testing/iotest"

	"github.com/siftkv/siftkv/internal/corruption"
	"github.com/siftkv/siftkv/internal/fuzzing"
)

// sample returns a small filter that uses all of its format: several lines an
// item, several layers, overflow and a delete.
func sample(t testing.TB, k kind) anyFilter {
	f := must(k.new(20, 1e-4))
	if k.name == "cuckoo" {
		c := must(NewCuckooWith(CuckooOptions{Capacity: 20, Rate: 1e-4, Expansion: 2}))
		for range 10 {
			fill(t, c, 0, 2)
		}
		c.DeleteHash(hashOf(0))
		f = c
	}
	fill(t, f, 0, 45)
	return f
}

// Saved filters depend on the layout, so a change here needs a new version.
func TestSavedBytesNeverChange(t *testing.T) {
	want := map[string]uint64{
		"bloom": 0xca27b626c45a71c7, "scalable": 0x89dea75b9b8ca73c, "counting": 0xc045b3671fda3575, "cuckoo": 0x9fd23039af799610,
	}
	for _, k := range kinds {
		if got := Hash(must(sample(t, k).MarshalBinary())); got != want[k.name] {
			t.Errorf("%s: the bytes hash to %#x, want %#x", k.name, got, want[k.name])
		}
	}
}

func TestFiltersShareOneStream(t *testing.T) {
	const n = 150_000 // several chunks
	var stream bytes.Buffer
	var saved [][]byte
	for _, k := range kinds {
		f := must(k.new(n, 0.01))
		fill(t, f, 0, n/10)
		saved = append(saved, must(f.MarshalBinary()))
		if written := must(f.WriteTo(&stream)); written != int64(len(saved[len(saved)-1])) {
			t.Errorf("%s says that it wrote %d bytes", k.name, written)
		}
	}
	for i, k := range kinds {
		f := k.zero()
		read := must(f.ReadFrom(iotest.HalfReader(&stream)))
		if wantAll(t, f, 0, n/10); read != int64(len(saved[i])) || !bytes.Equal(saved[i], must(f.MarshalBinary())) {
			t.Errorf("%s differs after reading %d bytes", k.name, read)
		}
	}
}

func TestDamageIsRefusedAndChangesNothing(t *testing.T) {
	for n, k := range kinds {
		f := sample(t, k)
		data := must(f.MarshalBinary())
		refuse := func(bad []byte, want error) {
			t.Helper()
			if err := f.UnmarshalBinary(bad); !errors.Is(err, want) {
				t.Fatalf("%s: got %v, want %v, for %x", k.name, err, want, bad)
			}
		}
		for i := range data {
			refuse(data[:i], io.ErrUnexpectedEOF)
			flipped, want := bytes.Clone(data), ErrCorrupt
			if flipped[i] ^= 1 << (i % 7); i == len(magic) {
				want = errors.ErrUnsupported
			}
			refuse(flipped, want)
		}
		refuse(append(bytes.Clone(data), 0), ErrCorrupt)
		refuse(must(sample(t, kinds[(n+1)%len(kinds)]).MarshalBinary()), ErrCorrupt)
		if !bytes.Equal(data, must(f.MarshalBinary())) {
			t.Errorf("%s changed", k.name)
		}
	}
}

func TestIOErrorsComeThrough(t *testing.T) {
	for _, k := range kinds {
		f := sample(t, k)
		r, w := io.Pipe()
		fuzzing.Must(t, r.Close())
		if _, err := f.WriteTo(w); !errors.Is(err, io.ErrClosedPipe) {
			t.Errorf("%s: writing gives %v", k.name, err)
		}
		if _, err := f.ReadFrom(r); !errors.Is(err, io.ErrClosedPipe) || errors.Is(err, ErrCorrupt) {
			t.Errorf("%s: reading gives %v", k.name, err)
		}
	}
}

// fuzzLoading gives every input a good checksum, and uses whatever loads.
func fuzzLoading(f *testing.F, k kind) {
	data := must(sample(f, k).MarshalBinary())
	body := data[:len(data)-4]
	f.Add(body)
	for at := len(magic) + 2; at < 104; at += 8 {
		for _, field := range []uint64{0, 1 << 24, 1<<63 - 1} {
			forged := bytes.Clone(body)
			binary.LittleEndian.PutUint64(forged[at:], field)
			f.Add(forged)
		}
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		data, loaded := binary.LittleEndian.AppendUint32(bytes.Clone(body), corruption.Checksum(0, body)), k.zero()
		checkAllocation := fuzzing.LimitAllocation(t, len(data))
		err := loaded.UnmarshalBinary(data)
		if checkAllocation(); err != nil {
			if !errors.Is(err, ErrCorrupt) && !errors.Is(err, errors.ErrUnsupported) {
				t.Fatal(err)
			}
			return
		}
		if !bytes.Equal(data, must(loaded.MarshalBinary())) {
			t.Fatal("it saves as other bytes")
		}
		useLoaded(t, loaded)
		fuzzing.Must(t, k.zero().UnmarshalBinary(must(loaded.MarshalBinary())))
	})
}

func useLoaded(t *testing.T, loaded anyFilter) {
	small := func(bytes int64) error {
		if bytes > 1<<16 {
			return ErrFull
		}
		return nil
	}
	for i := range 40 {
		switch f := loaded.(type) {
		case *Cuckoo:
			f.BeforeGrow = small
			if f.DeleteHash(hashOf(i / 4)); f.AddHash(hashOf(i)) != nil {
				continue
			}
		case *Scalable:
			f.BeforeGrow = small
			f.AddHash(hashOf(i))
		case Set:
			f.AddHash(hashOf(i))
		}
		wantAll(t, loaded, i, i+1)
	}
}

func FuzzBloom(f *testing.F)    { fuzzLoading(f, kinds[0]) }
func FuzzScalable(f *testing.F) { fuzzLoading(f, kinds[1]) }
func FuzzCounting(f *testing.F) { fuzzLoading(f, kinds[2]) }
func FuzzCuckoo(f *testing.F)   { fuzzLoading(f, kinds[3]) }
