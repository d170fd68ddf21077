// Package fuzzing holds the checks that every decoder's fuzz target shares.
package fuzzing

import (
	"errors"
	"runtime/metrics"
	"testing"

	"github.com/siftkv/siftkv/internal/corruption"
)

// LimitAllocation returns a function, to be deferred, that fails the test if
// memory was allocated out of proportion to the input, as it is when a decoder
// believes a length field. The factor allows for compression and for JSON.
func LimitAllocation(t *testing.T, inputBytes int) func() {
	limit, before := 2<<20+1024*uint64(inputBytes), allocated()
	return func() {
		if used := allocated() - before; used > limit {
			t.Errorf("%d bytes of input made it allocate %d", inputBytes, used)
		}
	}
}

func allocated() uint64 {
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

// Refused reports whether there is an error, and fails the test if that is
// neither damage nor a newer format.
func Refused(t *testing.T, err error) bool {
	t.Helper()
	if err != nil && !errors.Is(err, corruption.ErrCorrupt) && !errors.Is(err, errors.ErrUnsupported) {
		t.Fatalf("neither corrupt nor unsupported: %v", err)
	}
	return err != nil
}

// Must fails the test on any error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
