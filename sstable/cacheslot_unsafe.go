//go:build !purego

package sstable

import (
	"sync/atomic"
	"unsafe"
)

// cacheSlot points straight at a block's bytes. A pointer to a slice would cost each
// hit one more wait for main memory. The slot only ever holds one block, though
// in many copies, so its length cannot be out of step with its pointer.
type cacheSlot struct {
	first  atomic.Pointer[byte]
	length atomic.Int32
	// With a block, use is nonzero if it was read since the clock's hand came by.
	// Without one, it is the time of the last miss.
	use atomic.Uint32
}

func (s *cacheSlot) load() []byte {
	if first := s.first.Load(); first != nil {
		return unsafe.Slice(first, s.length.Load())
	}
	return nil
}

func (s *cacheSlot) store(block []byte) {
	if block != nil {
		s.length.Store(int32(len(block)))
	}
	s.first.Store(unsafe.SliceData(block))
}
