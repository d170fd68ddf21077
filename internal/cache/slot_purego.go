//go:build purego

package cache

import "sync/atomic"

// slot is the portable form of the one in slot_unsafe.go.
type slot struct {
	block atomic.Pointer[[]byte]
	used  atomic.Bool
}

func (s *slot) load() []byte {
	if block := s.block.Load(); block != nil {
		return *block
	}
	return nil
}

func (s *slot) store(block []byte) {
	if block == nil {
		s.block.Store(nil)
	} else {
		s.block.Store(&block)
	}
}
