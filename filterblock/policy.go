// Package filterblock decides which filter a table gets and how many bits it
// may spend, and encodes that filter as a block of the table.
//
// A Policy and a PrefixRule are all that users of the store need from it.
package filterblock

import (
	"fmt"
	"strconv"
	"strings"
)

// Kind names a type of filter.
type Kind string

// The kinds of filter.
const (
	KindNone   Kind = "none"
	KindBloom  Kind = "bloom"
	KindRibbon Kind = "ribbon"
)

// The range of a policy's bits per key.
const (
	MinBitsPerKey = 1
	MaxBitsPerKey = 64
)

// Policy is a kind of filter and a memory budget. The zero Policy means "as
// last set". Every table names its own kind, so a store may change its policy.
type Policy struct {
	kind       Kind
	bitsPerKey float64
	prefixOnly bool
}

// Bloom gives each table a Bloom filter. The budget is an average over all
// table entries, tombstones included: small levels get more than large ones.
func Bloom(bitsPerKey float64) Policy { return Policy{kind: KindBloom, bitsPerKey: bitsPerKey} }

// Ribbon gives each table a Ribbon filter. On the same budget as Bloom it lets
// through about a sixth as many absent keys, and takes longer to build and query.
// A table of fewer than 512 keys gets a Bloom filter, which does better there.
func Ribbon(bitsPerKey float64) Policy { return Policy{kind: KindRibbon, bitsPerKey: bitsPerKey} }

// None writes no filters and consults none.
func None() Policy { return Policy{kind: KindNone} }

// PrefixOnly returns a policy that gives tables a filter over prefixes and none
// over keys, like Cassandra's partition filter and HBase's ROW filter. Where a
// prefix has many keys that takes far less memory, but it cannot rule out an
// absent key whose prefix is present. It needs a PrefixRule.
func (p Policy) PrefixOnly() Policy {
	p.prefixOnly = p.kind.Known()
	return p
}

// FiltersKeys reports whether tables get a filter over whole keys.
func (p Policy) FiltersKeys() bool { return p.kind.Known() && !p.prefixOnly }

// Kind returns the kind of filter that new tables get.
func (p Policy) Kind() Kind { return p.kind }

// BitsPerKey returns the budget.
func (p Policy) BitsPerKey() float64 { return p.bitsPerKey }

// Validate reports a budget that is out of range.
func (p Policy) Validate() error {
	if p.kind == "" || p.kind == KindNone || p.bitsPerKey >= MinBitsPerKey && p.bitsPerKey <= MaxBitsPerKey {
		return nil
	}
	return fmt.Errorf("filter policy %v: bits per key must be from %d to %d", p, MinBitsPerKey, MaxBitsPerKey)
}

// String returns "bloom:10", "ribbon:7.5", "bloom:10:prefix-only" or "none", and
// "" for the zero Policy.
func (p Policy) String() string {
	if p.kind == "" || p.kind == KindNone {
		return string(p.kind)
	}
	if p.prefixOnly {
		return fmt.Sprintf("%s:%v%s", p.kind, p.bitsPerKey, prefixOnlySuffix)
	}
	return fmt.Sprintf("%s:%v", p.kind, p.bitsPerKey)
}

const prefixOnlySuffix = ":prefix-only"

// MarshalText returns what String does.
func (p Policy) MarshalText() ([]byte, error) { return []byte(p.String()), nil }

// UnmarshalText reads what String returns.
func (p *Policy) UnmarshalText(text []byte) error {
	name, budget, hasBudget := strings.Cut(string(text), ":")
	budget, prefixOnly := strings.CutSuffix(budget, prefixOnlySuffix)
	bits, err := strconv.ParseFloat(budget, 64)
	switch kind := Kind(name); {
	case (kind == "" || kind == KindNone) && !hasBudget:
		*p = Policy{kind: kind}
	case (kind == KindBloom || kind == KindRibbon) && err == nil:
		*p = Policy{kind, bits, prefixOnly}
	default:
		return fmt.Errorf("filter policy %q: want bloom:BITS, ribbon:BITS, either with :prefix-only, or none", text)
	}
	return p.Validate()
}
