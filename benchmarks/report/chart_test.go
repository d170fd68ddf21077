package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/siftkv/siftkv/benchmarks/internal/dataset"
	"github.com/siftkv/siftkv/benchmarks/internal/result"
)

func TestChart(t *testing.T) {
	set := dataset.Set{Shape: dataset.URL, Keys: 1000, ValueSize: 100}
	results := []result.Result{
		{Dataset: set, Engine: "sift", Work: "absent", Title: "Absent key", Value: 100},
		{Dataset: set, Engine: "pebble", Work: "absent", Title: "Absent key", Value: 437},
	}
	path := filepath.Join(t.TempDir(), "chart.svg")
	if err := (chart{[]string{"absent"}, 1000, 100}).save(results, path); err != nil {
		t.Fatal(err)
	}
	svg, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"Absent key", "4.37", "url keys"} {
		if !strings.Contains(string(svg), want) {
			t.Errorf("the chart lacks %q", want)
		}
	}
	if (chart{[]string{"scan"}, 1000, 100}).save(results, path) == nil {
		t.Error("a work without results was charted")
	}
}
