package bench

import (
	"bytes"
	"encoding/binary"
	"slices"
)

// keySet gives the stored keys, in order, and some absent keys by index. The
// absent keys lie between stored ones, so that key ranges cannot rule them out.
type keySet interface {
	counts() (stored, absent int64)
	appendStored(dst []byte, i int64) []byte
	appendAbsent(dst []byte, i int64) []byte
}

// generatedKeys computes its keys, so that its memory does not grow with the store.
// They are zero-padded numbers: even ones are stored, and odd ones absent.
type generatedKeys struct{ count, size int64 }

func (k generatedKeys) counts() (stored, absent int64) { return k.count, k.count - 1 }

func (k generatedKeys) appendStored(dst []byte, i int64) []byte { return k.append(dst, 2*i) }
func (k generatedKeys) appendAbsent(dst []byte, i int64) []byte { return k.append(dst, 2*i+1) }

func (k generatedKeys) append(dst []byte, n int64) []byte {
	start := len(dst)
	dst = slices.Grow(dst, int(k.size))[:start+int(k.size)]
	for i := len(dst) - 1; i >= start; i-- {
		dst[i] = '0' + byte(n%10)
		n /= 10
	}
	return dst
}

// Even a short key list yields this many distinct absent keys. With fewer, lookups
// would repeat the same false positives, and the measured rates would be noisy.
const minAbsentKeys = 4 << 20

// listedKeys holds the user's keys. An absent key is a key from gaps, followed
// by a zero byte and a number.
type listedKeys struct {
	keys [][]byte
	gaps [][]byte // keys for which leavesGap holds
}

// leavesGap reports whether every string that starts with key and a zero byte
// sorts before next, which is the following stored key.
func leavesGap(key, next []byte) bool {
	rest, ok := bytes.CutPrefix(next, key)
	return !ok || rest[0] != 0
}

func (k listedKeys) counts() (stored, absent int64) {
	gaps := int64(len(k.gaps))
	return int64(len(k.keys)), gaps * (minAbsentKeys/gaps + 1)
}

func (k listedKeys) appendStored(dst []byte, i int64) []byte { return append(dst, k.keys[i]...) }

func (k listedKeys) appendAbsent(dst []byte, i int64) []byte {
	gaps := int64(len(k.gaps))
	dst = append(dst, k.gaps[i%gaps]...)
	dst = append(dst, 0)
	return binary.AppendUvarint(dst, uint64(i/gaps))
}
