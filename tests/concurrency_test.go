package tests

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/siftkv/siftkv/kv"
)

// registers is what a few keys hold. Every value written is unique.
type registers [4]int

const (
	absent    = 0
	untouched = -1
)

var none = registers{untouched, untouched, untouched, untouched}

// access is one call: at a single moment it saw some keys and then set some.
type access struct{ saw, set registers }

var registerModel = porcupine.Model{
	Init: func() any { return registers{} },
	Step: func(state, input, _ any) (bool, any) {
		now, a := state.(registers), input.(access)
		for i := range now {
			if a.saw[i] != untouched && a.saw[i] != now[i] {
				return false, now
			}
			if a.set[i] != untouched {
				now[i] = a.set[i]
			}
		}
		return true, now
	},
}

// The registers lie far apart among other keys, and so in different tables.
const registerGap = 150

func registerKey(i int) []byte { return []byte(numbered(i*registerGap) + "r") }

func encodeRegister(value int) []byte {
	if value == absent {
		return nil
	}
	return fmt.Appendf(nil, "%0100d", value)
}

func decodeRegister(value []byte) int {
	n, _ := strconv.Atoi(string(value)) // nil is absent
	return n
}

// client makes random calls, and times them by a clock that all clients share.
type client struct {
	db      *kv.DB
	random  *rand.Rand
	clock   *atomic.Int64
	kinds   int // of call
	history []porcupine.Operation
}

// The kinds of call after the plain ones are range deletes, ingests and transactions.
const plainCalls, allCalls = 8, 17

// fresh returns a value that has never been written, or absent.
func (c *client) fresh() int { return int(c.clock.Add(1)) * min(1, c.random.IntN(4)) }

func (c *client) call() (err error) {
	a, i := access{none, none}, c.random.IntN(len(none))
	start, end := c.clock.Add(1), int64(0)
	switch c.random.IntN(c.kinds) {
	case 0:
		if a.set[i] = c.fresh(); a.set[i] == absent {
			err = c.db.Delete(registerKey(i))
		} else {
			err = c.db.Put(registerKey(i), encodeRegister(a.set[i]))
		}
	case 1, 2:
		var b kv.Batch
		for _, i := range c.random.Perm(len(none))[:1+i] {
			if a.set[i] = c.fresh(); a.set[i] == absent {
				b.Delete(registerKey(i))
			} else {
				b.Put(registerKey(i), encodeRegister(a.set[i]))
			}
			b.Put([]byte(numbered(c.random.IntN(len(none)*registerGap))), []byte(noise(c.random, 50)))
		}
		err = c.db.Write(&b)
	case 3:
		err = c.db.Update(registerKey(i), func(old []byte) ([]byte, error) {
			a.saw[i], a.set[i] = decodeRegister(old), c.fresh()
			return encodeRegister(a.set[i]), nil
		})
	case 4:
		a.saw[i], err = getRegister(c.db, i)
	case 5:
		a.saw, err = getRegisters(c.db)
	case 6:
		// What it shows must have been true during NewIterator itself.
		it := c.db.NewIterator(kv.Range{})
		end = c.clock.Add(1)
		a.saw, err = seekRegisters(it)
	case 7:
		s := c.db.NewSnapshot()
		end = c.clock.Add(1)
		a.saw, err = readSnapshot(s)
	case 8:
		err = c.putOrDeleteRange(c.db, &a.set)
	case 9:
		err = c.db.Ingest(func(in *kv.Ingester) error { return c.ingest(in, &a.set) })
	case 10, 11, 12:
		err = c.db.Transact(func(tx *kv.Tx) (err error) {
			a, err = c.readAndWrite(tx)
			runtime.Gosched()
			return err
		})
	default:
		a, end, err = c.beginAndCommit()
	}
	if end == 0 {
		end = c.clock.Add(1)
	}
	c.history = append(c.history, porcupine.Operation{Input: a, Call: start, Return: end})
	return err
}

func getRegister(r reader, i int) (int, error) {
	value, err := r.Get(registerKey(i))
	if errors.Is(err, kv.ErrNotFound) {
		return absent, nil
	}
	return decodeRegister(value), err
}

