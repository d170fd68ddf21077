package sstable

import (
	"slices"
	"sort"

	"github.com/siftkv/siftkv/entry"
)

const expiryParts = 8

// expirySample holds the expiry of one byte in every so many, among the entries that have one.
type expirySample struct {
	times          []int64
	stride         int64 // the bytes between samples minus 1, so that the zero value works
	entries, bytes int64
	latest         int64
}

func (s *expirySample) add(e *entry.Entry) {
	const maxSamples = 1024
	s.entries++
	s.bytes += e.Size()
	s.latest = max(s.latest, e.Expires)
	for int64(len(s.times))*(s.stride+1) <= s.bytes {
		s.times = append(s.times, e.Expires)
		if len(s.times) == maxSamples {
			for i := range maxSamples / 2 {
				s.times[i] = s.times[2*i]
			}
			s.times, s.stride = s.times[:maxSamples/2], 2*s.stride+1
		}
	}
}

// eighths returns Properties.Expiries.
func (s *expirySample) eighths(p *Properties) (times []int64) {
	slices.Sort(s.times)
	allEnd := s.entries+p.Tombstones == p.Entries
	for part := int64(1); part < expiryParts; part++ {
		if i := p.RawBytes * part / expiryParts / (s.stride + 1); i < int64(len(s.times)) {
			times = append(times, s.times[i])
		} else if allEnd {
			times = append(times, s.latest)
		}
	}
	if allEnd {
		times = append(times, s.latest)
	}
	return times
}

// ExpiredShare returns about what share of the table has expired at a time in Unix
// milliseconds. It is 1 only if no entry has a value any more.
func (p *Properties) ExpiredShare(now int64) float64 {
	return float64(sort.Search(len(p.Expiries), func(i int) bool { return p.Expiries[i] > now })) / expiryParts
}
