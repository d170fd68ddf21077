package bench

import (
	"cmp"
	"math"

	"github.com/siftkv/siftkv/filterblock"
)

const (
	defaultOps = 2_000_000
	coldOps    = 40_000
	// With large entries, the default number of lookups is lowered to read about this many bytes.
	defaultOpsBytes = 4 << 30
	defaultCache    = 64 << 20
	unsetCache      = -1
)

// config holds the flags, and the key count and sizes once the data has been
// read. Its exported fields go into the JSON report.
type config struct {
	DB           string           `json:"db,omitzero"`
	KeyFile      string           `json:"key_file,omitzero"`
	LookupFile   string           `json:"lookup_file,omitzero"`
	Keys         int64            `json:"keys,omitzero"`
	KeySize      int64            `json:"key_size,omitzero"` // the average, if the data is the user's
	ValueSize    int64            `json:"value_size,omitzero"`
	Ops          int64            `json:"ops"`
	AbsentShare  float64          `json:"absent_share"`
	Distribution string           `json:"distribution,omitzero"`
	Filter       filterblock.Kind `json:"filter,omitzero"`
	BitsPerKey   float64          `json:"bits_per_key,omitzero"`
	CacheSize    int64            `json:"cache_size"`
	Threads      int64            `json:"threads"`
	Seed         int64            `json:"seed"`
	Cold         bool             `json:"cold"`

	dir string
	output
}

// fitDefaults sets the defaults that depend on the data.
func (c *config) fitDefaults(dataBytes int64) {
	ops := min(defaultOps, defaultOpsBytes/c.entryBytes())
	if c.Cold {
		ops = min(ops, coldOps)
	}
	c.Ops = cmp.Or(c.Ops, ops)
	if c.CacheSize == unsetCache {
		// A cache that held the whole store would leave no reads to avoid.
		c.CacheSize = min(defaultCache, dataBytes/3)
	}
}

func (c *config) entryBytes() int64 { return max(1, c.KeySize+c.ValueSize) }

func (c *config) dataBytes() int64 { return c.Keys * c.entryBytes() }

func (c *config) absentOps() int64 { return int64(math.Round(c.AbsentShare * float64(c.Ops))) }

func newPolicy(kind filterblock.Kind, bitsPerKey float64) filterblock.Policy {
	if kind == filterblock.KindRibbon {
		return filterblock.Ribbon(bitsPerKey)
	}
	return filterblock.Bloom(bitsPerKey)
}
