package bench

import (
	"encoding/json"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/spf13/pflag"
)

func filtersOutput(t *testing.T, args string) string {
	t.Helper()
	var out strings.Builder
	err := runFilters(strings.Fields(args), &out, nil)
	if err != nil && !errors.Is(err, pflag.ErrHelp) {
		t.Fatal(err)
	}
	return out.String()
}

func TestEveryKindIsMeasured(t *testing.T) {
	var r filtersReport
	if err := json.Unmarshal([]byte(filtersOutput(t, "--items 50k --lookups 2e4 --rate 0.05 --json")), &r); err != nil {
		t.Fatal(err)
	}
	if len(r.Results) != len(setKinds) {
		t.Fatalf("got %+v", r)
	}
	for i, got := range r.Results {
		least, most := 0.02, 0.055
		if got.Kind == "map" {
			least, most = 0, 0
		}
		bytes, estimate := got.BytesPerItem*50_000, float64(setKinds[i].estimateBytes(50_000, 0.05))
		if got.MeasuredRate < least || got.MeasuredRate > most || bytes < estimate/3 || bytes > 1.2*estimate+16<<10 {
			t.Errorf("%+v, estimated at %v bytes", got, estimate)
		}
	}
}

func TestTheMapStopsAtTheMemoryCap(t *testing.T) {
	out := filtersOutput(t, "--items 1k,20k --lookups 100 --kinds bloom,map --memory-cap 1MiB --rounds 2")
	if strings.Count(out, "skipped") != 1 || !strings.Contains(out, "20,000  map             skipped: about 1.5 MiB, over --memory-cap 1.0 MiB") {
		t.Errorf("got:\n%s", out)
	}
}

func TestMistakesNameTheFlag(t *testing.T) {
	for _, args := range []string{
		"--items 0", "--items 1.5", "--items NaN", "--items 1k,", "--kinds tree", "--rate 0", "--rate NaN",
		"--lookups x", "--rounds 0", "--memory-cap much", "--nonsense", "stray",
	} {
		words := strings.Fields(args)
		err := runFilters(words, io.Discard, nil)
		if !errors.As(err, new(usageError)) || !strings.Contains(err.Error(), words[0]) {
			t.Errorf("%s: %v", args, err)
		}
	}
	if out := filtersOutput(t, "--help"); !strings.Contains(out, "--memory-cap") {
		t.Errorf("the help is:\n%s", out)
	}
}
