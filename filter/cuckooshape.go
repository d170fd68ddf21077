package filter

import "math"

const (
	// Shorter fingerprints give a bucket too few alternate buckets for a large table to fill.
	minFingerprintBits = 8
	// A longer one, shifted by up to 7 bits, might not fit one load.
	maxFingerprintBits = 57
	// Spare bytes after the last slot, so that any slot can be read with one load.
	slotPadding = 7
)

// cuckooShape is the geometry of one layer. A later layer splits each bucket of
// an earlier one and lengthens its fingerprints, so it distinguishes all the
// items that the earlier one does. Deleting depends on that.
type cuckooShape struct {
	bucketSize   int
	firstBuckets int // in the first layer; even
	firstBits    int // of a fingerprint in the first layer

	doublings int // of firstBuckets
	bits      int // of a fingerprint
	capacity  int
}

// loadPercent returns a layer's maximum load factor. Small buckets fill up sooner,
// and at any size the last few percent would cause most of the evictions.
func loadPercent(bucketSize int) int64 {
	return [...]int64{1: 40, 2: 80, 3: 88, 4: 92}[min(bucketSize, 4)]
}

func (o CuckooOptions) firstLayer() (cuckooShape, error) {
	if err := o.check(); err != nil {
		return cuckooShape{}, err
	}
	perPair := 2 * int64(o.BucketSize) * loadPercent(o.BucketSize)
	pairs := (int64(o.Capacity)*100 + perPair - 1) / perPair
	if pairs > maxBytes/2 {
		return cuckooShape{}, ErrTooLarge
	}
	s := cuckooShape{bucketSize: o.BucketSize, firstBuckets: 2 * int(pairs), bits: minFingerprintBits}
	s, err := s.fitted(layerRate(o.Rate, o.Expansion, 0))
	s.firstBits = s.bits
	return s, err
}

// fitted gives s the capacity of its buckets, and fingerprints that keep the rate.
func (s cuckooShape) fitted(rate float64) (cuckooShape, error) {
	if !s.fitsMemory() {
		return s, ErrTooLarge
	}
	s.capacity = int((int64(s.slotCount())*loadPercent(s.bucketSize) + 99) / 100)
	rate, err := usableRate(s.capacity, rate)
	if err != nil {
		return s, err
	}
	// A lookup compares with the items of two buckets. Up to one fingerprint in 256 is
	// never used, so that zero can mark an empty slot.
	compared := 2 * float64(s.capacity) / float64(s.buckets())
	for compared > math.Ldexp(rate*255/256, s.bits) {
		s.bits++
	}
	if s.bits > maxFingerprintBits || !s.fitsMemory() {
		return s, ErrTooLarge
	}
	return s, nil
}

// fitsMemory uses floating point because the product may overflow.
func (s cuckooShape) fitsMemory() bool {
	return math.Ldexp(float64(s.firstBuckets)*float64(s.bucketSize*s.bits), s.doublings-3) < maxBytes-slotPadding
}

func (s cuckooShape) buckets() uint64   { return uint64(s.firstBuckets) << s.doublings }
func (s cuckooShape) slotCount() uint64 { return s.buckets() * uint64(s.bucketSize) }
func (s cuckooShape) bytes() int64      { return int64(s.slotCount()*uint64(s.bits)+7)/8 + slotPadding }
