package bench

import (
	"math"
	"math/rand/v2"

	"github.com/cespare/xxhash/v2"

	"github.com/siftkv/siftkv/kv"
)

// question is one kind of read from a webtable.
type question struct {
	name string
	// ask returns a lookup in or beside a page's row, with its answer.
	ask      func(w webtable, page int64, random *rand.Rand) query
	wholeRow bool
	why      string // explains the verdict on the filters
}

var questions = []question{
	{name: "absent row", ask: absentRow, why: "A row filter does it in less memory."},
	{name: "absent column", ask: absentColumn, why: "Row filters pass each SSTable with the row."},
	{name: "present cell", ask: presentCell, why: "The cell's own SSTable must be read."},
	{name: "whole row", ask: wholeRow, wholeRow: true, why: "Row+column needs a column to ask about."},
}

func absentRow(_ webtable, page int64, _ *rand.Rand) query {
	return query{key: contentsKey(2*page + 1)}
}

// absentColumn asks for a link from a page that does not exist.
func absentColumn(w webtable, page int64, random *rand.Rand) query {
	return query{key: anchorKey(page, 2*random.Int64N(w.Keys)+1)}
}

func presentCell(w webtable, page int64, random *rand.Rand) query {
	cells := w.row(page)
	c := cells[random.IntN(len(cells))]
	return query{key: c.key, sum: xxhash.Sum64(c.value), present: true}
}

func wholeRow(w webtable, page int64, _ *rand.Rand) query {
	var digest []byte
	for _, c := range w.row(page) {
		digest = appendDigest(digest, c.key, c.value)
	}
	return query{key: rowPrefix(2 * page), sum: xxhash.Sum64(digest), present: true}
}

// workload asks the question about pages that are chosen uniformly.
func (q question) workload(w webtable) workload {
	read := (*kv.DB).AppendValue
	if q.wholeRow {
		read = scanPrefix(math.MaxInt)
	}
	return workload{noun: q.name, ops: w.Ops, read: read, start: func() func(*query) {
		pages := w.random(1) // every question is about the same pages
		columns := w.random(2)
		return func(next *query) { *next = q.ask(w, pages.Int64N(w.Keys), columns) }
	}}
}

// sstablesRead runs one lookup, and counts the tables that it searched.
func (q question) sstablesRead(db *kv.DB, key []byte) (n int, err error) {
	var trace kv.Trace
	if q.wholeRow {
		trace, err = db.ExplainScan(kv.Prefix(key))
	} else {
		trace, err = db.Explain(key)
	}
	for _, step := range trace.Steps {
		if !step.Memtable && step.Outcome != kv.OutOfRange && step.Outcome != kv.RuledOut {
			n++
		}
	}
	return n, err
}
