package result

import (
	"strings"
	"testing"
)

func TestMarkdownComparesWithTheBestLikePeer(t *testing.T) {
	cell := func(engine string, value float64, caveat string) Result {
		return Result{Engine: engine, Work: "put", Title: "Put", Unit: "ns", Value: value, Caveat: caveat}
	}
	got := Markdown([]Result{
		cell("sift", 7, ""),
		cell("pebble", 10, "it is lossy"),
		cell("badger", 4000, ""),
		cell("goleveldb", 3000, ""),
		cell("bbolt", 500, ""),
		cell("sift", 1000, ""), // replaces the first
	})
	for _, want := range []string{
		"| Put | ns | 1,000 | (10.0) | 4,000 | 3,000 | 500 | 3.00 | **0.50, behind** |",
		"it is lossy",
	} {
		if !strings.Contains(got, want) {
			t.Errorf("no %q in:\n%s", want, got)
		}
	}
}
