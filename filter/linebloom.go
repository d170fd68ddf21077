package filter

import (
	"encoding/binary"
	"errors"
	"math"
	"math/bits"
	"sync/atomic"

	"github.com/siftkv/siftkv/internal/cpu"
)

const (
	lineBits  = 512
	lineBytes = lineBits / 8
	maxProbes = 32
)

type line [lineBits / 64]uint64

// LineBloom is a Bloom filter that keeps all of an item's bits in one 64-byte
// line, so that a query costs one cache miss however many bits it tests.
// Queries may run concurrently with each other and with Add.
//
// The zero value has no bits, so it answers "maybe" to everything.
type LineBloom struct {
	lines  []line
	probes int
}

// NewLineBloom returns an empty filter of about items*bitsPerItem bits, and of
// one line at least, that sets the number of bits an item that suits its size.
func NewLineBloom(items int, bitsPerItem float64) *LineBloom {
	lines := 1
	if want := math.Round(float64(items) * bitsPerItem / lineBits); want > 1 {
		lines = int(want)
	}
	load, probes := float64(items)/float64(lines), 1
	for probes < maxProbes && lineRate(load, probes+1) < lineRate(load, probes) {
		probes++
	}
	return &LineBloom{lines: make([]line, lines), probes: probes}
}

// BuildLineBloom returns a filter that holds the hashes.
func BuildLineBloom(hashes []uint64, bitsPerItem float64) *LineBloom {
	f := NewLineBloom(len(hashes), bitsPerItem)
	for _, hash := range hashes {
		f.lines[reduce(hash, len(f.lines))].set(hash, f.probes)
	}
	return f
}

// nextBit steps an item's probe sequence and returns a position in its line.
// It multiplies because adding a second hash, as larger filters do, gives too
// few distinct patterns inside 512 bits and puts a floor under the rate.
func nextBit(state uint64) (next, bit uint64) {
	state *= golden
	return state, state >> 55
}

func (l *line) set(hash uint64, probes int) {
	var bit uint64
	for range probes {
		hash, bit = nextBit(hash)
		l[bit/64] |= 1 << (bit % 64)
	}
}

// Add puts a hash in the filter and reports whether it was certainly new. It is
// safe for concurrent use.
func (f *LineBloom) Add(hash uint64) bool {
	if f.MayContain(hash) {
		return false // without taking the line from other cores' caches
	}
	l, bit := &f.lines[reduce(hash, len(f.lines))], uint64(0)
	for range f.probes {
		hash, bit = nextBit(hash)
		atomic.OrUint64(&l[bit/64], 1<<(bit%64))
	}
	return true
}

// MayContain reports whether all of the hash's bits are set. It does not stop
// at the first clear one: a mispredicted branch costs more than the other tests.
func (f *LineBloom) MayContain(hash uint64) bool {
	if f.lines == nil {
		return true
	}
	l := &f.lines[reduce(hash, len(f.lines))]
	all := uint64(1)
	var bit uint64
	for range f.probes {
		hash, bit = nextBit(hash)
		all &= atomic.LoadUint64(&l[bit/64]) >> (bit % 64)
	}
	return all != 0
}

// Prefetch starts fetching from main memory what MayContain will read.
func (f *LineBloom) Prefetch(hash uint64) {
	if f.lines != nil {
		cpu.Prefetch(f.lines[reduce(hash, len(f.lines))][:1])
	}
}

// FirstClear explains a "no": it returns the hash's line, and the first of its
// bits in that line that is clear. The bit is -1 if MayContain holds.
func (f *LineBloom) FirstClear(hash uint64) (lineIndex, bit int) {
	lineIndex = reduce(hash, len(f.lines))
	var position uint64
	for range f.probes {
		if hash, position = nextBit(hash); atomic.LoadUint64(&f.lines[lineIndex][position/64])>>(position%64)&1 == 0 {
			return lineIndex, int(position)
		}
	}
	return lineIndex, -1
}

// Rate returns the expected false-positive rate, from the bits as they are now.
func (f *LineBloom) Rate() float64 {
	if len(f.lines) == 0 {
		return 1
	}
	return f.meanOverLines(func(fill float64) float64 { return math.Pow(fill, float64(f.probes)) })
}

// meanOverLines averages a function of the share of a line's bits that are set.
func (f *LineBloom) meanOverLines(of func(fill float64) float64) (mean float64) {
	var linesWith [lineBits + 1]int
	for i := range f.lines {
		set := 0
		for _, word := range f.lines[i].load() {
			set += bits.OnesCount64(word)
		}
		linesWith[set]++
	}
	for set, n := range linesWith {
		mean += float64(n) * of(float64(set)/lineBits)
	}
	return mean / float64(max(1, len(f.lines)))
}

// lineRate averages the textbook rate over lines whose item counts follow a
// Poisson distribution with mean load. The crowded lines are why 10 bits an
// item give 0.96% here and 0.82% in a filter without lines.
func lineRate(load float64, probes int) float64 {
	if load == 0 {
		return 0
	}
	spread := 8*math.Sqrt(load) + 8
	n := math.Floor(max(1, load-spread))
	logFactorial, _ := math.Lgamma(n + 1)
	share := math.Exp(n*math.Log(load) - load - logFactorial) // of the lines, with n items
	missedByOne := math.Pow(1-1.0/lineBits, float64(probes))
	rate, clearBits := 0.0, math.Pow(missedByOne, n)
	for ; n < load+spread; n++ {
		passes := share
		for range probes {
			passes *= 1 - clearBits
		}
		rate, share, clearBits = rate+passes, share*load/(n+1), clearBits*missedByOne
	}
	return rate
}

// AppendBinary appends the probe count and then the lines. It adds no version
// or checksum: those are the container's job.
func (f *LineBloom) AppendBinary(dst []byte) ([]byte, error) {
	if len(f.lines) == 0 {
		return dst, errSaveZero
	}
	dst = append(dst, byte(f.probes))
	for i := range f.lines {
		for j := range f.lines[i] {
			dst = binary.LittleEndian.AppendUint64(dst, atomic.LoadUint64(&f.lines[i][j]))
		}
	}
	return dst, nil
}

// MarshalBinary returns the bytes that AppendBinary appends.
func (f LineBloom) MarshalBinary() ([]byte, error) { return f.AppendBinary(nil) }

// UnmarshalBinary replaces f with the filter that AppendBinary wrote.
func (f *LineBloom) UnmarshalBinary(data []byte) error {
	if len(data) <= lineBytes || len(data)%lineBytes != 1 || data[0] < 1 || data[0] > maxProbes {
		return errors.New("malformed Bloom filter")
	}
	f.probes, data = int(data[0]), data[1:]
	f.lines = make([]line, len(data)/lineBytes)
	for i := range f.lines {
		for j := range f.lines[i] {
			f.lines[i][j] = binary.LittleEndian.Uint64(data[i*lineBytes+j*8:])
		}
	}
	return nil
}
