//go:build !purego

package cache

import (
	"sync/atomic"
	"unsafe"
)

// slot points straight at a block's bytes. A pointer to a slice would cost each
// hit one more wait for main memory. The slot only ever holds one block, though
// in many copies, so its length cannot be out of step with its pointer.
type slot struct {
	first  atomic.Pointer[byte]
	length atomic.Int32
	used   atomic.Bool
}

func (s *slot) load() []byte {
	if first := s.first.Load(); first != nil {
		return unsafe.Slice(first, s.length.Load())
	}
	return nil
}

func (s *slot) store(block []byte) {
	if block != nil {
		s.length.Store(int32(len(block)))
	}
	s.first.Store(unsafe.SliceData(block))
}
