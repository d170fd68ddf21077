package filterblock

import "github.com/siftkv/siftkv/filter"

// LineBits is the size of one line of a Bloom filter. All of a key's bits are in
// the same line.
const LineBits = 512

// Bits returns a Bloom filter's bits, line after line, for tools that draw it. A
// Ribbon filter has none to draw.
func (f *Filter) Bits() []bool {
	if f.ribbon != nil {
		return nil
	}
	return bitsOf(&f.bloom)
}

// Probes returns the places in Bits that MayContain tests for a hash, in ascending
// order. It takes time in proportion to the filter's size.
func (f *Filter) Probes(hash uint64) (places []int) {
	if f.ribbon != nil {
		return nil
	}
	// They are the bits that the hash sets in an empty filter of the same shape.
	encoded, _ := f.bloom.MarshalBinary() // a decoded filter encodes and decodes again
	clear(encoded[1:])
	var empty filter.LineBloom
	_ = empty.UnmarshalBinary(encoded)
	empty.Add(hash)
	for place, set := range bitsOf(&empty) {
		if set {
			places = append(places, place)
		}
	}
	return places
}

func bitsOf(bloom *filter.LineBloom) (bits []bool) {
	encoded, _ := bloom.MarshalBinary()
	for _, b := range encoded[1:] { // the first byte is the number of probes
		for i := range 8 {
			bits = append(bits, b>>i&1 == 1)
		}
	}
	return bits
}
