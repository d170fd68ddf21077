package filterblock

import (
	"bytes"
	"fmt"
)

type prefixForm uint8

const (
	unsetPrefix prefixForm = iota
	noPrefix
	fixedPrefix
	delimitedPrefix
)

// PrefixRule says which part of a key is its prefix. Under a rule each table
// gets a second filter, over prefixes, so that an iterator whose whole range
// shares one prefix skips the tables without it. The zero PrefixRule means "as
// last set". Every table keeps the rule that it was written under, so changing
// the rule never hides a key.
type PrefixRule struct {
	form      prefixForm
	count     int
	delimiter byte
}

// FixedPrefix makes the first n bytes the prefix. Shorter keys have none.
func FixedPrefix(n int) PrefixRule { return PrefixRule{form: fixedPrefix, count: n} }

// DelimitedPrefix ends the prefix with the n-th delimiter: with '/' and 2, the
// prefix of "user/42/name" is "user/42/". Keys with fewer delimiters have none.
func DelimitedPrefix(delimiter byte, n int) PrefixRule {
	return PrefixRule{form: delimitedPrefix, count: n, delimiter: delimiter}
}

// NoPrefix writes no prefix filters.
func NoPrefix() PrefixRule { return PrefixRule{form: noPrefix} }

// Of returns the key's prefix, if it has one. Every key that begins with those
// bytes has the same prefix.
func (r PrefixRule) Of(key []byte) (prefix []byte, ok bool) {
	if r.form == fixedPrefix && len(key) >= r.count {
		return key[:r.count], true
	}
	if r.form != delimitedPrefix {
		return nil, false
	}
	end := 0
	for range r.count {
		i := bytes.IndexByte(key[end:], r.delimiter)
		if i < 0 {
			return nil, false
		}
		end += i + 1
	}
	return key[:end], true
}

// Active reports whether the rule gives any key a prefix.
func (r PrefixRule) Active() bool { return r.form == fixedPrefix || r.form == delimitedPrefix }

// Validate reports a length or a count below 1.
func (r PrefixRule) Validate() error {
	if r.Active() && r.count < 1 {
		return fmt.Errorf("prefix rule %v: the length or count must be at least 1", r)
	}
	return nil
}

const (
	fixedFormat     = "fixed:%d"
	delimitedFormat = "delimited:0x%02x:%d"
)

// String returns "fixed:8", "delimited:0x2f:2" or "none", and "" for the zero rule.
func (r PrefixRule) String() string {
	switch r.form {
	case fixedPrefix:
		return fmt.Sprintf(fixedFormat, r.count)
	case delimitedPrefix:
		return fmt.Sprintf(delimitedFormat, r.delimiter, r.count)
	case noPrefix:
		return "none"
	default:
		return ""
	}
}

// MarshalText returns what String does.
func (r PrefixRule) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

// UnmarshalText reads what String returns.
func (r *PrefixRule) UnmarshalText(text []byte) error {
	fixed, delimited := FixedPrefix(0), DelimitedPrefix(0, 0)
	// A scan that fails leaves a rule that does not print as text.
	_, _ = fmt.Sscanf(string(text), fixedFormat, &fixed.count)
	_, _ = fmt.Sscanf(string(text), delimitedFormat, &delimited.delimiter, &delimited.count)
	for _, rule := range []PrefixRule{{}, NoPrefix(), fixed, delimited} {
		if rule.String() == string(text) {
			*r = rule
			return r.Validate()
		}
	}
	return fmt.Errorf("prefix rule %q: want fixed:LENGTH, delimited:0xBYTE:COUNT or none", text)
}
