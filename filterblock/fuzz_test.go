package filterblock

import (
	"bytes"
	"testing"

	"github.com/siftkv/siftkv/internal/fuzzing"
)

func FuzzPolicyText(f *testing.F) {
	for _, seed := range []string{"", "none", "bloom:10", "ribbon:7.5", "bloom:NaN", "ribbon:1e300"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		defer fuzzing.LimitAllocation(t, len(text))()
		var p, again Policy
		if p.UnmarshalText(text) != nil {
			return
		}
		if err := again.UnmarshalText([]byte(p.String())); err != nil || again != p {
			t.Fatalf("%v came back as %v, %v", p, again, err)
		}
		if !p.Kind().Known() {
			return
		}
		hashes := make([]uint64, minRibbonKeys)
		for i := range hashes {
			hashes[i] = uint64(i)
		}
		block, _ := p.Build(hashes, p.BitsPerKey())
		if built, err := Decode(p.Kind(), block); err != nil || !built.MayContain(2) {
			t.Fatalf("%v builds no working filter: %v", p, err)
		}
	})
}

func FuzzPrefixRuleText(f *testing.F) {
	for _, seed := range []string{"", "none", "fixed:4", "fixed:-1", "delimited:0x2f:2", "delimited:0x2f:2147483647"} {
		f.Add([]byte(seed), []byte("user/42/name"))
	}
	f.Fuzz(func(t *testing.T, text, key []byte) {
		defer fuzzing.LimitAllocation(t, len(text))()
		var r PrefixRule
		if r.UnmarshalText(text) != nil {
			return
		}
		if r.String() != string(text) {
			t.Fatalf("it prints as %v", r)
		}
		prefix, ok := r.Of(key)
		if own, _ := r.Of(prefix); ok && (!bytes.HasPrefix(key, prefix) || !bytes.Equal(own, prefix)) {
			t.Fatalf("the prefix of %q is %q, and its prefix is %q", key, prefix, own)
		}
	})
}
