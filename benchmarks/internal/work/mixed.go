package work

import (
	"fmt"
	"math/rand/v2"

	"github.com/siftkv/siftkv/benchmarks/internal/dataset"
	"github.com/siftkv/siftkv/benchmarks/internal/engine"
)

const maxYCSBScanEntries = 100

// mix is a work in which one goroutine reads and writes the loaded store. Every
// engine does the same operations, so each has the same flushes to do.
type mix struct {
	keysPerOp    int // the dataset has this many keys for each operation that is run
	writePercent int
	write, read  action
}

// action is an operation and the way to choose its key.
type action struct {
	do   operation
	pick func(*keyPicker) (rank int)
}

type operation func(c *client, key []byte, rank int) error

var (
	readPopular   = action{(*client).read, (*keyPicker).popular}
	readRecent    = action{(*client).read, (*keyPicker).recent}
	scanPopular   = action{(*client).scan, (*keyPicker).popular}
	writePopular  = action{(*client).write, (*keyPicker).popular}
	modifyPopular = action{(*client).readModifyWrite, (*keyPicker).popular}
	insert        = action{(*client).write, (*keyPicker).insert}
	insertAndSeek = action{(*client).writeThenSeek, (*keyPicker).insert}
	offerNew      = action{(*client).writeIfAbsent, (*keyPicker).insert}
	offerStored   = action{(*client).writeIfAbsent, (*keyPicker).uniform}
)

// The core workloads of the Yahoo! Cloud Serving Benchmark (YCSB), and two more.
// Workload C, which only reads, is the work "zipf".
var (
	ycsbA       = mix{keysPerOp: 2, writePercent: 50, write: writePopular, read: readPopular}
	ycsbB       = mix{keysPerOp: 2, writePercent: 5, write: writePopular, read: readPopular}
	ycsbD       = mix{keysPerOp: 2, writePercent: 5, write: insert, read: readRecent}
	ycsbE       = mix{keysPerOp: 20, writePercent: 5, write: insert, read: scanPopular}
	ycsbF       = mix{keysPerOp: 2, writePercent: 50, write: modifyPopular, read: readPopular}
	putThenSeek = mix{keysPerOp: 20, writePercent: 100, write: insertAndSeek}
	putIfAbsent = mix{keysPerOp: 2, writePercent: 50, write: offerNew, read: offerStored}
)

func (m mix) run(s *session) (err error) {
	opsPerRound := s.opsPerRound(s.Dataset.Keys / m.keysPerOp)
	ops := make([]operation, opsPerRound*(s.Rounds+1))
	picker := &keyPicker{set: s.Dataset, rng: newRand(), loaded: s.lists[shuffled](), unused: s.lists[newKeys]()}
	keys := s.Dataset.List(len(ops), func(i int) int {
		next := m.read
		if picker.rng.IntN(100) < m.writePercent {
			next = m.write
		}
		ops[i] = next.do
		return next.pick(picker)
	}).Cursor(0)

	reader, err := s.store.NewReader(engine.ReadOptions{Fresh: true})
	if err != nil {
		return err
	}
	defer closing(reader, &err)
	c := &client{store: s.store, reader: reader, has: engine.HasFunc(reader), model: newModel(s.Dataset), rng: newRand()}
	r, err := s.measure(engine.ReadOptions{}, []step{func() (int, error) {
		op := ops[0]
		ops = ops[1:]
		key, rank := keys.Next()
		return 1, op(c, key, rank)
	}}, opsPerRound)
	if err != nil {
		return err
	}
	if err := c.model.checkAll(s.store); err != nil {
		return err
	}
	if m.writePercent >= 50 {
		r.Caveat = s.unsyncedCaveat()
	}
	return s.report(engine.ReadOptions{}, r)
}

// newRand returns the same numbers in every process.
func newRand() *rand.Rand { return rand.New(rand.NewPCG(1, 2)) }

// keyPicker chooses the keys of a mix, by rank.
type keyPicker struct {
	set      dataset.Set
	rng      *rand.Rand
	loaded   *dataset.List // in the order in which they were loaded
	unused   *dataset.List
	inserted int // how many of unused have been picked
}

func (p *keyPicker) uniform() int { return dataset.Rank(p.rng.IntN(p.set.Keys)) }

func (p *keyPicker) popular() int { return p.set.PopularRank(p.rng) }

func (p *keyPicker) insert() int {
	rank := p.unused.Rank(p.inserted % p.unused.Len())
	p.inserted++
	return rank
}

// recent prefers the keys that were added last.
func (p *keyPicker) recent() int {
	i := p.inserted - dataset.Zipf(p.rng, p.set.Keys)
	if i < 0 {
		return p.loaded.Rank(p.loaded.Len() + i)
	}
	return p.unused.Rank(i % p.unused.Len())
}

// client does the operations of a mix, and checks every answer against the model.
type client struct {
	store  engine.Store
	reader engine.Reader
	has    func(key []byte) (bool, error)
	model  *model
	rng    *rand.Rand
}

func (c *client) read(key []byte, rank int) error {
	value, err := c.reader.Find(key)
	if err != nil {
		return err
	}
	return c.model.check(key, rank, value)
}

func (c *client) write(key []byte, rank int) error { return c.model.put(c.store, key, rank) }

func (c *client) scan(key []byte, rank int) error {
	return c.model.scan(c.store, key, rank, 1+c.rng.IntN(maxYCSBScanEntries))
}

func (c *client) readModifyWrite(key []byte, rank int) error {
	if err := c.read(key, rank); err != nil {
		return err
	}
	return c.write(key, rank)
}

func (c *client) writeThenSeek(key []byte, rank int) error {
	if err := c.write(key, rank); err != nil {
		return err
	}
	return c.model.scan(c.store, key, rank, seekEntries)
}

func (c *client) writeIfAbsent(key []byte, rank int) error {
	found, err := c.has(key)
	switch {
	case err != nil:
		return err
	case found != c.model.has(rank):
		return fmt.Errorf("key %q: Has is wrongly %t", key, found)
	case found:
		return nil
	}
	return c.write(key, rank)
}
