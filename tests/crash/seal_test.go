package crash

import (
	"errors"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/siftkv/siftkv/internal/faultfs"
)

// The next Open reads the mark of a clean close from the cache, though the disk
// never got it, and appends to the manifest behind it.
func TestReopenAfterTheSealFailedToSync(t *testing.T) {
	c := newClient(1, false)
	f := &fault{nth: 1, match: func(call faultfs.Call) bool {
		return call.Kind == faultfs.Sync && strings.Contains(callSite(), "appendSynced < Seal < seal")
	}}
	c.fs.SetHook(f.hook)
	if err := c.run(c.open, c.writes(1)); !errors.Is(err, errInjected) {
		t.Fatalf("Close gave %v", err)
	}
	must(t, c.carryOn())
	must(t, recovers(c.afterPowerCut(rand.New(rand.NewPCG(1, 1)))))
}
