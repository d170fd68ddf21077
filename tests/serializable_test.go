package tests

import (
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/siftkv/siftkv/kv"
)

// A transaction is one access in the history, so a lost update, write skew or a phantom
// leaves no order in which the accesses could have happened.
func TestTransactionsAreSerializable(t *testing.T) {
	t.Parallel()
	for seed := range scaled(8, 600) {
		checkHistory(t, seed, allCalls, 200, 2<<10<<(seed%3*2))
	}
}

func TestCloseAmidEveryKindOfCall(t *testing.T) {
	t.Parallel()
	for seed := range scaled(30, 3000) {
		opts := tiny()
		opts.MemtableSize, opts.NoSync, opts.Compaction = 2<<10, seed%2 == 0, []kv.Compaction{kv.Leveled, kv.Tiered}[seed/2%2]
		db := open(t, storeDir, opts)
		var clock atomic.Int64
		var closed image
		inParallel(t, 6, func(i int) (err error) {
			c := &client{db: db, random: seeded(6*seed + i), clock: &clock, kinds: allCalls}
			for n := 0; err == nil; n++ {
				if err = c.call(); err == nil && i == 0 && n == seed%10 {
					err = db.Close()
					closed = readImage(t, opts.FS, storeDir)
					return err
				}
			}
			if errors.Is(err, kv.ErrClosed) {
				return nil
			}
			_ = db.Close() // so that the others end too
			return err
		})
		closed.checkUnchanged(t, opts.FS, storeDir) // nothing was at work after Close
		db = open(t, storeDir, opts)
		must(t, errors.Join(db.Verify(), db.Close()))
	}
}

// beginAndCommit makes other calls between a transaction's reads and its commit. If it
// loses, it has only read, and it returns the time by which it had begun.
func (c *client) beginAndCommit() (a access, end int64, err error) {
	tx := c.db.Begin()
	defer func() { _ = tx.Close() }()
	begun := c.clock.Add(1)
	a, err = c.readAndWrite(tx)
	if err == nil && c.random.IntN(4) > 0 {
		err = c.call()
	}
	if err == nil && c.random.IntN(10) == 0 {
		err = c.maintain() // so that the conflict has to be found in a table
	}
	if err == nil {
		err = tx.Commit()
	}
	if errors.Is(err, kv.ErrConflict) && a.set != none {
		return access{a.saw, none}, begun, nil
	}
	return a, 0, err
}

// readAndWrite reads some registers, writes some, and reads those back.
func (c *client) readAndWrite(tx *kv.Tx) (a access, err error) {
	a = access{none, none}
	switch i := c.random.IntN(len(none)); c.random.IntN(8) {
	case 0:
		a.saw, err = getRegisters(tx)
	case 1:
		a.saw, err = seekRegisters(tx.NewIterator(kv.Range{}))
	case 2, 3, 4:
		a.saw, err = c.scanRegisters(tx)
	default:
		a.saw[i], err = getRegister(tx, i)
	}
	for n := c.random.IntN(3); n > 0 && err == nil; n-- {
		err = c.putOrDeleteRange(tx, &a.set)
	}
	for i, want := range a.set {
		if want == untouched || err != nil {
			continue
		}
		var got int
		if got, err = getRegister(tx, i); err == nil && got != want {
			err = fmt.Errorf("a transaction wrote %d to register %d, and read %d", want, i, got)
		}
	}
	return a, err
}

// someRegisters returns a range that holds the registers from first to last.
func (c *client) someRegisters() (r kv.Range, first, last int) {
	first = c.random.IntN(len(none))
	last = min(first+c.random.IntN(3), len(none)-1)
	r = kv.Range{Start: registerKey(first), End: append(registerKey(last), 0)}
	if first == 0 && c.random.IntN(2) == 0 {
		r.Start = nil
	}
	if last == len(none)-1 && c.random.IntN(2) == 0 {
		r.End = nil
	}
	return r, first, last
}

// scanRegisters scans a range either way, and may stop at the first register that it
// finds. Those that it passes without finding are where a phantom could appear.
func (c *client) scanRegisters(tx *kv.Tx) (saw registers, err error) {
	r, first, last := c.someRegisters()
	it := tx.NewIterator(r)
	scan, backward, stops := it.All(), c.random.IntN(2) == 0, c.random.IntN(2) == 0
	if backward {
		scan = it.Backward()
	}
	var found registers
	for key, value := range scan {
		i := slices.IndexFunc([]int{0, 1, 2, 3}, func(i int) bool { return slices.Equal(key, registerKey(i)) })
		if i < 0 {
			continue
		}
		found[i] = decodeRegister(value)
		if stops && backward {
			first = i
			break
		} else if stops {
			last = i
			break
		}
	}
	saw = none
	copy(saw[first:last+1], found[first:])
	return saw, it.Close()
}

func (c *client) putOrDeleteRange(w opTaker, set *registers) error {
	if c.random.IntN(3) == 0 {
		return c.deleteRange(w, set)
	}
	return c.putUntil(w, set)
}

func (c *client) deleteRange(w opTaker, set *registers) error {
	r, first, last := c.someRegisters()
	clear(set[first : last+1])
	return w.DeleteRange(r)
}

// putUntil makes a register absent by a value that has expired.
func (c *client) putUntil(w opTaker, set *registers) error {
	i := c.random.IntN(len(set))
	if set[i] = c.fresh(); set[i] == absent {
		return w.PutUntil(registerKey(i), encodeRegister(1), time.Now().Add(-time.Hour))
	}
	expires := []time.Time{{}, time.Now().Add(time.Hour)}[c.random.IntN(2)]
	return w.PutUntil(registerKey(i), encodeRegister(set[i]), expires)
}

func (c *client) ingest(in *kv.Ingester, set *registers) (err error) {
	if c.random.IntN(2) == 0 {
		err = c.deleteRange(in, set)
	}
	for n := c.random.IntN(4); n > 0 && err == nil; n-- {
		err = c.putUntil(in, set)
	}
	return err
}
