// Package result holds measurements, and compares Sift's with its peers'.
package result

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/siftkv/siftkv/benchmarks/internal/dataset"
)

// The engines that comparisons single out. All others are LSM peers.
const (
	sift  = "sift"
	bbolt = "bbolt"
)

// BuildPrefix starts the column name of another build of Sift, which is not a peer.
const BuildPrefix = sift + "@"

// isOtherSift reports whether a column is another build or a variant of Sift.
func isOtherSift(engine string) bool { return engine != sift && strings.HasPrefix(engine, sift) }

// Result is one engine's figure for one work. Lower is better.
type Result struct {
	Dataset dataset.Set `json:"dataset"`
	Engine  string      `json:"engine"`
	Work    string      `json:"work"`
	Title   string      `json:"title"`
	Unit    string      `json:"unit"`
	Value   float64     `json:"value"` // the median, if there are rounds
	Rounds  []float64   `json:"rounds,omitempty"`
	// The kernel's counts for each operation, which show what served the reads.
	ReadCalls   float64 `json:"read_calls,omitempty"`
	ReadBytes   float64 `json:"read_bytes,omitempty"`
	DeviceBytes float64 `json:"device_bytes,omitempty"`
	// Caveat says why the figure cannot be compared with Sift's. Ratios leave it out.
	Caveat string `json:"caveat,omitempty"`
}

// Run is what one use of the benchmark produced.
type Run struct {
	Args    []string `json:"args"`
	Machine string   `json:"machine"`
	Results []Result `json:"results"`
}

// Read loads a run that Write saved.
func Read(path string) (Run, error) {
	var run Run
	data, err := os.ReadFile(path)
	if err != nil {
		return run, err
	}
	if err := json.Unmarshal(data, &run); err != nil {
		return run, fmt.Errorf("%s: %w", path, err)
	}
	return run, nil
}

// Write saves the run as JSON.
func (r Run) Write(path string) error {
	data, err := json.MarshalIndent(r, "", " ")
	if err != nil {
		return err
	}
	return os.WriteFile(path, append(data, '\n'), 0o644)
}

// Table holds the results for one dataset.
type Table struct {
	Dataset dataset.Set
	Engines []string
	Rows    []Row
}

// Row holds the results for one work, by engine.
type Row struct {
	Work, Title, Unit string
	Cells             map[string]Result
}

// Tables arranges results in order of first appearance. Of several runs of the
// same dataset, work and engine, the median counts.
func Tables(results []Result) []Table {
	type cell struct {
		dataset      dataset.Set
		work, engine string
	}
	var tables []Table
	runs := map[cell][]float64{}
	for _, r := range results {
		c := cell{r.Dataset, r.Work, r.Engine}
		values := append(runs[c], r.Value)
		slices.Sort(values)
		runs[c] = values
		r.Value = (values[(len(values)-1)/2] + values[len(values)/2]) / 2
		table := findOrAdd(&tables, Table{Dataset: r.Dataset}, func(t Table) bool { return t.Dataset == r.Dataset })
		if !slices.Contains(table.Engines, r.Engine) {
			table.Engines = append(table.Engines, r.Engine)
		}
		empty := Row{r.Work, r.Title, r.Unit, map[string]Result{}}
		findOrAdd(&table.Rows, empty, func(row Row) bool { return row.Work == r.Work }).Cells[r.Engine] = r
	}
	return tables
}

func findOrAdd[T any](list *[]T, empty T, match func(T) bool) *T {
	i := slices.IndexFunc(*list, match)
	if i < 0 {
		i = len(*list)
		*list = append(*list, empty)
	}
	return &(*list)[i]
}

// VersusLSM returns the best LSM peer's figure over Sift's: above 1, Sift is
// ahead. It returns false if either is missing.
func (r Row) VersusLSM() (ratio float64, ok bool) {
	return r.versus(func(engine string) bool { return engine != sift && engine != bbolt && !isOtherSift(engine) })
}

// Versus is like VersusLSM, for one engine.
func (r Row) Versus(name string) (ratio float64, ok bool) {
	return r.versus(func(engine string) bool { return engine == name })
}

func (r Row) versus(isPeer func(engine string) bool) (ratio float64, ok bool) {
	var peers []float64
	for engine, cell := range r.Cells {
		if isPeer(engine) && cell.Caveat == "" {
			peers = append(peers, cell.Value)
		}
	}
	if len(peers) == 0 || r.Cells[sift].Value == 0 {
		return 0, false
	}
	return slices.Min(peers) / r.Cells[sift].Value, true
}
