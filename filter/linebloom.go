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

// line is one cache line of a filter's bits.
type line [lineBits / 64]uint64

// LineBloom is a blocked Bloom filter: it keeps all of an item's bits in one
// 64-byte cache line, so a query costs one cache miss however many bits it tests.
// Queries may run concurrently with each other and with Add.
//
// The zero value has no bits, so it answers "maybe" to everything.
type LineBloom struct {
	lines  []line
	probes int // bits set per item, which textbooks call k
}

// NewLineBloom returns an empty filter of about items*bitsPerItem bits, with at
// least one line. It chooses the number of probes that gives the fewest false
// positives at that size.
func NewLineBloom(items int, bitsPerItem float64) *LineBloom {
	lines := 1
	if want := math.Round(float64(items) * bitsPerItem / lineBits); want > 1 {
		lines = int(want)
	}
	load := float64(items) / float64(lines)
	probes := 1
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

// nextBit advances an item's probe sequence. The state's top nine bits are a
// position in the 512-bit line.
//
// It multiplies instead of using double hashing, which gives too few distinct
// patterns within 512 bits and so limits how low the false-positive rate can go.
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
		return false // a write would evict the line from other cores' caches
	}
	l := &f.lines[reduce(hash, len(f.lines))]
	var bit uint64
	for range f.probes {
		hash, bit = nextBit(hash)
		atomic.OrUint64(&l[bit/64], 1<<(bit%64))
	}
	return true
}

// MayContain reports whether all of the hash's bits are set. It does not stop at the
// first clear one, as a mispredicted branch costs more than the other tests. But the
// first four nearly always decide, so a branch after those is easy to predict.
func (f *LineBloom) MayContain(hash uint64) bool {
	if f.lines == nil {
		return true // the zero value
	}
	l := &f.lines[reduce(hash, len(f.lines))]
	all := uint64(1)
	var bit uint64
	for probe := range f.probes {
		hash, bit = nextBit(hash)
		all &= atomic.LoadUint64(&l[bit/64]) >> (bit % 64)
		if probe == 3 && all == 0 {
			break
		}
	}
	return all != 0
}

// Prefetch starts loading the line that MayContain will read.
func (f *LineBloom) Prefetch(hash uint64) {
	if f.lines != nil {
		cpu.Prefetch(f.lines[reduce(hash, len(f.lines))][:1])
	}
}

// FirstClear explains a "no": it returns the hash's line, and the first of its
// bits in that line that is clear. The bit is -1 if all are set.
func (f *LineBloom) FirstClear(hash uint64) (lineIndex, bit int) {
	lineIndex = reduce(hash, len(f.lines))
	var position uint64
	for range f.probes {
		hash, position = nextBit(hash)
		if atomic.LoadUint64(&f.lines[lineIndex][position/64])>>(position%64)&1 == 0 {
			return lineIndex, int(position)
		}
	}
	return lineIndex, -1
}

// Rate returns the expected false-positive rate, for the bits that are set now.
func (f *LineBloom) Rate() float64 {
	if len(f.lines) == 0 {
		return 1
	}
	return f.meanOverLines(func(fill float64) float64 { return math.Pow(fill, float64(f.probes)) })
}

// meanOverLines averages a function of the fraction of a line's bits that are set.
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
		if n > 0 {
			mean += float64(n) * of(float64(set)/lineBits)
		}
	}
	return mean / float64(max(1, len(f.lines)))
}

// lineRate returns the expected false-positive rate with load items per line on
// average. The number in each line follows a Poisson distribution, so it averages
// the standard Bloom filter formula over that distribution. The fuller lines are
// why 10 bits per item give 0.96% here, but 0.82% in a standard Bloom filter.
func lineRate(load float64, probes int) float64 {
	if load == 0 {
		return 0
	}
	margin := 8*math.Sqrt(load) + 8 // counts further from the mean are negligible
	n := math.Floor(max(1, load-margin))
	logFactorial, _ := math.Lgamma(n + 1)
	share := math.Exp(n*math.Log(load) - load - logFactorial) // of lines that have n items
	missedByOne := math.Pow(1-1.0/lineBits, float64(probes))
	clearBits := math.Pow(missedByOne, n)
	rate := 0.0
	for ; n < load+margin; n++ {
		passes := share
		for range probes {
			passes *= 1 - clearBits
		}
		rate += passes
		share = share * load / (n + 1)
		clearBits *= missedByOne
	}
	return rate
}

// AppendBinary appends the probe count and then the lines. It adds no version
// or checksum, since the SSTable block that holds the filter has its own.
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
	f.probes = int(data[0])
	data = data[1:]
	f.lines = make([]line, len(data)/lineBytes)
	for i := range f.lines {
		for j := range f.lines[i] {
			f.lines[i][j] = binary.LittleEndian.Uint64(data[i*lineBytes+j*8:])
		}
	}
	return nil
}
