package keyspace

import (
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

var rewrite = flag.Bool("update", false, "write the fixture of the current layout, if there is none")

// fixtureExpiry is that of the saved filters, from layout 2 on.
const fixtureExpiry Time = 9_000_000_000_123

func digest(t *testing.T, tx *Tx, name string) []byte {
	return fmt.Appendf(nil, "%x", sha256.Sum256(dump(t, tx, tx.s.filters[name].Filter)[1].data))
}

func writeFixture(t *testing.T) {
	fixture := "testdata/layout" + layoutVersion
	must(t, os.Mkdir(fixture, 0o777))
	s, err := Open(fixture, options(nil))
	must(t, err)
	for _, kind := range []Kind{Bloom, Cuckoo} {
		update(t, s, func(tx *Tx) {
			add(t, tx, "new "+string(kind), kind, 0, 600)
			add(t, tx, "saved "+string(kind), kind, 0, 100)
			must(t, tx.SetExpiry([]byte("saved "+string(kind)), fixtureExpiry))
			must(t, load(tx, "loading "+string(kind), kind, chunk{1, dumpHeader(kind)}))
		})
		must(t, s.snapshot(s.filters["saved "+string(kind)].Filter))
		update(t, s, func(tx *Tx) {
			if f := add(t, tx, "saved "+string(kind), kind, 100, 600); kind == Cuckoo {
				tx.Remove(f, item(0))
			}
			for _, name := range []string{"new " + string(kind), "saved " + string(kind)} {
				tx.Set([]byte("digest of "+name), digest(t, tx, name), Never)
			}
		})
	}
	must(t, errors.Join(s.db.Flush(), s.Close()))
}

// A restart must rebuild each filter bit for bit, growth included: an add that
// met a false positive left no record, and would be lost in a filter sized otherwise.
func TestFixture(t *testing.T) {
	if *rewrite {
		writeFixture(t)
	}
	for fixture, expires := range map[string]Time{"testdata/layout1": Never, "testdata/layout2": fixtureExpiry} {
		t.Run(filepath.Base(fixture), func(t *testing.T) { checkFixture(t, fixture, expires) })
	}
}

func checkFixture(t *testing.T, fixture string, expires Time) {
	dir := filepath.Join(t.TempDir(), "store")
	must(t, os.CopyFS(dir, os.DirFS(fixture)))
	s, err := Open(dir, options(nil))
	must(t, err)
	update(t, s, func(tx *Tx) {
		for _, kind := range []Kind{Bloom, Cuckoo} {
			for _, name := range []string{"new " + string(kind), "saved " + string(kind)} {
				mustHold(t, s.filters[name].Filter, 1, 600)
				want, _, err := tx.Get(nil, []byte("digest of "+name))
				if must(t, err); string(digest(t, tx, name)) != string(want) {
					t.Errorf("%q is not rebuilt as it was: package filter sizes or fills it differently now", name)
				}
			}
			if keys := allKeys(t, tx); len(keys) != 10 || keys["saved "+string(kind)] != (Entry{kind, expires}) {
				t.Errorf("the keys are %v", keys)
			}
			if _, err := tx.Filter([]byte("loading "+string(kind)), kind); !errors.Is(err, ErrLoading) {
				t.Errorf("a partly loaded filter gave %v", err)
			}
		}
	})
	must(t, s.Close())
}
