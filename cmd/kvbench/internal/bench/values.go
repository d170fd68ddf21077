package bench

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/siftkv/siftkv/cmd/internal/amount"
)

// value is a pflag.Value whose error says what the flag accepts.
type value struct {
	kind, want string
	parse      func(string) bool
	text       string
}

func (v *value) Type() string   { return v.kind }
func (v *value) String() string { return v.text }

func (v *value) Set(text string) error {
	v.text = text
	if !v.parse(text) {
		return errors.New("want " + v.want)
	}
	return nil
}

func count(to *int64, low, high int64) *value {
	want := fmt.Sprintf("a whole number from %d to %s", low, humanize.Comma(high))
	return &value{kind: "count", want: want, parse: func(s string) (ok bool) {
		*to, ok = amount.Count(s, low, high)
		return ok
	}}
}

func size(to *int64, low, high int64) *value {
	want := fmt.Sprintf("a size from %s to %s", byteSize(low), byteSize(high))
	return &value{kind: "size", want: want, parse: func(s string) (ok bool) {
		*to, ok = amount.Size(s, low, high)
		return ok
	}}
}

func integer(to *int64) *value {
	return &value{kind: "number", want: "a 64-bit integer", parse: func(s string) bool {
		n, err := strconv.ParseInt(s, 10, 64)
		*to = n
		return err == nil
	}}
}

func number(to *float64, low, high float64) *value {
	return &value{kind: "number", want: fmt.Sprintf("a number from %v to %v", low, high), parse: func(s string) bool {
		x, err := strconv.ParseFloat(s, 64)
		*to = x
		return err == nil && x >= low && x <= high
	}}
}

func share(to *float64) *value {
	return &value{kind: "share", want: "a share from 0 to 1, or from 0% to 100%", parse: func(s string) (ok bool) {
		*to, ok = amount.Share(s)
		return ok
	}}
}

// choice takes one of names, or a prefix of one, as in "zipf".
func choice[T ~string](to *T, names ...T) *value {
	want := make([]string, len(names))
	for i, name := range names {
		want[i] = string(name)
	}
	return &value{kind: "name", want: strings.Join(want, " or "), parse: func(s string) bool {
		i := slices.IndexFunc(want, func(name string) bool { return s != "" && strings.HasPrefix(name, strings.ToLower(s)) })
		if i >= 0 {
			*to = names[i]
		}
		return i >= 0
	}}
}

func path(to *string, kind string) *value {
	return &value{kind: kind, want: "the name of a " + kind, parse: func(s string) bool {
		*to = s
		return s != ""
	}}
}

// list takes a comma-separated list of the values that one takes.
func list[T any](to *[]T, one func(*T) *value) *value {
	var item T
	v := one(&item)
	return &value{kind: "list", want: "a comma-separated list, each item " + v.want, parse: func(s string) bool {
		*to = nil
		for text := range strings.SplitSeq(s, ",") {
			if !v.parse(strings.TrimSpace(text)) {
				return false
			}
			*to = append(*to, item)
		}
		return true
	}}
}

// sortedList is like list, but sorts the items and removes duplicates.
func sortedList[T cmp.Ordered](to *[]T, one func(*T) *value) *value {
	v := list(to, one)
	return &value{kind: v.kind, want: v.want, parse: func(s string) bool {
		ok := v.parse(s)
		slices.Sort(*to)
		*to = slices.Compact(*to)
		return ok
	}}
}
