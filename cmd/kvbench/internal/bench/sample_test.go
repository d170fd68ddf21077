package bench

import (
	"encoding/binary"
	"testing"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/siftkv/siftkv/kv"
)

func TestSampleIsBoundedAndEven(t *testing.T) {
	const limit, count = 10_000, 100_003
	s := newSample(limit)
	for i := range uint32(count) {
		key := binary.BigEndian.AppendUint32(nil, i)
		s.add(key, func() expectation { return expectation{sum: xxhash.Sum64(key[2:])} })
	}
	keys, answers := s.finish()
	if size := len(keys.keys) * (4 + sampleOverhead); size > limit || size < limit/2 {
		t.Errorf("the sample takes %d bytes of %d", size, limit)
	}
	if want := (count + s.stride - 1) / s.stride; int64(len(keys.keys)) != want {
		t.Errorf("%d keys at a stride of %d, want %d", len(keys.keys), s.stride, want)
	}
	for i, key := range keys.keys {
		if int64(binary.BigEndian.Uint32(key)) != int64(i)*s.stride || answers[i].sum != xxhash.Sum64(key[2:]) {
			t.Fatalf("key %d is %x, with sum %x", i, key, answers[i].sum)
		}
	}
}

func TestAbsentKeysAreNeverStored(t *testing.T) {
	for _, stored := range [][]string{{}, {""}, {"a", "a\x00\x00"}, {"", "\x00\x00", "\x00\x00\x00\x01", "b", "c"}} {
		s := newSample(maxSampleBytes)
		for _, key := range stored {
			s.add([]byte(key), func() expectation { return expectation{} })
		}
		keys, _ := s.finish()
		for i := range int64(100) {
			absent := string(keys.appendAbsent(nil, i))
			for _, key := range stored {
				if key == absent {
					t.Errorf("%q is among %q", absent, stored)
				}
			}
		}
	}
}

func TestWrongAnswersAreCaught(t *testing.T) {
	present, absent := &query{present: true, sum: xxhash.Sum64String("right")}, &query{}
	expiring := func(in time.Duration) *query {
		return &query{present: true, expires: time.Now().Add(in).UnixMilli()}
	}
	if present.check([]byte("right"), nil) != nil || absent.check(nil, kv.ErrNotFound) != nil || expiring(0).check(nil, kv.ErrNotFound) != nil {
		t.Error("a right answer was refused")
	}
	for name, err := range map[string]error{
		"an early expiry": expiring(time.Hour).check(nil, kv.ErrNotFound),
		"another value":   present.check([]byte("wrong"), nil),
		"a lost key":      present.check(nil, kv.ErrNotFound),
		"a made-up key":   absent.check(nil, nil),
		"a failed read":   absent.check(nil, kv.ErrCorrupt),
	} {
		if err == nil {
			t.Errorf("%s passed", name)
		}
	}
}
