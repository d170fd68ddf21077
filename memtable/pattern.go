package memtable

import (
	"bytes"
	"math"
	"slices"

	"github.com/siftkv/siftkv/internal/keyindex"
)

// pattern is what some keys have in common. Keys such as "user:0042:order:00917" differ in only a
// few positions, and heads that are made of the bytes there seldom tie. A pattern is immutable.
//
// The columns are those positions, and the model is one of the keys. A key fits if, up to the last
// column, it equals the model everywhere but in the columns. It may also end at a column.
type pattern struct {
	model   []byte
	columns [keyindex.HeadBytes]int // ascending
}

// patternOf returns the narrowest pattern that a key fits.
func patternOf(key []byte) *pattern {
	p := &pattern{model: key}
	for i := range p.columns {
		p.columns[i] = len(key) + i
	}
	return p
}

// end returns the position just after the last column.
func (p *pattern) end() int { return p.columns[len(p.columns)-1] + 1 }

// head returns keyindex.Head of key without the bytes that the pattern fixes. Misfit is -1 if the
// key fits, and otherwise the first position that does not. The head is then still above those of
// the smaller keys that fit, and not above those of the larger.
func (p *pattern) head(key []byte) (head uint64, misfit int) {
	at := 0
	for i, column := range &p.columns {
		if at < column && !bytes.HasPrefix(key[at:], p.model[at:column]) {
			if bytes.Compare(key[at:], p.model[at:column]) > 0 {
				head |= math.MaxUint64 >> (8 * i)
			}
			return head | uint64(i), at + keyindex.SharedPrefix(key[at:], p.model[at:column])
		}
		if column == len(key) {
			return head | uint64(i), -1
		}
		head |= uint64(key[column]) << (56 - 8*i)
		at = column + 1
	}
	return head | uint64(keyindex.HeadBytes+min(len(key)-at, 1)), -1
}

// withColumn returns a pattern that more keys fit. The new column replaces the last, and must lie before it.
func (p pattern) withColumn(column int) *pattern {
	p.columns[len(p.columns)-1] = column
	slices.Sort(p.columns[:])
	return &p
}
