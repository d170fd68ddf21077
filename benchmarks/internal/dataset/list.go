package dataset

import (
	"math"
	"math/rand/v2"
)

const (
	// maxDraws is enough lookups that, by the time a list repeats, what they
	// touched has long left the CPU's caches.
	maxDraws = 1 << 21
	zipfSkew = 0.99 // as in YCSB
)

// List holds keys end to end in the order of their use, so that fetching the
// next one costs a timed loop next to nothing. It is the same in every process.
type List struct {
	keys    []byte
	ranks   []int32
	keySize int
}

// Len returns the number of keys.
func (l *List) Len() int { return len(l.ranks) }

// Cursor returns a cursor whose first key is number start, modulo Len.
func (l *List) Cursor(start int) *Cursor { return &Cursor{list: *l, next: start % l.Len()} }

// Cursor walks a List in a circle.
type Cursor struct {
	list List
	next int
	_    [64]byte // keeps two threads' cursors off one cache line
}

// Next returns a key, which the caller must not change, and its rank.
func (c *Cursor) Next() (key []byte, rank int) {
	i, size := c.next, c.list.keySize
	if c.next++; c.next == len(c.list.ranks) {
		c.next = 0
	}
	return c.list.keys[i*size : (i+1)*size : (i+1)*size], int(c.list.ranks[i])
}

// Spread returns n stored keys in order, evenly spaced.
func (s Set) Spread(n int) *List {
	return s.list(n, func(i int) int { return Rank(i * s.Keys / n) })
}

// Sorted returns every stored key in order.
func (s Set) Sorted() *List { return s.Spread(s.Keys) }

// Shuffled returns every stored key once, in random order.
func (s Set) Shuffled() *List {
	order := newRand(1).Perm(s.Keys)
	return s.list(s.Keys, func(i int) int { return Rank(order[i]) })
}

// Uniform returns stored keys, each as likely as any other.
func (s Set) Uniform() *List {
	rng := newRand(2)
	return s.list(s.draws(), func(int) int { return Rank(rng.IntN(s.Keys)) })
}

// Zipfian returns stored keys of which a few, scattered over the store, are popular.
func (s Set) Zipfian() *List {
	rng := newRand(3)
	// rand.Zipf needs a skew above 1, so invert the continuous distribution.
	span := math.Pow(float64(s.Keys+1), 1-zipfSkew) - 1
	return s.list(s.draws(), func(int) int {
		popularity := math.Pow(1+span*rng.Float64(), 1/(1-zipfSkew))
		return Rank(int(mix(uint64(popularity)) % uint64(s.Keys)))
	})
}

// Absent returns keys that each lie between two stored ones.
func (s Set) Absent() *List {
	rng := newRand(4)
	return s.list(s.draws(), func(int) int { return Rank(rng.IntN(s.Keys-1)) + 1 })
}

func (s Set) draws() int { return min(maxDraws, 8*s.Keys) }

func (s Set) list(n int, rankAt func(i int) int) *List {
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
