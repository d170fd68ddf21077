package tests

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/siftkv/siftkv/kv"
)

func TestIngestInAnyOrder(t *testing.T) {
	const keys = 4000
	shuffled := seeded(1).Perm(keys)
	sorted := slices.Sorted(slices.Values(shuffled))
	for name, order := range map[string][]int{
		"sorted": sorted, "shuffled": shuffled, "few": shuffled[:5], "none": nil,
		"sorted twice": slices.Concat(sorted, sorted[:500]),
	} {
		t.Run(name, func(t *testing.T) {
			m, random := openMirror(t, tiny()), seeded(2)
			m.fill(random, 100, 10)
			added := map[string]string{}
			must(t, m.Ingest(func(in *kv.Ingester) error {
				for _, i := range order {
					added[numbered(i)] = noise(random, 50+3000*(i%100/99))
					must(t, in.Put([]byte(numbered(i)), []byte(added[numbered(i)])))
				}
				wantError(t, in.Put(make([]byte, kv.MaxKeySize+1), nil), kv.ErrTooLarge)
				m.put(numbered(50), "meanwhile")
				m.put("other", "meanwhile")
				checkContents(t, m.DB, m.want)
				return in.DeleteRange(kv.Prefix([]byte("key")))
			}))
			added["other"] = "meanwhile"
			m.want = added
			m.put(numbered(7), "later")
			m.check()
			if s := m.Stats(); s.LogBytes > 10<<10 {
				t.Errorf("it wrote %d bytes of log", s.LogBytes)
			}
			m.reopen()
			m.check()
		})
	}
}

func putMany(in *kv.Ingester, count int) (err error) {
	for i := 0; i < count && err == nil; i++ {
		err = in.Put([]byte(numbered(i%1500)), make([]byte, 100))
	}
	return err
}

func TestIngestThatIsOvertakenStillComesLast(t *testing.T) {
	m := openMirror(t, tiny())
	must(t, m.Ingest(func(outer *kv.Ingester) error {
		return errors.Join(putMany(outer, 1000), m.Ingest(func(inner *kv.Ingester) error {
			return errors.Join(inner.DeleteRange(kv.Range{}), inner.Put([]byte(numbered(1)), []byte("inner")))
		}))
	}))
	for i := range 1000 {
		m.want[numbered(i)] = string(make([]byte, 100))
	}
	m.check()
}

func TestUnfinishedIngestLeavesNothing(t *testing.T) {
	m, refusal := openMirror(t, tiny()), errors.New("bad row")
	before := len(m.files())
	var kept *kv.Ingester
	wantError(t, m.Ingest(func(in *kv.Ingester) error {
		kept = in
		return errors.Join(putMany(in, 3000), refusal)
	}), refusal)
	wantError(t, kept.Put(nil, nil), kv.ErrClosed)
	func() {
		defer func() { _ = recover() }()
		_ = m.Ingest(func(in *kv.Ingester) error { panic(putMany(in, 3000)) })
	}()
	m.check()
	wantError(t, m.Ingest(func(in *kv.Ingester) error { return errors.Join(putMany(in, 3000), m.Close()) }), kv.ErrClosed)
	if after := len(m.files()); after != before {
		t.Errorf("%d files became %d", before, after)
	}
}

func TestCompactAndCheckpointCanBeCancelled(t *testing.T) {
	m := openMirror(t, tiny())
	m.fill(seeded(1), 5000, 100)
	must(t, m.Settle())
	before := m.Stats()
	wantError(t, m.CompactContext(&doneAfter{t.Context(), 5}, kv.Range{}), context.Canceled)
	if steps := m.Stats().Compactions - before.Compactions; steps < 1 || steps > before.Tables/2 {
		t.Errorf("it took %d steps over %d tables", steps, before.Tables)
	}
	wantError(t, m.BackupContext(&doneAfter{t.Context(), 5}, "/copy"), context.Canceled)
	wantError(t, m.CheckpointContext(&doneAfter{t.Context(), 2}, "/copy"), context.Canceled)
	must(t, m.Backup("/copy")) // which needs an empty directory
	m.fill(seeded(2), 5000, 100)
	must(t, m.Settle())
	m.check()
}

// doneAfter is a context that is cancelled once it has been asked a few times.
type doneAfter struct {
	context.Context //nolint:containedctx // it is one
	asks            int
}

func (c *doneAfter) Err() error {
	if c.asks--; c.asks < 0 {
		return context.Canceled
	}
	return nil
}
