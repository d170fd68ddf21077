package guava

import (
	"bytes"
	"encoding/base64"
	"fmt"
)

// MarshalBinary returns the bytes that WriteTo writes. It has a value receiver
// so that encoding/gob can call it on any struct field.
func (f Filter) MarshalBinary() ([]byte, error) {
	buf := bytes.NewBuffer(make([]byte, 0, headerBytes+f.Size()))
	if _, err := f.WriteTo(buf); err != nil {
		return nil, err
	}
	return buf.Bytes(), nil
}

// UnmarshalBinary replaces f with the filter in data, which must hold nothing
// else. After an error f is unchanged.
func (f *Filter) UnmarshalBinary(data []byte) error {
	r := bytes.NewReader(data)
	loaded, err := Read(r)
	if err != nil {
		return err
	}
	if r.Len() > 0 {
		return fmt.Errorf("guava: read filter: %d bytes follow it", r.Len())
	}
	*f = *loaded
	return nil
}

// MarshalText returns the base64 of MarshalBinary's bytes. encoding/json uses it.
func (f Filter) MarshalText() ([]byte, error) {
	data, err := f.MarshalBinary()
	if err != nil {
		return nil, err
	}
	return base64.StdEncoding.AppendEncode(nil, data), nil
}

// UnmarshalText loads the filter that MarshalText saved.
func (f *Filter) UnmarshalText(text []byte) error {
	data, err := base64.StdEncoding.AppendDecode(nil, text)
	if err != nil {
		return fmt.Errorf("guava: read filter: %w", err)
	}
	return f.UnmarshalBinary(data)
}
