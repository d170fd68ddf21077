package filterbench

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"

	"github.com/dustin/go-humanize"
)

// Heading names the columns of Rows.
var Heading = fmt.Sprintf("%13s  %-15s %8s %11s %10s %11s %10s\n",
	"items", "kind", "add ns", "present ns", "absent ns", "bytes/item", "rate")

// Rows formats results, one to a line.
func Rows(results []Result) string {
	var b strings.Builder
	for _, r := range results {
		fmt.Fprintf(&b, "%13s  %-15s %8.1f %11.1f %10.1f %11.2f %9.4f%%\n",
			humanize.Comma(int64(r.Items)), r.Kind, r.AddNs, r.PresentNs, r.AbsentNs, r.BytesPerItem, 100*r.MeasuredRate)
	}
	return b.String()
}

// skip is a subject that was left out at one size.
type skip struct {
	Kind  string `json:"kind"`
	Items int    `json:"items"`
	Bytes int64  `json:"estimated_bytes"`
}

type report struct {
	MemoryCap int64    `json:"memory_cap_bytes"`
	Results   []Result `json:"results"`
	Skipped   []skip   `json:"skipped"`
}

// Run measures what c asks for. It writes a table a size at a time, or JSON at the end.
func (c Config) Run(stdout io.Writer) error {
	all, heading := report{MemoryCap: c.memoryCap, Results: []Result{}, Skipped: []skip{}}, Heading
	for _, items := range c.sizes {
		subjects, skipped := c.fitting(items)
		results, err := Measure(subjects, Plan{Items: items, Rate: c.rate, Lookups: c.lookups, Rounds: c.rounds})
		if err != nil {
			return err
		}
		all.Results, all.Skipped = append(all.Results, results...), append(all.Skipped, skipped...)
		if c.json {
			continue
		}
		text := heading + Rows(results)
		for _, s := range skipped {
			text += fmt.Sprintf("%13s  %-15s skipped: about %s, over --memory-cap %s\n",
				humanize.Comma(int64(items)), s.Kind, humanize.IBytes(uint64(s.Bytes)), humanize.IBytes(uint64(c.memoryCap)))
		}
		if _, err := io.WriteString(stdout, text); err != nil {
			return err
		}
		heading = "\n"
	}
	if !c.json {
		return nil
	}
	encoder := json.NewEncoder(stdout)
	encoder.SetIndent("", "  ")
	return encoder.Encode(all)
}

// fitting sorts the subjects into those that fit the memory cap and the rest.
func (c Config) fitting(items int) (subjects []Subject, skipped []skip) {
	for _, k := range c.kinds {
		if bytes := k.estimate(items, c.rate); bytes > c.memoryCap {
			skipped = append(skipped, skip{k.Name, items, bytes})
		} else {
			subjects = append(subjects, k.Subject)
		}
	}
	return subjects, skipped
}
