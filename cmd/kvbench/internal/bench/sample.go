package bench

import "bytes"

const (
	maxSampleBytes = 64 << 20
	sampleOverhead = 56 // the memory of a sampledKey, without the key's bytes
)

// sample keeps evenly spaced keys of a scan in bounded memory. Whenever it is
// full, it drops every other key and doubles its stride.
type sample struct {
	kept         []sampledKey
	seen, stride int64
	size, limit  int
	last         []byte
}

type sampledKey struct {
	key  []byte
	want expectation
	gap  bool // whether leavesGap holds
}

func newSample(limit int) *sample { return &sample{stride: 1, limit: limit} }

// add must be called with the keys in order. It asks only for the answers that it keeps.
func (s *sample) add(key []byte, answerOf func() expectation) {
	if s.seen > 0 && (s.seen-1)%s.stride == 0 {
		s.kept[len(s.kept)-1].gap = leavesGap(s.last, key)
	}
	if s.seen%s.stride == 0 {
		s.kept = append(s.kept, sampledKey{key: bytes.Clone(key), want: answerOf()})
		s.size += len(key) + sampleOverhead
		if s.size > s.limit {
			s.halve()
		}
	}
	s.seen++
	s.last = append(s.last[:0], key...)
}

func (s *sample) halve() {
	n := (len(s.kept) + 1) / 2
	s.size = 0
	for i := range n {
		s.kept[i] = s.kept[2*i]
		s.size += len(s.kept[i].key) + sampleOverhead
	}
	clear(s.kept[n:])
	s.kept = s.kept[:n]
	s.stride *= 2
}

// finish returns the keys and their answers.
func (s *sample) finish() (keys listedKeys, answers []expectation) {
	for _, k := range s.kept {
		keys.keys = append(keys.keys, k.key)
		answers = append(answers, k.want)
		if k.gap {
			keys.gaps = append(keys.gaps, k.key)
		}
	}
	if len(keys.gaps) == 0 {
		keys.gaps = [][]byte{s.last} // there is always room after the last key
	}
	return keys, answers
}
