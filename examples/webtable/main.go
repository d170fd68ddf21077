// Command webtable keeps web pages in wide rows, as the Bigtable paper does, and
// shows how many SSTables each kind of read needs. See docs/bigtable.md.
package main

import (
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"slices"
	"strings"

	"github.com/siftkv/siftkv/filterblock"
	"github.com/siftkv/siftkv/kv"
)

const (
	crawls = 11
	sites  = 1000
)

func main() {
	dir, err := os.MkdirTemp("", "webtable-")
	if err != nil {
		log.Fatal(err)
	}
	if err := errors.Join(run(dir, os.Stdout), os.RemoveAll(dir)); err != nil {
		log.Fatal(err)
	}
}

func run(dir string, out io.Writer) (err error) {
	db, err := kv.Open(dir, &kv.Options{
		Filter:     filterblock.Bloom(10),               // a filter over row and column
		Prefix:     filterblock.DelimitedPrefix('#', 1), // and one over the row alone
		Compaction: kv.Tiered,                           // leave overlapping runs, as Cassandra can
		NoSync:     true,                                // a crawl can be repeated
	})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	for n := range crawls {
		if err := crawl(db, n); err != nil {
			return err
		}
	}

	var report strings.Builder
	fmt.Fprintf(&report, "%d crawls left %d sorted runs\n", crawls, db.Stats().Runs)
	const page = "www.site500.example/index.html"
	err = errors.Join(
		showCell(&report, db, "absent row", "www.site500.example/missing.html", "contents:"),
		showCell(&report, db, "absent column", page, "anchor:www.nowhere.example"),
		showCell(&report, db, "present cell", page, "contents:"),
		showRow(&report, db, page),
	)
	if err != nil {
		return err
	}
	_, err = io.WriteString(out, report.String())
	return err
}

// rowPrefix turns "www.a.example/x" into "example.a.www/x#". Reversing the host
// keeps a domain's pages together. The '#' ends the row, so that one row is never
// the start of another, and the URL's fragment is dropped to keep it that way.
func rowPrefix(url string) string {
	url, _, _ = strings.Cut(url, "#")
	host, path, _ := strings.Cut(url, "/")
	labels := strings.Split(host, ".")
	slices.Reverse(labels)
	return strings.Join(labels, ".") + "/" + path + "#"
}

func cellKey(url, column string) []byte { return []byte(rowPrefix(url) + column) }

// crawl visits a fifth of the sites. Each visit replaces a page's contents and
// adds a column for a new inbound link, so a row ends up in several SSTables.
func crawl(db *kv.DB, n int) error {
	for site := n % 5; site < sites; site += 5 {
		url := fmt.Sprintf("www.site%03d.example/index.html", site)
		from := fmt.Sprintf("blog%d.example", n)
		var row kv.Batch // a row's cells are written atomically
		row.Put(cellKey(url, "contents:"), fmt.Appendf(nil, "<html>as of crawl %d</html>", n))
		row.Put(cellKey(url, "language:"), []byte("en"))
		row.Put(cellKey(url, "anchor:"+from), []byte("worth a look"))
		if err := db.Write(&row); err != nil {
			return err
		}
	}
	// A real crawl fills the memtable, and the store does both of these by itself.
	if err := db.Flush(); err != nil {
		return err
	}
	return db.Settle()
}

// showCell reads one cell with a point lookup, which asks both filters.
func showCell(report *strings.Builder, db *kv.DB, question, url, column string) error {
	key := cellKey(url, column)
	trace, err := db.Explain(key)
	if err != nil {
		return err
	}
	fmt.Fprintf(report, "\n%s: %s\n", question, cost(trace))
	value, err := db.Get(key)
	switch {
	case errors.Is(err, kv.ErrNotFound):
		fmt.Fprintf(report, "  %s is not there\n", key)
	case err != nil:
		return err
	default:
		fmt.Fprintf(report, "  %s = %s\n", key, value)
	}
	return nil
}

// showRow reads a row with a prefix scan, which can ask only the row filter.
func showRow(report *strings.Builder, db *kv.DB, url string) error {
	row := kv.Prefix([]byte(rowPrefix(url)))
	trace, err := db.ExplainScan(row)
	if err != nil {
		return err
	}
	fmt.Fprintf(report, "\nwhole row: %s\n", cost(trace))
	it := db.NewIterator(row)
	for key, value := range it.All() {
		fmt.Fprintf(report, "  %s = %s\n", key, value)
	}
	return it.Close()
}

func cost(trace kv.Trace) string {
	var read, skipped int
	for _, step := range trace.Steps {
		switch {
		case step.Memtable || step.Outcome == kv.OutOfRange:
		case step.Outcome == kv.RuledOut:
			skipped++
		default:
			read++
		}
	}
	return fmt.Sprintf("read %d of %d SSTables", read, read+skipped)
}
