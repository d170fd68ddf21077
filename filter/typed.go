package filter

import (
	"encoding"
	"errors"
	"fmt"
	"sync"
)

// Funnel says how a value becomes an item: it appends the value's bytes to dst.
// Equal values must give equal bytes, for as long as the filter is kept. Give
// fields of varying length a length or a separator, or ("ab", "c") and
// ("a", "bc") become one item.
type Funnel[T any] func(dst []byte, value T) []byte

var funnelBuffers = sync.Pool{New: func() any { return new([]byte) }}

// Hash returns the Hash of the value's bytes, for any filter's methods by hash.
// It reuses its buffers, and is safe for concurrent use.
func (f Funnel[T]) Hash(value T) uint64 {
	buf := funnelBuffers.Get().(*[]byte)
	item := f((*buf)[:0], value)
	hash := Hash(item)
	// The funnel may have returned memory of its own, so item is never kept.
	if len(item) > cap(*buf) && len(item) <= chunkBytes {
		*buf = make([]byte, 2*len(item))
	}
	funnelBuffers.Put(buf)
	return hash
}

// Set is what Typed needs of a filter. Bloom, Scalable and Counting have it.
type Set interface {
	AddHash(hash uint64) bool
	MayContainHash(hash uint64) bool
}

// Typed adds values to a filter and tests them, through a Funnel. It is as safe
// for concurrent use as that filter. To delete values, or to put them in a
// Cuckoo, use Funnel.Hash.
//
// Marshaling a Typed saves its filter. A funnel is code and cannot be saved, so
// unmarshal into a Typed from NewTyped, whose filter may be a zero value.
//
// The zero value has no filter, so it answers "maybe" to everything.
type Typed[T any] struct {
	set    Set
	funnel Funnel[T]
}

// NewTyped returns a view of a filter. The caller may go on using the filter itself.
func NewTyped[T any](set Set, funnel Funnel[T]) *Typed[T] {
	return &Typed[T]{set: set, funnel: funnel}
}

// Add puts a value in the filter and reports whether it was certainly new.
func (t *Typed[T]) Add(value T) bool {
	return t.set != nil && t.set.AddHash(t.funnel.Hash(value))
}

// MayContain reports whether the value may have been added. False is certain.
func (t *Typed[T]) MayContain(value T) bool {
	return t.set == nil || t.set.MayContainHash(t.funnel.Hash(value))
}

// MarshalBinary calls the filter's MarshalBinary.
func (t Typed[T]) MarshalBinary() ([]byte, error) {
	if t.set == nil {
		return nil, errSaveZero
	}
	set, ok := t.set.(encoding.BinaryMarshaler)
	if !ok {
		return nil, fmt.Errorf("save filter: %T has no MarshalBinary method", t.set)
	}
	return set.MarshalBinary()
}

// UnmarshalBinary calls the filter's UnmarshalBinary.
func (t *Typed[T]) UnmarshalBinary(data []byte) error {
	if t.set == nil {
		return errors.New("load filter: a Typed needs its funnel, so make it with NewTyped before loading into it")
	}
	set, ok := t.set.(encoding.BinaryUnmarshaler)
	if !ok {
		return fmt.Errorf("load filter: %T has no UnmarshalBinary method", t.set)
	}
	return set.UnmarshalBinary(data)
}
