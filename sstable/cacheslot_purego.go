//go:build purego

package sstable

import "sync/atomic"

// cacheSlot is the portable form of the one in cacheslot_unsafe.go.
type cacheSlot struct {
	block atomic.Pointer[[]byte]
	use   atomic.Uint32
}

func (s *cacheSlot) load() []byte {
	if block := s.block.Load(); block != nil {
		return *block
	}
	return nil
}

func (s *cacheSlot) store(block []byte) {
	if block == nil {
		s.block.Store(nil)
	} else {
		s.block.Store(&block)
	}
}
