package crash

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/siftkv/siftkv/kv"
)

// With these set, the test binary is the process that gets killed.
const (
	childDirVar  = "SIFT_CRASH_DIR"
	childSeedVar = "SIFT_CRASH_SEED" // an odd one means NoSync
)

// writeUntilKilled prints 0 as it starts, and then the count of batches after each write.
func writeUntilKilled(dir string) error {
	seed, err := strconv.ParseUint(os.Getenv(childSeedVar), 10, 64)
	if err != nil {
		return err
	}
	h := &history{seed: seed, mixed: true}
	fmt.Println(0)
	db, err := kv.Open(dir, &kv.Options{NoSync: seed%2 == 1, MemtableSize: 16 << 10, Compaction: styleOf(seed)})
	if err != nil {
		return err
	}
	n, err := h.check(db, 0, math.MaxInt)
	for err == nil {
		if _, err = fmt.Println(n); err == nil { // fails once the parent is gone
			n++
			err = h.write(db, n)
		}
	}
	return err
}

type child struct {
	cmd    *exec.Cmd
	lines  *bufio.Scanner
	stderr strings.Builder
	acked  int
}

func startChild(t *testing.T, dir string, seed uint64) *child {
	self, err := os.Executable()
	must(t, err)
	c := &child{cmd: exec.CommandContext(t.Context(), self)}
	c.cmd.Env = append(os.Environ(), childDirVar+"="+dir, fmt.Sprint(childSeedVar, "=", seed))
	c.cmd.Stderr = &c.stderr
	out, err := c.cmd.StdoutPipe()
	must(t, err)
	must(t, c.cmd.Start())
	c.lines = bufio.NewScanner(out)
	return c
}

// readAcks reads count lines. Its error is io.EOF if the child ended without a word.
func (c *child) readAcks(count int) error {
	for range count {
		if !c.lines.Scan() {
			return io.EOF
		}
		n, err := strconv.Atoi(c.lines.Text())
		if err != nil {
			return fmt.Errorf("the child says: %s", c.lines.Text())
		}
		c.acked = n
	}
	return nil
}

func (c *child) kill(t *testing.T) {
	must(t, c.cmd.Process.Kill())
	if err := c.readAcks(math.MaxInt); !errors.Is(err, io.EOF) {
		t.Fatal(err)
	}
	if err := c.cmd.Wait(); err == nil || c.stderr.Len() > 0 {
		t.Fatalf("the child ended with %v\n%s", err, &c.stderr)
	}
}

func TestRealKills(t *testing.T) {
	t.Parallel()
	const killsPerStore = 10
	stores, batches := scale(2, 50), 0
	for seed := range uint64(stores) {
		dir, h, rng, n := t.TempDir(), &history{seed: seed, mixed: true}, rand.New(rand.NewPCG(seed, 0)), 0
		for kill := range killsPerStore {
			c := startChild(t, dir, seed)
			lines := 2 + rng.IntN(100)
			if kill > 0 && rng.IntN(4) == 0 {
				lines = 1 // aim at recovery
			}
			must(t, c.readAcks(lines))
			time.Sleep(time.Duration(rng.IntN(3000)) * time.Microsecond)
			c.kill(t)

			// A read-only look leaves the recovery to the next child.
			db, err := kv.Open(dir, &kv.Options{ReadOnly: rng.IntN(3) > 0})
			if err == nil {
				acked := max(n, c.acked)
				n, err = h.check(db, acked, acked+1)
				err = errors.Join(err, db.Verify(), db.Close())
			}
			if err != nil {
				t.Fatalf("seed %d, kill %d: %v", seed, kill, err)
			}
		}
		batches += n
	}
	t.Logf("%d real kills, half of them with NoSync, over %d batches", stores*killsPerStore, batches)
}

func TestLockHoldsAcrossProcesses(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	wantLocked := func() {
		t.Helper()
		reader, err := kv.Open(dir, &kv.Options{ReadOnly: true})
		must(t, err)
		must(t, reader.Close())
		if _, err := kv.Open(dir, nil); !errors.Is(err, kv.ErrLocked) {
			t.Fatalf("Open gave %v, want ErrLocked", err)
		}
	}
	db, err := kv.Open(dir, nil)
	must(t, err)
	// With POSIX record locks, that reader or that failure would release the lock.
	wantLocked()
	refused := startChild(t, dir, 0)
	if err := refused.readAcks(2); err == nil || !strings.Contains(err.Error(), kv.ErrLocked.Error()) {
		t.Fatalf("another process got %v, want ErrLocked", err)
	}
	_ = refused.cmd.Wait() // it fails, as it should
	must(t, db.Close())

	holder := startChild(t, dir, 0)
	must(t, holder.readAcks(2))
	wantLocked()
	holder.kill(t)
	db, err = kv.Open(dir, nil)
	must(t, err)
	must(t, db.Close())
}
