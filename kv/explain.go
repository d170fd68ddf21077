package kv

import (
	"cmp"
	"time"

	"github.com/siftkv/siftkv/kv/internal/version"
	"github.com/siftkv/siftkv/sstable"
)

// Outcome is how a lookup's visit to one table or memtable ended.
type Outcome uint8

// The outcomes. Found and Deleted end the lookup.
const (
	OutOfRange    Outcome = iota // the key lies outside the table's key range
	RuledOut                     // the filter said "no", and no block was needed
	FalsePositive                // the filter said "maybe", or there is none, and the key was not there
	Found                        // the table has the key's value
	Deleted                      // the table has a tombstone for the key, or a value that has expired or is under a range tombstone
	TooNew                       // the table has the key, but only as written after the snapshot or lookup began
	outcomeCount
)

func (o Outcome) isAnswer() bool { return o == Found || o == Deleted }

func (o Outcome) String() string {
	names := [...]string{"out of range", "ruled out", "false positive", "found", "deleted", "too new", "unknown"}
	return names[min(o, outcomeCount)]
}

// MarshalText returns what String does.
func (o Outcome) MarshalText() ([]byte, error) { return []byte(o.String()), nil }

// Trace is the path that one lookup took.
type Trace struct {
	Hash  uint64 `json:"hash"`
	Found bool   `json:"found"`
	Steps []Step `json:"steps"`
	// BlockReads is the data blocks read from files, and ReadsSaved the tables
	// that would each have needed a block but for their filter.
	BlockReads int64 `json:"block_reads"`
	ReadsSaved int64 `json:"reads_saved"`
	// Expires is the expiry, if any, of the value that was found or that had expired.
	Expires time.Time `json:"expires,omitzero"`
	// DeletedRange is set if a range tombstone decided the answer. It is the part of that
	// tombstone's range which lies around the key.
	DeletedRange *Range `json:"deleted_range,omitempty"`
}

// Step is a visit to one memtable, or to the table of a run that is nearest the key.
type Step struct {
	Memtable bool    `json:"memtable"`
	Level    int     `json:"level"` // -1 for a memtable
	File     string  `json:"file"`  // the table, or the memtable's log
	Outcome  Outcome `json:"outcome"`
	// Why names the part of a table's filter that ruled the key out or, for Deleted, says
	// "expired" or "range tombstone".
	Why        string `json:"why,omitempty"`
	BlockReads int64  `json:"block_reads"`
	BytesRead  int64  `json:"bytes_read"`
	CacheHits  int64  `json:"cache_hits"`
}

// Explain looks a key up as Get does, and returns the path taken. An absent key
// is no error. The lookup counts in Stats like any other.
func (db *DB) Explain(key []byte) (Trace, error) {
	t := &tracer{}
	l := &lookup{trace: t, KeyOnly: true, Counters: &t.blocks}
	found, err := isFound(db.get(nil, key, l))
	if err != nil {
		return Trace{}, err
	}
	t.Hash, t.Found = l.Hash, found
	if last := &t.Steps[len(t.Steps)-1]; last.Outcome == Deleted && l.FoundSeq < l.Ranges.SeqOf(key) {
		last.Why, t.DeletedRange = "range tombstone", new(Range(l.Ranges.Find(key).Clone()))
	} else if last.Outcome == Deleted && l.Expires != 0 {
		last.Why, t.Expires = "expired", timeOf(l.Expires)
	} else if found {
		t.Expires = timeOf(l.Expires)
	}
	return t.Trace, nil
}

// tracer builds a Trace. It counts blocks apart, to tell which step used them.
type tracer struct {
	Trace
	blocks sstable.Counters
}

func (t *tracer) reset() {
	if t != nil {
		t.Trace = Trace{}
	}
}

// add records a visit, and passes its counts of blocks on to the store's.
func (t *tracer) add(source version.Source, outcome Outcome, l *lookup) {
	if m := source.Memtable; m != nil {
		t.Steps = append(t.Steps, Step{Memtable: true, Level: -1, File: m.LogName(), Outcome: outcome})
		return
	}
	step := Step{
		Level: source.Run.Level, File: source.Table.FileName(), Outcome: outcome,
		BlockReads: t.blocks.BlockReads.Load(), BytesRead: t.blocks.BytesRead.Load(), CacheHits: t.blocks.CacheHits.Load(),
	}
	t.blocks = sstable.Counters{}
	l.counters.blocks.BlockReads.Add(step.BlockReads)
	l.counters.blocks.BytesRead.Add(step.BytesRead)
	l.counters.blocks.CacheHits.Add(step.CacheHits)
	if outcome == RuledOut {
		step.Why = whyRuledOut(source.Table, l)
		t.ReadsSaved++
	}
	t.BlockReads += step.BlockReads
	t.Steps = append(t.Steps, step)
}

func whyRuledOut(t *version.Table, l *lookup) string {
	if l.use.keys {
		// It is loaded, since it has just been asked.
		if f, _ := t.KeyFilter(); f != nil && !f.MayContain(l.Hash) {
			return f.Why(l.Hash)
		}
	}
	return "its prefix filter says no"
}

// ExplainScan reads a range from each table that overlaps it, as an iterator does, and
// returns a step for each: RuledOut by its prefix filter, a FalsePositive that has no
// key in the range, or Found. Trace.Found says whether any table or memtable has an
// entry in the range. The blocks count in Stats like any others.
func (db *DB) ExplainScan(r Range) (Trace, error) {
	v, _, err := db.acquire(nil)
	if err != nil {
		return Trace{}, err
	}
	defer v.Release()
	t := &tracer{}
	l := &lookup{counters: db.counters.local()}
	var prefixes version.PrefixCounters
	scan := db.scanOf(r, &t.blocks, &prefixes)
	visit := func(source version.Source, memtables []*version.Memtable, runs []*version.Run) error {
		var it version.Iterator
		it.Reset(memtables, runs, scan)
		defer it.Close()
		outcome, ruledOut := FalsePositive, prefixes.RuledOut.Load()
		for e := it.SeekGE(r.Start); e != nil && r.keys().EndsAbove(e.Key); e = it.Next() {
			outcome, t.Found = Found, true
		}
		if prefixes.RuledOut.Load() > ruledOut {
			outcome = RuledOut
		}
		if outcome == Found || source.Table != nil {
			t.add(source, outcome, l)
		}
		return it.Err()
	}
	for i, m := range v.Memtables {
		err = cmp.Or(err, visit(version.Source{Memtable: m}, v.Memtables[i:i+1], nil))
	}
	for _, run := range v.Runs {
		for _, table := range run.Overlapping(scan.Span) {
			if r.keys().EndsAbove(table.Smallest) && !r.keys().IsEmpty() {
				alone := version.NewRun(run.RunID, []*version.Table{table})
				err = cmp.Or(err, visit(version.Source{Run: run, Table: table}, nil, []*version.Run{alone}))
			}
		}
	}
	if err != nil {
		return Trace{}, closedOr(err)
	}
	return t.Trace, nil
}
