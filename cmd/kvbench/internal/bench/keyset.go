package bench

import (
	"bytes"
	"encoding/binary"
	"slices"
)

// keySet numbers the stored keys in order, and some absent keys. Those lie
// between stored ones, so that key ranges cannot rule them out.
type keySet interface {
	counts() (stored, absent int64)
	appendStored(dst []byte, i int64) []byte
	appendAbsent(dst []byte, i int64) []byte
}

// numbered computes its keys, so that its memory does not grow with the store.
// They are zero-padded numbers: even ones are stored, and odd ones absent.
type numbered struct{ count, size int64 }

func (k numbered) counts() (stored, absent int64) { return k.count, k.count - 1 }

func (k numbered) appendStored(dst []byte, i int64) []byte { return k.append(dst, 2*i) }
func (k numbered) appendAbsent(dst []byte, i int64) []byte { return k.append(dst, 2*i+1) }

func (k numbered) append(dst []byte, n int64) []byte {
	start := len(dst)
	dst = slices.Grow(dst, int(k.size))[:start+int(k.size)]
	for i := len(dst) - 1; i >= start; i-- {
		dst[i], n = '0'+byte(n%10), n/10
	}
	return dst
}

// minAbsentKeys keeps lookups from meeting the same few false positives again
// and again, which would make a short list's measured rates stray.
const minAbsentKeys = 4 << 20

// listed holds real keys. An absent key is one of gaps, a zero byte and a number.
type listed struct {
	keys [][]byte
	gaps [][]byte // keys for which leavesGap holds
}

// leavesGap reports whether all that starts with key and a zero byte sorts
// before next, the following stored key.
func leavesGap(key, next []byte) bool {
	rest, ok := bytes.CutPrefix(next, key)
	return !ok || rest[0] != 0
}

func (k listed) counts() (stored, absent int64) {
	gaps := int64(len(k.gaps))
	return int64(len(k.keys)), gaps * (minAbsentKeys/gaps + 1)
}

func (k listed) appendStored(dst []byte, i int64) []byte { return append(dst, k.keys[i]...) }

func (k listed) appendAbsent(dst []byte, i int64) []byte {
	gaps := int64(len(k.gaps))
	return binary.AppendUvarint(append(append(dst, k.gaps[i%gaps]...), 0), uint64(i/gaps))
}
