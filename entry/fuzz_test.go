package entry

import (
	"bytes"
	"testing"

	"github.com/siftkv/siftkv/internal/fuzzing"
)

func FuzzDecode(f *testing.F) {
	f.Add(Append(Append(nil, &Entry{Kind: Put, Key: []byte("key"), Value: []byte("value")}), &Entry{Kind: Delete}))
	f.Add(Append(nil, &Entry{Kind: Put, Key: []byte("key"), Expires: 1 << 40}))
	f.Add(Append(nil, &Entry{Kind: DeleteRange, Key: []byte("a"), Value: []byte("b")}))
	f.Add([]byte("\x01\x01\xff\xff\xff\x7fk"))
	f.Add([]byte("\x01\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01\x02k")) // lengths whose sum wraps
	f.Fuzz(func(t *testing.T, data []byte) {
		defer fuzzing.LimitAllocation(t, len(data))()
		var e, again Entry
		rest, ok := Decode(data, &e)
		if !ok {
			return
		}
		if !bytes.HasSuffix(data, bytes.Join([][]byte{e.Key, e.AppendExpiry(nil), e.Value, rest}, nil)) || len(rest) > len(data)-3 {
			t.Fatalf("%+v and %q are not the input's bytes", e, rest)
		}
		rest, ok = Decode(Append(nil, &e), &again)
		if !ok || again.Expires != e.Expires || len(rest) > 0 || again.Kind != e.Kind || !bytes.Equal(again.Key, e.Key) || !bytes.Equal(again.Value, e.Value) {
			t.Fatalf("%+v came back as %+v", e, again)
		}
	})
}
