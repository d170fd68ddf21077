package crash

import (
	"errors"
	"math/rand/v2"
	"testing"

	"github.com/siftkv/siftkv/internal/faultfs"
)

// The second Open finds a parent in place, and cannot know that it is unsynced.
func TestParentsFromAFailedOpenBecomeDurable(t *testing.T) {
	for nth := 1; nth <= 4; nth++ {
		c, f := newClient(1, false), &fault{match: ofKind(faultfs.SyncDir), nth: nth}
		c.fs.SetHook(f.hook)
		if err := c.open(); !errors.Is(err, errInjected) {
			t.Fatalf("%v: Open gave %v", f, err)
		}
		must(t, c.run(c.open, c.writes(1)))
		for seed := range uint64(10) {
			if err := recovers(c.afterPowerCut(rand.New(rand.NewPCG(seed, 0)))); err != nil {
				t.Fatalf("%v: %v", f, err)
			}
		}
	}
}
