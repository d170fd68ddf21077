package filter

import (
	"encoding/binary"
	"errors"
	"math"
	"math/bits"
	"slices"

	"github.com/siftkv/siftkv/internal/cpu"
)

const (
	ribbonWidth = 128
	maxColumns  = 32
)

// bits128 is 128 bits, one for each of 128 consecutive rows.
type bits128 struct{ lo, hi uint64 }

func (b bits128) parityWith(c bits128) uint64 {
	return uint64(bits.OnesCount64(b.lo&c.lo^b.hi&c.hi) & 1)
}

// Shifts by 64 or more give zero in Go, which these rely on; n is at most 128.
func (b bits128) left(n uint) bits128 {
	return bits128{b.lo << n, b.hi<<n | b.lo>>(64-n) | b.lo<<(n-64)}
}
func (b bits128) right(n uint) bits128 {
	return bits128{b.lo>>n | b.hi<<(64-n) | b.hi>>(n-64), b.hi >> n}
}

// Ribbon is a homogeneous Ribbon filter (Dillinger and Walzer, 2021). It cannot
// be added to, and for the same memory it has a sixth of LineBloom's false
// positives at 10 bits per item.
//
// It is a matrix of bits with a little over one row per item. A hash picks some
// of 128 consecutive rows, and the matrix is solved so that for each stored
// hash those rows XOR to zero. For any other hash, each column XORs to zero half
// the time.
//
// The zero value has no bits, so it answers "maybe" to everything.
type Ribbon struct {
	// The matrix is cut into blocks of 128 rows, each stored column by column.
	// The first narrow blocks lack the last column, which allows a fractional
	// number of bits per item.
	words                   []bits128
	blocks, columns, narrow int
	starts                  int // the number of rows at which an equation can start
}

// equation returns the first row that a hash may pick, and the rows it picks.
func (f *Ribbon) equation(hash uint64) (start int, rows bits128) {
	const mixer = 0xd6e8feb86659fd93
	high, low := bits.Mul64(hash, golden)
	high2, low2 := bits.Mul64(hash, mixer)
	return reduce(hash, f.starts), bits128{high ^ low | 1, high2 ^ low2}
}

// block returns the columns of block i.
func (f *Ribbon) block(i int) []bits128 {
	first := i*f.columns - min(i, f.narrow)
	if i < f.narrow {
		return f.words[first : first+f.columns-1]
	}
	return f.words[first : first+f.columns]
}

// BuildRibbon returns a filter of about bitsPerItem bits per item that holds the
// hashes. It cannot fail, since zero solves any homogeneous system.
func BuildRibbon(hashes []uint64, bitsPerItem float64) *Ribbon {
	if !(bitsPerItem > 0) {
		bitsPerItem = 0
	}
	// With too few spare rows, parts of the matrix would match every hash.
	n := float64(len(hashes))
	spare := (4 + min(bitsPerItem, maxColumns)/4) / ribbonWidth
	for attempt := 1; ; attempt++ {
		blocks := int(n*(1+spare)+ribbonWidth/2)/ribbonWidth + 1
		words := max(blocks, int(math.Round(min(n*bitsPerItem/ribbonWidth, float64(blocks*maxColumns)))))
		f := newRibbon(blocks, words)
		equations, cancelled := f.eliminate(hashes)
		// Sometimes one part is overloaded anyway. The sign is that equations cancel
		// although their hashes are not duplicates. A few more rows fix that.
		if attempt == 4 || cancelled == 0 || cancelled == duplicates(hashes) {
			f.solve(equations)
			return f
		}
		spare *= 1.25
	}
}

func duplicates(hashes []uint64) int {
	return len(hashes) - len(slices.Compact(slices.Sorted(slices.Values(hashes))))
}

func newRibbon(blocks, words int) *Ribbon {
	columns := (words + blocks - 1) / blocks
	return &Ribbon{
		words:   make([]bits128, words),
		blocks:  blocks,
		columns: columns,
		narrow:  blocks*columns - words,
		starts:  (blocks-1)*ribbonWidth + 1,
	}
}

