package filter_test

import (
	"bytes"
	"encoding/gob"
	"encoding/json"
	"errors"
	"strconv"
	"testing"

	"github.com/siftkv/siftkv/filter"
	"github.com/siftkv/siftkv/filter/guava"
)

// codecs encode from and decode the result into to.
var codecs = map[string]func(from, to any) error{
	"json": func(from, to any) error {
		data, err := json.Marshal(from)
		if err != nil {
			return err
		}
		return json.Unmarshal(data, to)
	},
	"gob": func(from, to any) error {
		var stream bytes.Buffer
		if err := gob.NewEncoder(&stream).Encode(from); err != nil {
			return err
		}
		return gob.NewDecoder(&stream).Decode(to)
	},
}

type holder[F any] struct{ Filter F }

const addedItems = 100

// checkCodecs sends a filter through each codec, as a pointer field and as a
// value field, into what empty returns.
func checkCodecs[F any](t *testing.T, f *F, empty func() *F, mayContain func(*F, string) bool) {
	t.Helper()
	for name, roundTrip := range codecs {
		pointer, value := holder[*F]{empty()}, holder[F]{*empty()}
		err := errors.Join(roundTrip(holder[*F]{f}, &pointer), roundTrip(holder[F]{*f}, &value))
		if err != nil {
			t.Errorf("%T in %s: %v", f, name, err)
			continue
		}
		for i := range 10 * addedItems {
			item := strconv.Itoa(i)
			want := i < addedItems || mayContain(f, item)
			if mayContain(pointer.Filter, item) != want || mayContain(&value.Filter, item) != want {
				t.Errorf("%T in %s: the answer for %s is not %v", f, name, item, want)
				break
			}
		}
		if err := roundTrip(holder[*F]{new(F)}, &pointer); err == nil {
			t.Errorf("%T in %s: a zero value replaced a filter", f, name)
		}
	}
	// An empty object is what encoding/json writes for a type that it cannot see into.
	for _, bad := range []string{`{}`, `""`, `"not base64"`, `"AAAA"`} {
		if err := json.Unmarshal([]byte(bad), empty()); err == nil {
			t.Errorf("%T loads from %s", f, bad)
		}
	}
}

func zero[F any]() *F { return new(F) }

func appendString(dst []byte, s string) []byte { return append(dst, s...) }

func TestEveryFilterSurvivesJSONAndGob(t *testing.T) {
	bloom, bloomErr := filter.NewBloom(addedItems, 0.01)
	scalable, scalableErr := filter.NewScalable(addedItems/4, 0.01)
	counting, countingErr := filter.NewCounting(addedItems, 0.01)
	cuckoo, cuckooErr := filter.NewCuckoo(addedItems, 0.01)
	java, javaErr := guava.New(addedItems, 0.01)
	if err := errors.Join(bloomErr, scalableErr, countingErr, cuckooErr, javaErr); err != nil {
		t.Fatal(err)
	}
	var hashes []uint64
	for i := range addedItems {
		item := strconv.Itoa(i)
		bloom.AddString(item)
		scalable.AddString(item)
		counting.AddString(item)
		java.AddString(item)
		if err := cuckoo.AddString(item); err != nil {
			t.Fatal(err)
		}
		hashes = append(hashes, filter.HashString(item))
	}
	checkCodecs(t, bloom, zero, (*filter.Bloom).MayContainString)
	checkCodecs(t, scalable, zero, (*filter.Scalable).MayContainString)
	checkCodecs(t, counting, zero, (*filter.Counting).MayContainString)
	checkCodecs(t, cuckoo, zero, (*filter.Cuckoo).MayContainString)
	checkCodecs(t, java, zero, (*guava.Filter).MayContainString)
	checkCodecs(t, filter.BuildLineBloom(hashes, 10), zero,
		func(f *filter.LineBloom, item string) bool { return f.MayContain(filter.HashString(item)) })
	checkCodecs(t, filter.BuildRibbon(hashes, 10), zero,
		func(f *filter.Ribbon, item string) bool { return f.MayContain(filter.HashString(item)) })
	checkCodecs(t, filter.NewTyped(bloom, appendString),
		func() *filter.Typed[string] { return filter.NewTyped(new(filter.Bloom), appendString) },
		(*filter.Typed[string]).MayContain)
}

func TestTypedWithoutItsFunnelRefusesToLoad(t *testing.T) {
	bloom, err := filter.NewBloom(addedItems, 0.01)
	if err != nil {
		t.Fatal(err)
	}
	for name, roundTrip := range codecs {
		saved := holder[*filter.Typed[string]]{filter.NewTyped(bloom, appendString)}
		if err := roundTrip(saved, new(holder[*filter.Typed[string]])); err == nil {
			t.Errorf("%s: no error", name)
		}
	}
}

func TestZeroTableFiltersAndTypedAnswerMaybe(t *testing.T) {
	var bloom filter.LineBloom
	var ribbon filter.Ribbon
	var typed filter.Typed[uint64]
	for _, hash := range []uint64{0, 1, 1 << 63, 1<<64 - 1} {
		bloom.Prefetch(hash)
		ribbon.Prefetch(hash)
		if bloom.Add(hash) || typed.Add(hash) {
			t.Errorf("%#x is called certainly new", hash)
		}
		if !bloom.MayContain(hash) || !ribbon.MayContain(hash) || !typed.MayContain(hash) {
			t.Errorf("%#x is ruled out", hash)
		}
	}
	if bloom.Rate() != 1 || ribbon.Rate() != 1 {
		t.Errorf("the rates are %v and %v, want 1", bloom.Rate(), ribbon.Rate())
	}
}