func getRegisters(r reader) (saw registers, err error) {
	values, err := r.GetMany([][]byte{registerKey(0), registerKey(1), registerKey(2), registerKey(3)})
	for i, value := range values {
		saw[i] = decodeRegister(value)
	}
	return saw, err
}

func seekRegisters(it *kv.Iterator) (saw registers, err error) {
	for i := range saw {
		key := registerKey(i)
		if (i%2 == 0 && it.SeekGE(key) || i%2 == 1 && it.SeekLT(append(key, 0))) && slices.Equal(it.Key(), key) {
			saw[i] = decodeRegister(it.Value())
		}
	}
	return saw, it.Close()
}

// readSnapshot reads in three ways, which must agree, and closes the snapshot.
func readSnapshot(s *kv.Snapshot) (saw registers, err error) {
	for i := 0; i < len(saw) && err == nil; i++ {
		saw[i], err = getRegister(s, i)
	}
	many, manyErr := getRegisters(s)
	sought, seekErr := seekRegisters(s.NewIterator(kv.Range{}))
	if err = errors.Join(err, manyErr, seekErr, s.Close()); err == nil && (many != saw || sought != saw) {
		err = fmt.Errorf("one snapshot showed %v, %v and %v", saw, many, sought)
	}
	return saw, err
}

func (c *client) maintain() error {
	return []func() error{c.db.Flush, c.db.Settle, c.db.Verify, func() error { return c.db.Compact(kv.Range{}) }}[c.random.IntN(4)]()
}

func TestHistoriesAreLinearizable(t *testing.T) {
	for seed := range scaled(8, 120) {
		checkHistory(t, seed, plainCalls, 500, 2<<10)
	}
}

// checkHistory has five clients make that many calls each, of that many kinds.
func checkHistory(t *testing.T, seed, kinds, calls int, memtableBytes int64) {
	opts := tiny()
	opts.MemtableSize, opts.NoSync = memtableBytes, seed%2 == 0
	opts.CacheSize, opts.MaxOpenFiles = int64(seed/2%2*8<<10), seed/4%2*9
	opts.Compaction = []kv.Compaction{kv.Leveled, kv.Tiered}[(seed+seed/2+seed/8)%2]
	db := open(t, storeDir, opts)
	var clock atomic.Int64
	clients := make([]client, 5)
	inParallel(t, len(clients), func(i int) (err error) {
		c := &clients[i]
		*c = client{db: db, random: seeded(seed*len(clients) + i), clock: &clock, kinds: kinds}
		for n := 0; n < calls && err == nil; n++ {
			if err = c.call(); err == nil && n%100 == 20*i {
				err = c.maintain()
			}
		}
		return err
	})
	var history []porcupine.Operation
	for _, c := range clients {
		history = append(history, c.history...)
	}
	if result := porcupine.CheckOperationsTimeout(registerModel, history, time.Minute); result != porcupine.Ok {
		t.Fatalf("seed %d: the history is %s", seed, result)
	}
	if s := db.Stats(); s.Flushes < 50 || s.Compactions < 5 {
		t.Fatalf("seed %d: only %d flushes and %d compactions ran", seed, s.Flushes, s.Compactions)
	}
	must(t, errors.Join(db.Verify(), db.Close()))
}

func TestRegisterModelRefusesBadHistories(t *testing.T) {
	const u = untouched
	for name, accesses := range map[string][2]access{
		"half a batch": {{none, registers{1, 2, u, u}}, {registers{1, absent, u, u}, none}},
		"lost update":  {{registers{absent, u, u, u}, registers{1, u, u, u}}, {registers{absent, u, u, u}, registers{2, u, u, u}}},
		"write skew":   {{registers{absent, absent, u, u}, registers{1, u, u, u}}, {registers{absent, absent, u, u}, registers{u, 2, u, u}}},
	} {
		overlapping := []porcupine.Operation{{Input: accesses[0], Call: 1, Return: 4}, {Input: accesses[1], Call: 2, Return: 3}}
		if porcupine.CheckOperations(registerModel, overlapping) {
			t.Errorf("the model allows a %s", name)
		}
	}
}
