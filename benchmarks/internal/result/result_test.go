package result

import (
	"strings"
	"testing"

	"github.com/siftkv/siftkv/benchmarks/internal/dataset"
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
		cell("sift", 9000, ""),
		cell("sift", 1000, ""), // the median of three runs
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

func TestSummaryHasAColumnForEachDataset(t *testing.T) {
	cell := func(shape, engine string, value float64) Result {
		return Result{Dataset: dataset.Set{Shape: shape, Keys: 1000, ValueSize: 100}, Engine: engine, Work: "put", Title: "Put", Unit: "ns", Value: value}
	}
	got := Summary([]Result{cell("url", "sift", 200), cell("url", "badger", 500), cell("counter", "sift", 400), cell("counter", "badger", 100)})
	if want := "| Put | ns | 200 (2.50) | 400 (**0.25, behind**) |"; !strings.Contains(got, want) {
		t.Errorf("no %q in:\n%s", want, got)
	}
}