// eliminate is Gaussian elimination: it leaves at most one equation that starts
// at each row. One that cancels out, as a duplicate's does, already holds.
func (f *Ribbon) eliminate(hashes []uint64) (equations []bits128, cancelled int) {
	equations = make([]bits128, f.blocks*ribbonWidth)
	cancelled = len(hashes)
	for _, hash := range hashes {
		row, eq := f.equation(hash)
		for eq != (bits128{}) {
			other := equations[row]
			if other.lo == 0 {
				equations[row] = eq
				cancelled--
				break
			}
			eq = bits128{eq.lo ^ other.lo, eq.hi ^ other.hi}
			skip := uint(bits.TrailingZeros64(eq.lo))
			if skip == 64 {
				skip += uint(bits.TrailingZeros64(eq.hi))
			}
			row += int(skip)
			eq = eq.right(skip)
		}
	}
	return equations, cancelled
}

// solve fills the matrix from the last row up. A row with no equation gets
// arbitrary bits, which is what makes other hashes fail.
func (f *Ribbon) solve(equations []bits128) {
	below := make([]bits128, f.columns) // for each column, the 128 rows from this one on
	for row := len(equations) - 1; row >= 0; row-- {
		eq := equations[row]
		var free uint64
		if eq.lo == 0 {
			var seed [8]byte
			binary.LittleEndian.PutUint64(seed[:], uint64(row))
			free = Hash(seed[:])
		}
		for c, column := range below {
			column = column.left(1)
			column.lo |= column.parityWith(eq) | free&1
			below[c] = column
			free >>= 1
		}
		if row%ribbonWidth == 0 {
			copy(f.block(row/ribbonWidth), below)
		}
	}
}

// MayContain reports whether the hash's rows XOR to zero in every column.
func (f *Ribbon) MayContain(hash uint64) bool {
	_, column := f.FirstOdd(hash)
	return column < 0
}

// Prefetch starts loading the blocks that MayContain will read.
func (f *Ribbon) Prefetch(hash uint64) {
	if f.blocks == 0 {
		return
	}
	row, _ := f.equation(hash)
	cpu.Prefetch(f.block(row / ribbonWidth))
	cpu.Prefetch(f.block(min(row/ribbonWidth+1, f.blocks-1)))
}

// FirstOdd explains a "no": it returns the first of the hash's 128 rows, and
// the first column in which they do not cancel, or -1 if there is none.
func (f *Ribbon) FirstOdd(hash uint64) (row, column int) {
	if f.blocks == 0 {
		return 0, -1
	}
	row, eq := f.equation(hash)
	i, shift := row/ribbonWidth, uint(row%ribbonWidth)
	here, next := f.block(i), f.block(min(i+1, f.blocks-1))
	eqHere, eqNext := eq.left(shift), eq.right(ribbonWidth-shift)
	for c := range here {
		if here[c].parityWith(eqHere) != next[c].parityWith(eqNext) {
			return row, c
		}
	}
	return row, -1
}

// Rate returns the expected false-positive rate.
func (f *Ribbon) Rate() float64 {
	narrowShare := float64(f.narrow*ribbonWidth) / float64(max(1, f.starts))
	return math.Ldexp(1+narrowShare, -f.columns)
}

// AppendBinary appends the block count and then the matrix. It adds no version
// or checksum, since the SSTable block that holds the filter has its own.
func (f *Ribbon) AppendBinary(dst []byte) ([]byte, error) {
	if f.blocks == 0 {
		return dst, errSaveZero
	}
	dst = binary.LittleEndian.AppendUint32(dst, uint32(f.blocks))
	for _, w := range f.words {
		dst = binary.LittleEndian.AppendUint64(dst, w.lo)
		dst = binary.LittleEndian.AppendUint64(dst, w.hi)
	}
	return dst, nil
}

// MarshalBinary returns the bytes that AppendBinary appends.
func (f Ribbon) MarshalBinary() ([]byte, error) { return f.AppendBinary(nil) }

// UnmarshalBinary replaces f with the filter that AppendBinary wrote.
func (f *Ribbon) UnmarshalBinary(data []byte) error {
	malformed := errors.New("malformed Ribbon filter")
	if len(data)%16 != 4 {
		return malformed
	}
	blocks, words := int64(binary.LittleEndian.Uint32(data)), int64(len(data)/16)
	if blocks < 1 || blocks > math.MaxInt/ribbonWidth || words < blocks || words > blocks*maxColumns {
		return malformed
	}
	*f = *newRibbon(int(blocks), int(words))
	for i := range f.words {
		w := data[4+16*i:]
		f.words[i] = bits128{binary.LittleEndian.Uint64(w), binary.LittleEndian.Uint64(w[8:])}
	}
	return nil
}
