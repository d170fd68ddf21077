package dataset

import (
	"math"
	"math/bits"
	"math/rand/v2"
)

const (
	// maxDraws is enough lookups that, by the time a list repeats, what they
	// touched has long left the CPU's caches.
	maxDraws = 1 << 21
	zipfSkew = 0.99 // as in YCSB
)

// List holds keys end to end in the order of their use, so that fetching the
// next one costs a timed loop almost nothing. It is the same in every process.
type List struct {
	keys    []byte
	ranks   []int32
	keySize int
}

// Len returns the number of keys.
func (l *List) Len() int { return len(l.ranks) }

// Rank returns the rank of the i-th key.
func (l *List) Rank(i int) int { return int(l.ranks[i]) }

// Cursor returns a cursor whose first key is number start, modulo Len.
func (l *List) Cursor(start int) *Cursor { return &Cursor{list: *l, next: start % l.Len()} }

// Cursor walks a List, and starts again at the end.
type Cursor struct {
	list List
	next int
	_    [64]byte // keeps two threads' cursors off one cache line
}

// Next returns a key, which the caller must not change, and its rank.
func (c *Cursor) Next() (key []byte, rank int) {
	i, size := c.next, c.list.keySize
	c.next++
	if c.next == len(c.list.ranks) {
		c.next = 0
	}
	return c.list.keys[i*size : (i+1)*size : (i+1)*size], int(c.list.ranks[i])
}

// Spread returns n stored keys in order, evenly spaced.
func (s Set) Spread(n int) *List {
	return s.List(n, func(i int) int { return Rank(i * s.Keys / n) })
}

// Sorted returns every stored key in order.
func (s Set) Sorted() *List { return s.Spread(s.Keys) }

// Shuffled returns every stored key once, in random order.
func (s Set) Shuffled() *List {
	order := newRand(1).Perm(s.Keys)
	return s.List(s.Keys, func(i int) int { return Rank(order[i]) })
}

// Scatter maps the numbers below s.Keys onto themselves, like a shuffle that needs no memory.
func (s Set) Scatter(i int) int {
	// A Feistel network permutes a power of four. Repeating it brings the number back in range.
	half := (bits.Len(uint(s.Keys)) + 1) / 2
	mask := uint64(1)<<half - 1
	for x := uint64(i); ; {
		for round := range uint64(4) {
			left, right := x>>half, x&mask
			x = right<<half | (left^mix(right<<2|round))&mask
		}
		if x < uint64(s.Keys) {
			return int(x)
		}
	}
}

// Uniform returns stored keys, each as likely as any other.
func (s Set) Uniform() *List {
	rng := newRand(2)
	return s.List(s.draws(), func(int) int { return Rank(rng.IntN(s.Keys)) })
}

// Zipfian returns stored keys of which a few, scattered over the store, are popular.
func (s Set) Zipfian() *List {
	rng := newRand(3)
	return s.List(s.draws(), func(int) int { return s.PopularRank(rng) })
}

// PopularRank draws the rank of a key as Zipfian does.
func (s Set) PopularRank(rng *rand.Rand) int {
	return Rank(int(mix(uint64(Zipf(rng, s.Keys))) % uint64(s.Keys)))
}

// Zipf draws a number from 1 to n, with 1 the most likely.
func Zipf(rng *rand.Rand, n int) int {
	// rand.Zipf needs a skew above 1, so invert the continuous distribution.
	span := math.Pow(float64(n+1), 1-zipfSkew) - 1
	return min(n, int(math.Pow(1+span*rng.Float64(), 1/(1-zipfSkew))))
}

// NewKeys returns as many absent keys as there are stored ones, each once, in random order.
func (s Set) NewKeys() *List {
	order := newRand(5).Perm(s.Keys)
	return s.List(s.Keys, func(i int) int { return Rank(order[i]) - 1 })
}

// Absent returns keys that each lie between two stored ones.
func (s Set) Absent() *List {
	rng := newRand(4)
	return s.List(s.draws(), func(int) int { return Rank(rng.IntN(s.Keys-1)) + 1 })
}

func (s Set) draws() int { return min(maxDraws, 8*s.Keys) }

// List returns n keys, whose ranks it gets from rankAt in order.
func (s Set) List(n int, rankAt func(i int) int) *List {
	size := s.KeySize()
	l := &List{keys: make([]byte, 0, n*size), ranks: make([]int32, n), keySize: size}
	for i := range n {
		rank := rankAt(i)
		l.keys = s.AppendKey(l.keys, rank)
		l.ranks[i] = int32(rank)
	}
	return l
}

func newRand(stream uint64) *rand.Rand { return rand.New(rand.NewPCG(stream, mix(stream))) }
