package work

import (
	"os"
	"path/filepath"
	"runtime"
	"time"

	"github.com/siftkv/siftkv/benchmarks/internal/engine"
)

// state is the condition of the store that a work needs.
type state int

const (
	closed         state = iota // no store is open
	counting                    // almost no cache, counters on
	cold                        // indexes in memory; the files leave the page cache before each round
	smallCache                  // the files in the page cache
	cached                      // every block in the engine's cache
	unsynced                    // an empty store
	synced                      // a store whose logs have been through a few cycles
	ribbonCounting              // like counting, on a store with Ribbon filters
	ribbonCached                // like cached, on that store
	uncached                    // almost no cache; the files in the page cache
	copied                      // a new copy of the loaded store for each work, which may change it
	copiedSynced                // like copied, with synced writes
	ttlUnsynced                 // like unsynced, and every key gets a TTL
	ttlCached                   // like cached, on a store whose keys have a TTL
)

func (st state) isCopy() bool { return st == copied || st == copiedSynced }

const (
	tinyCacheSize  = 64 << 10
	smallCacheSize = 16 << 20
	mixedCacheSize = 128 << 20
	maxCacheSize   = 6 << 30        // Go's collector may double it
	longTTL        = 24 * time.Hour // outlasts any run
	spreadLookups  = 50_000         // enough to reach every table's index, and to map a mapped file
)

// configFor returns the settings for a state.
func (s *session) configFor(st state) engine.Config {
	size := s.Dataset.Bytes()
	c := engine.Config{
		Dir:          filepath.Join(s.Dir, "bloom"),
		CacheSize:    min(2*size+4*engine.MemtableSize, maxCacheSize),
		IndexSize:    2*int64(s.Dataset.Keys) + size/80, // a filter, and an index entry for every 4 KiB
		Sync:         st == synced || st == copiedSynced,
		Ribbon:       st == ribbonCounting || st == ribbonCached,
		Transactions: st.isCopy() && s.work.Group == transactions,
	}
	switch st {
	case counting, ribbonCounting:
		c.Count = true
		c.CacheSize = tinyCacheSize
	case uncached:
		c.CacheSize = tinyCacheSize
	case copied, copiedSynced:
		c.CacheSize = mixedCacheSize
	case cold:
		c.CacheSize = min(smallCacheSize, max(tinyCacheSize, size/16))
	case smallCache:
		c.CacheSize = smallCacheSize
	case unsynced:
		c.Dir = filepath.Join(s.Dir, "unsynced")
	case synced:
		c.Dir = filepath.Join(s.Dir, "synced")
	case ttlUnsynced:
		c.Dir = filepath.Join(s.Dir, "ttl-unsynced")
		c.TTL = longTTL
	case ttlCached:
		c.Dir = filepath.Join(s.Dir, "ttl")
		c.TTL = longTTL
	}
	if st.isCopy() {
		c.Dir = filepath.Join(s.Dir, "copy")
	}
	if c.Ribbon {
		c.Dir = filepath.Join(s.Dir, "ribbon")
	}
	return c
}

// enter brings the store into a state, loading it first if need be.
func (s *session) enter(st state) (err error) {
	if st == s.state && !st.isCopy() {
		return nil
	}
	if store := s.store; store != nil {
		s.store = nil
		s.state = closed
		if err := store.Close(); err != nil {
			return err
		}
	}
	if st == closed {
		return nil
	}
	s.config = s.configFor(st)
	switch st {
	case unsynced, synced, ttlUnsynced: // these start empty
	case copied, copiedSynced:
		err = s.copyLoaded(s.config.Dir)
	default:
		err = s.ensureLoaded(s.config)
	}
	if err != nil {
		return err
	}
	s.store, err = s.open(s.config)
	if err != nil {
		return err
	}
	s.state = st
	return s.warm()
}

func (s *session) open(c engine.Config) (engine.Store, error) {
	if err := os.MkdirAll(c.Dir, 0o755); err != nil {
		return nil, err
	}
	runtime.GC() // collect the previous store's cache now, not during a measurement
	store, err := s.engine.Open(c)
	if err != nil || c.TTL == 0 {
		return store, err
	}
	return store.(engine.Expirer).WithTTL(c.TTL), nil
}

func (s *session) warm() error {
	switch s.state {
	case cold, smallCache, uncached:
		if err := fillPageCache(s.config.Dir); err != nil {
			return err
		}
		return s.touch(spreadLookups)
	case cached, ribbonCached, ttlCached, copied, copiedSynced:
		if err := s.checkAll(); err != nil {
			return err
		}
		// Some caches do not admit all of what a scan reads.
		defer growHeap()
		return s.touch(max(spreadLookups, s.Dataset.Keys/16))
	case synced:
		return s.cycleLogs()
	default:
		return nil
	}
}

// growHeap takes the heap to the size that garbage would bring it to. Otherwise
// an engine that allocates would pay for fresh pages throughout its first works.
func growHeap() {
	garbage := make([]byte, liveHeap())
	for i := 0; i < len(garbage); i += 4096 {
		garbage[i] = 1
	}
	runtime.GC()
}

// touch looks up n keys spread over the store, in each way that the engine has.
func (s *session) touch(n int) error {
	n = min(n, s.Dataset.Keys)
	keys := s.Dataset.Spread(n)
	for _, o := range s.ways() {
		if err := s.findAll(s.store, o, keys.Cursor(0), n); err != nil {
			return err
		}
	}
	return nil
}
