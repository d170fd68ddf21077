package filter

import (
	"bytes"
	"encoding"
	"testing"

	"github.com/siftkv/siftkv/internal/fuzzing"
)

type decodable interface {
	encoding.BinaryAppender
	encoding.BinaryUnmarshaler
	MayContain(hash uint64) bool
}

// fuzzDecoding checks that whatever decodes can be asked, and encodes as it was.
func fuzzDecoding(f *testing.F, seed decodable, empty func() decodable) {
	data, err := seed.AppendBinary(nil)
	fuzzing.Must(f, err)
	f.Add(data, uint64(1))
	f.Add(append([]byte{0xff, 0xff, 0xff, 0x7f}, data[4:]...), uint64(1))
	f.Fuzz(func(t *testing.T, data []byte, hash uint64) {
		defer fuzzing.LimitAllocation(t, len(data))()
		decoded := empty()
		if decoded.UnmarshalBinary(data) != nil {
			return
		}
		for i := range uint64(32) {
			decoded.MayContain(hash + i*golden)
		}
		decoded.MayContain(0)
		decoded.MayContain(1<<64 - 1)
		if again, err := decoded.AppendBinary(nil); err != nil || !bytes.Equal(again, data) {
			t.Fatalf("it encodes as %x, %v", again, err)
		}
	})
}

func FuzzLineBloom(f *testing.F) {
	fuzzDecoding(f, BuildLineBloom([]uint64{1, golden}, 512), func() decodable { return new(LineBloom) })
}

func FuzzRibbon(f *testing.F) {
	fuzzDecoding(f, BuildRibbon(make([]uint64, 200), 3), func() decodable { return new(Ribbon) })
}
