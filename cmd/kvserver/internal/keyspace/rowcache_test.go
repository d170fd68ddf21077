package keyspace

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/siftkv/siftkv/internal/faultfs"
	"github.com/siftkv/siftkv/vfs"
)

// stringModel is what a Space should hold, and a source of random requests to it.
type stringModel struct {
	*testing.T
	random  *rand.Rand
	values  map[string]string
	expires map[string]Time
}

func (m *stringModel) keys(count int) (keys [][]byte) {
	for range count {
		keys = append(keys, fmt.Append(nil, m.random.IntN(1+m.random.IntN(400))))
	}
	return keys
}

func (m *stringModel) check(tx *Tx, key, value []byte, exists bool) {
	m.Helper()
	want, ok := m.values[string(key)]
	if ok = ok && !m.expires[string(key)].Passed(tx.Now()); exists != ok || ok && string(value) != want {
		m.Fatalf("key %s is %.20q (%t), want %.20q (%t)", key, value, exists, want, ok)
	}
}

func (m *stringModel) get(tx *Tx, key []byte) {
	m.Helper()
	value, e, err := tx.Get(nil, key)
	must(m, err)
	m.check(tx, key, value, e.Exists())
	if want := m.expires[string(key)]; e.Exists() && e.Expires != want {
		m.Fatalf("key %s expires at %d, want %d", key, e.Expires, want)
	}
}

func (m *stringModel) write(tx *Tx, key []byte) {
	if m.random.IntN(8) == 0 {
		tx.Delete(key)
		delete(m.values, string(key))
		return
	}
	value := strings.Repeat(fmt.Sprint(m.random.IntN(10)), [...]int{0, 1, 3, 9, 3000, maxRowBytes}[m.random.IntN(1+m.random.IntN(6))])
	expires := [...]Time{Never, tx.Now() + Time(1+m.random.IntN(50))}[m.random.IntN(2)]
	tx.Set(key, []byte(value), expires)
	m.values[string(key)], m.expires[string(key)] = value, expires
}

func (m *stringModel) request(tx *Tx, keys [][]byte, mayWrite bool) {
	switch kind := m.random.IntN(500); {
	case kind < 150 || kind >= 200 && !mayWrite:
		next := 0
		must(m, tx.GetMany(keys, func(value []byte, _ bool) bool {
			m.check(tx, keys[next], value, value != nil)
			next++
			return true
		}))
		if next != len(keys) {
			m.Fatalf("%d answers for %d keys", next, len(keys))
		}
	case kind < 200:
		m.get(tx, keys[0])
	case kind < 350:
		tx.ForEachCounter(keys, func(i int) bool {
			m.get(tx, keys[i])
			m.write(tx, keys[i])
			return true
		})
	case kind < 499:
		for _, key := range keys {
			m.write(tx, key)
		}
	default:
		tx.DeleteAll()
		clear(m.values)
	}
}

func TestRowCacheAgreesWithTheStore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := open(t, vfs.NewMem())
		m := &stringModel{t, rand.New(rand.NewPCG(1, 2)), map[string]string{}, map[string]Time{}}
		tx := s.NewTx()
		for range 2000 {
			time.Sleep(time.Millisecond)
			access := m.random.IntN(5)
			switch access {
			case 0:
				tx.Detach(Keys{All: true}, Write, func() error { return nil })
			case 1, 2:
				must(t, tx.Write())
			default:
				must(t, tx.Read())
			}
			for range 3 {
				m.request(tx, m.keys(1+m.random.IntN(1+m.random.IntN(80))), access <= 2)
			}
			if access == 0 {
				must(t, tx.Commit())
			}
			must(t, tx.End())
		}
		must(t, s.Close())
	})
}

func TestRowCacheFollowsAChangingSetOfHotKeys(t *testing.T) {
	const keys = 10_000 // several times as many as fit
	s := open(t, vfs.NewMem())
	update(t, s, func(tx *Tx) {
		for i := range keys {
			tx.Set(fmt.Append(nil, i), fmt.Appendf(nil, "%100d", i), Never)
		}
	})
	read := func(first, end int) {
		tx := s.NewTx()
		for i := first; i < end; i++ {
			err := tx.Read()
			value, _, getErr := tx.Get(nil, fmt.Append(nil, i))
			if endErr := tx.End(); err != nil || getErr != nil || endErr != nil || string(value) != fmt.Sprintf("%100d", i) {
				t.Errorf("key %d is %q (%v, %v, %v)", i, value, err, getErr, endErr)
			}
		}
	}
	read(0, keys)
	var readers sync.WaitGroup
	for range 30 {
		readers.Go(func() { read(keys-1000, keys) })
	}
	readers.Wait()
	read(keys-1000, keys)
	before := s.db.Stats().Lookups
	read(keys-1000, keys)
	if lookups := s.db.Stats().Lookups - before; lookups > 10 {
		t.Errorf("%d of 1000 hot keys were looked up in the store", lookups)
	}
	must(t, s.Close())
}

func TestRowCacheForgetsAWriteThatFailed(t *testing.T) {
	fsys := faultfs.New()
	s := open(t, fsys)
	update(t, s, func(tx *Tx) { tx.Set([]byte("k"), []byte("1"), Never) })
	fsys.SetHook(func(call faultfs.Call) error {
		if call.Kind == faultfs.Write {
			return syscall.ENOSPC
		}
		return nil
	})
	tx := s.NewTx()
	must(t, tx.Write())
	get(t, tx, "k")
	tx.Set([]byte("k"), []byte("2"), Never)
	if err := tx.End(); !errors.Is(err, syscall.ENOSPC) {
		t.Errorf("the write gave %v", err)
	}
	must(t, tx.Read())
	if got := get(t, tx, "k"); got != "1" {
		t.Errorf("got %q", got)
	}
	must(t, tx.End())
	_ = s.Close() // it may report the full disk again
}
