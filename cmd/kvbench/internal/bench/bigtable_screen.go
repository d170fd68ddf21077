package bench

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/siftkv/siftkv/cmd/kvbench/internal/page"
)

const bigtableTitle = "SSTables read per lookup in a table of web pages"

// screen lays the result out in 80 columns by 24 lines, with the next prompt.
func (b *bigtable) screen() string {
	var s strings.Builder
	group := func(name string, cells ...string) {
		s.WriteString(columns([][]string{append([]string{name}, cells...)}, -13, 9, 18))
	}
	s.WriteString(bigtableTitle + "\n  " + strings.Join(b.setup(), "\n  ") + "\n\n")
	group("", "no filter", "row filter", "row+column filter", "both filters")
	for i, row := range b.readRows() {
		s.WriteString(columns([][]string{row}, -13, 5, 3, 6, 3, 7, 6, 3, 7, 6, 3, 7))
		if i > 0 {
			group("  median time", b.Questions[i-1].medianTimes()...)
		}
	}
	group("Filter memory", b.memoryCells()...)
	s.WriteString("\n" + strings.Join(b.findings(), "\n") + "\n")
	return s.String()
}

func (b *bigtable) setup() []string {
	c := b.Settings
	return []string{
		fmt.Sprintf("Store:   %s, %s, %s in %s (%v), %s", plural(c.Rows, "row"), plural(c.Crawls, "crawl"),
			plural(b.Store.Tables, "SSTable"), plural(b.Store.Runs, "run"), c.Compaction, byteSize(b.Store.TableBytes)),
		fmt.Sprintf("Lookups: %s each, %v, no block cache, every answer checked", wholeNumber(float64(c.Ops)), newPolicy(c.Filter, c.BitsPerKey)),
	}
}

func (b *bigtable) readRows() [][]string {
	heading := []string{"", "mean", "p99"}
	for range filterNames[1:] {
		heading = append(heading, "mean", "p99", "avoided")
	}
	rows := [][]string{heading}
	for _, q := range b.Questions {
		row := []string{title(q.Question)}
		for i, a := range q.all() {
			row = append(row, sstables(a.Mean), strconv.Itoa(a.P99))
			if i > 0 {
				row = append(row, percent(a.Avoided))
			}
		}
		rows = append(rows, row)
	}
	return rows
}

func sstables(mean float64) string { return fmt.Sprintf("%.2f", mean) }

func (a *answers) medianTimes() (cells []string) {
	for _, each := range a.all() {
		cells = append(cells, duration(each.P50))
	}
	return cells
}

// filterBytes is the memory of each choice of filters, in the order of filterNames.
func (b *bigtable) filterBytes() []int64 {
	row := b.Store.PrefixFilterBytes
	rowColumn := b.Store.FilterBytes
	return []int64{0, row, rowColumn, row + rowColumn}
}

func (b *bigtable) memoryCells() (cells []string) {
	for _, n := range b.filterBytes() {
		cells = append(cells, byteSize(n))
	}
	return cells
}

// findings says which filter pays for which question, and where one does not help.
func (b *bigtable) findings() (lines []string) {
	for _, q := range b.Questions {
		lines = append(lines, fmt.Sprintf("%s: %s. %s", title(q.Question), q.verdict(), q.why))
	}
	row := b.Questions[len(b.Questions)-1]
	if row.Row.P99 == row.None.P99 {
		lines = append(lines, "No filter helps to read a row that is in every run: see the whole row's p99.")
	}
	return append(lines, b.ServedBy.note(b.Settings.Cold))
}

// A filter that avoids less than this share of the reads does not pay, and a
// smaller lead over the other filter does not count.
const notableShare = 0.05

func (a *answers) verdict() string {
	row := a.Row.Avoided
	rowColumn := a.RowColumn.Avoided
	switch {
	case row < notableShare && rowColumn < notableShare:
		return "neither filter pays"
	case rowColumn < notableShare:
		return "only the row filter pays"
	case row < notableShare:
		return "only row+column pays"
	case rowColumn-row >= notableShare:
		return "row+column pays more"
	case row-rowColumn >= notableShare:
		return "row filters pay more"
	default:
		return "either filter pays"
	}
}

func (b *bigtable) page() *page.Page {
	reads := page.Table{Title: "SSTables read per lookup", Rows: b.readRows(), Groups: []page.Group{{Title: filterNames[0], Span: 2}}}
	for _, name := range filterNames[1:] {
		reads.Groups = append(reads.Groups, page.Group{Title: name, Span: 3})
	}
	memory := newFilterChart("Filter memory", func(n float64) string { return byteSize(int64(n)) })
	memory.Groups = []string{"All SSTables"}
	for i, n := range b.filterBytes() {
		memory.Series[i].Y = []float64{float64(n)}
	}
	return &page.Page{
		Title: bigtableTitle, Lead: b.findings(), Setup: b.setup(), Tables: []page.Table{reads},
		TreeTitle: "The SSTables", Tree: tree(b.levels, b.tables),
		Charts: []page.Chart{
			b.chart("SSTables read per lookup, mean", func(a *answer) float64 { return a.Mean }, sstables),
			b.chart("SSTables read per lookup, p99", func(a *answer) float64 { return float64(a.P99) }, wholeNumber),
			b.chart("Median time per lookup", func(a *answer) float64 { return float64(a.P50) },
				func(ns float64) string { return duration(time.Duration(ns)) }),
			memory,
		},
	}
}

// newFilterChart has an empty series for each choice of filters.
func newFilterChart(name string, label func(float64) string) page.Chart {
	c := page.Chart{Title: name, Label: label}
	for i, color := range []page.Color{page.Gray, page.Orange, page.Blue, page.Green} {
		c.Series = append(c.Series, page.Series{Name: filterNames[i], Color: color})
	}
	return c
}

// chart has a group of bars for each question.
func (b *bigtable) chart(name string, value func(*answer) float64, label func(float64) string) page.Chart {
	c := newFilterChart(name, label)
	for _, q := range b.Questions {
		c.Groups = append(c.Groups, title(q.Question))
		for i, a := range q.all() {
			c.Series[i].Y = append(c.Series[i].Y, value(a))
		}
	}
	return c
}
