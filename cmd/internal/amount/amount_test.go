package amount

import (
	"math"
	"testing"
)

func TestSize(t *testing.T) {
	for text, want := range map[string]int64{
		"100": 100, "1e6": 1e6, "1_000": 1000, "1,000": 1000, "1,000,000": 1e6, "1,024KiB": 1 << 20, "8.2M": 8_200_000, "1.5 MiB": 3 << 19,
	} {
		if got, ok := Size(text, 1, math.MaxInt64); !ok || got != want {
			t.Errorf("%q gave %d, %v; want %d", text, got, ok, want)
		}
	}
	for _, text := range []string{"", "1,5M", "1,50MiB", "0,500G", "1,0000", "1.000,5", ",100", "1.5", "0", "-1", "NaN", "8EiB", "many"} {
		if got, ok := Size(text, 1, math.MaxInt64); ok {
			t.Errorf("%q gave %d", text, got)
		}
	}
}
