package playground

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"

	"github.com/siftkv/siftkv/kv"
)

// settings are the options that the student can change.
type settings struct {
	BitsPerKey int // 0 means no filters
	Compaction kv.Compaction
}

// The settings that the page offers.
var (
	bitsChoices       = []int{0, 2, 4, 6, 10, 15, 20}
	compactionChoices = []kv.Compaction{kv.Tiered, kv.Leveled}
)

// changeSettings opens the store again, since options are given to Open.
func (s *session) changeSettings(form url.Values) error {
	bits, err := strconv.Atoi(form.Get("bits"))
	if err != nil || !slices.Contains(bitsChoices, bits) {
		return fmt.Errorf("the bits per key must be one of %v", bitsChoices)
	}
	style := slices.IndexFunc(compactionChoices, func(c kv.Compaction) bool { return fmt.Sprint(c) == form.Get("compaction") })
	if style < 0 {
		return fmt.Errorf("the compaction style must be one of %v", compactionChoices)
	}
	from := s.settings
	to := settings{BitsPerKey: bits, Compaction: compactionChoices[style]}
	if to == from {
		return nil
	}
	if err := errors.Join(s.db.Close(), s.open(to), s.db.Settle()); err != nil {
		return err
	}
	s.note("Opened the store again with %v compaction.", to.Compaction)
	s.noteCompactionsSince(0)
	switch bits {
	case from.BitsPerKey:
	case 0:
		s.note("Lookups now ignore filters, and new tables get none.")
	default:
		s.note("New tables get about %d bits per key. A table keeps its filter until a compaction replaces it.", bits)
	}
	return nil
}
