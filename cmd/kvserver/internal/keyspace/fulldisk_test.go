package keyspace

import (
	"errors"
	"syscall"
	"testing"

	"github.com/siftkv/siftkv/internal/faultfs"
)

func TestOpensAndReadsOnAFullDisk(t *testing.T) {
	fsys := faultfs.New()
	s := open(t, fsys)
	update(t, s, func(tx *Tx) {
		tx.Set([]byte("k"), []byte("v"), Never)
		add(t, tx, "f", Bloom, 0, 100)
		add(t, tx, "deleted", Bloom, 0, 100)
	})
	update(t, s, func(tx *Tx) { tx.Delete([]byte("deleted")) })
	killed := fsys.Kill()
	must(t, s.Close())
	killed.SetHook(func(call faultfs.Call) error {
		if call.Kind == faultfs.Write {
			return syscall.ENOSPC
		}
		return nil
	})

	s = open(t, killed)
	tx := s.NewTx()
	err := tx.Write()
	if err == nil {
		tx.Set([]byte("k"), []byte("lost"), Never)
	}
	err = errors.Join(err, tx.End())
	if !errors.Is(err, syscall.ENOSPC) {
		t.Errorf("a write gave %v", err)
	}
	must(t, tx.Read())
	mustHold(t, s.filters["f"].Filter, 0, 100)
	if got := get(t, tx, "k"); got != "v" {
		t.Errorf("got %q", got)
	}
	must(t, tx.End())
	_ = s.Close() // it may report the full disk again
}
