//go:build !released

package engine

import (
	"errors"
	"testing"
	"time"
)

func TestWithTTLReachesTheEngine(t *testing.T) {
	for _, name := range []string{Sift, Badger} {
		e, err := Named(name)
		if err != nil {
			t.Fatal(err)
		}
		store, err := e.Open(Config{Dir: t.TempDir(), CacheSize: 1 << 20})
		if err != nil {
			t.Fatal(err)
		}
		for _, ttl := range []time.Duration{time.Hour, -time.Hour} {
			expiring := store.(Expirer).WithTTL(ttl)
			keys := [][]byte{[]byte("put"), []byte("written")}
			if err := errors.Join(expiring.Put(keys[0], keys[0]), expiring.Write(keys[1:], keys[1:])); err != nil {
				t.Fatal(err)
			}
			reader, err := store.NewReader(ReadOptions{})
			if err != nil {
				t.Fatal(err)
			}
			for _, key := range keys {
				if found, err := HasFunc(reader)(key); err != nil || found != (ttl > 0) {
					t.Errorf("%s: with a TTL of %v, Has(%s) is %t (%v)", name, ttl, key, found, err)
				}
			}
			if err := reader.Close(); err != nil {
				t.Error(err)
			}
		}
		if err := store.Close(); err != nil {
			t.Error(err)
		}
	}
}
