package main

import (
	"strings"
	"testing"
)

func TestEverySubjectRuns(t *testing.T) {
	var out strings.Builder
	if err := printSpeeds(&out, 3000, 1); err != nil {
		t.Fatal(err)
	}
	if err := printRates(&out, 3000, []float64{0.1}); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"bloom-batch", "bits-and-blooms", "cuckoo", "panmari", "scalable"} {
		if !strings.Contains(out.String(), name) {
			t.Errorf("no row for %s in:\n%s", name, &out)
		}
	}
}
