package tests

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/siftkv/siftkv/kv"
	"github.com/siftkv/siftkv/vfs"
)

// storeDir is where stores stand on a file system in memory.
const storeDir = "store"

// scaled picks the second number when SIFT_LONG=1 asks for the long versions.
func scaled(short, long int) int {
	if os.Getenv("SIFT_LONG") == "1" {
		return long
	}
	return short
}

// tiny returns options for a store in memory that flushes and compacts often.
func tiny() *kv.Options { return &kv.Options{FS: vfs.NewMem(), MemtableSize: 16 << 10, NoSync: true} }

// withoutIdleWork runs a test that counts on the store's files staying as they are. A store that
// has had no write for two seconds flushes and merges by itself, so here the clock stands still.
func withoutIdleWork(t *testing.T, test func(t *testing.T)) {
	t.Helper()
	synctest.Test(t, test)
}

func seeded(seed int) *rand.Rand { return rand.New(rand.NewPCG(uint64(seed), 0)) }

func numbered(i int) string { return fmt.Sprintf("key%07d", i) }

// noise returns bytes that do not compress.
func noise(random *rand.Rand, length int) string {
	data := make([]byte, length)
	for i := range data {
		data[i] = byte(random.Uint32())
	}
	return string(data)
}

// mirror is a store and a map that take the same writes.
type mirror struct {
	*kv.DB
	t    *testing.T
	opts *kv.Options
	want map[string]string
}

func openMirror(t *testing.T, opts *kv.Options) *mirror {
	return &mirror{DB: open(t, storeDir, opts), t: t, opts: opts, want: map[string]string{}}
}

func (m *mirror) put(key, value string) {
	m.want[key] = value
	must(m.t, m.Put([]byte(key), []byte(value)))
}

func (m *mirror) delete(key string) {
	delete(m.want, key)
	must(m.t, m.Delete([]byte(key)))
}

// fill puts noise under the first count numbered keys.
func (m *mirror) fill(random *rand.Rand, count, valueBytes int) {
	for i := range count {
		m.put(numbered(i), noise(random, valueBytes))
	}
}

func (m *mirror) reopen() {
	must(m.t, m.Close())
	m.DB = open(m.t, storeDir, m.opts)
}

func (m *mirror) check() {
	m.t.Helper()
	checkContents(m.t, m.DB, m.want)
	must(m.t, m.Verify())
}

func wantError(t failer, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got the error %v, want %v", err, want)
	}
}

// eventually waits for background work, far longer than it should need.
func eventually(t failer, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}
