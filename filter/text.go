package filter

import (
	"encoding"
	"encoding/base64"
	"fmt"
)

// A filter's text form is the base64 of its binary form. encoding/json and
// encoding/xml use the text form, and encoding/gob the binary one.
//
// MarshalText and MarshalBinary have value receivers, because those packages
// cannot call a pointer method on a field of a struct that is passed by value.

func marshalText(f encoding.BinaryMarshaler) ([]byte, error) {
	data, err := f.MarshalBinary()
	if err != nil {
		return nil, err
	}
	return base64.StdEncoding.AppendEncode(nil, data), nil
}

func unmarshalText(f encoding.BinaryUnmarshaler, text []byte) error {
	data, err := base64.StdEncoding.AppendDecode(nil, text)
	if err != nil {
		return fmt.Errorf("load filter: %w: %w", ErrCorrupt, err)
	}
	return f.UnmarshalBinary(data)
}

// MarshalText returns the base64 of MarshalBinary's bytes.
func (f Bloom) MarshalText() ([]byte, error) { return marshalText(f) }

// UnmarshalText loads the filter that MarshalText saved.
func (f *Bloom) UnmarshalText(text []byte) error { return unmarshalText(f, text) }

// MarshalText returns the base64 of MarshalBinary's bytes.
func (f Scalable) MarshalText() ([]byte, error) { return marshalText(f) }

// UnmarshalText loads the filter that MarshalText saved.
func (f *Scalable) UnmarshalText(text []byte) error { return unmarshalText(f, text) }

// MarshalText returns the base64 of MarshalBinary's bytes.
func (f Counting) MarshalText() ([]byte, error) { return marshalText(f) }

// UnmarshalText loads the filter that MarshalText saved.
func (f *Counting) UnmarshalText(text []byte) error { return unmarshalText(f, text) }

// MarshalText returns the base64 of MarshalBinary's bytes.
func (f Cuckoo) MarshalText() ([]byte, error) { return marshalText(f) }

// UnmarshalText loads the filter that MarshalText saved.
func (f *Cuckoo) UnmarshalText(text []byte) error { return unmarshalText(f, text) }

// MarshalText returns the base64 of MarshalBinary's bytes.
func (f LineBloom) MarshalText() ([]byte, error) { return marshalText(f) }

// UnmarshalText loads the filter that MarshalText saved.
func (f *LineBloom) UnmarshalText(text []byte) error { return unmarshalText(f, text) }

// MarshalText returns the base64 of MarshalBinary's bytes.
func (f Ribbon) MarshalText() ([]byte, error) { return marshalText(f) }

// UnmarshalText loads the filter that MarshalText saved.
func (f *Ribbon) UnmarshalText(text []byte) error { return unmarshalText(f, text) }

// MarshalText returns the base64 of MarshalBinary's bytes.
func (t Typed[T]) MarshalText() ([]byte, error) { return marshalText(t) }

// UnmarshalText loads the filter that MarshalText saved.
func (t *Typed[T]) UnmarshalText(text []byte) error { return unmarshalText(t, text) }
