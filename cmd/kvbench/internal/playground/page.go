package playground

import (
	"slices"

	"github.com/siftkv/siftkv/kv"
)

// page is all that page.html draws.
type page struct {
	result
	settings
	BitsChoices       []int
	CompactionChoices []kv.Compaction
	MaxTextLength     int
	SamplesPerTable   int

	Lookup   *lookup // nil unless the latest action was one
	Memtable card
	Tables   []card
}

// lookup is the answer to a lookup, and what it cost.
type lookup struct {
	kv.Trace
	Value string
}

// card is a source, and what the lookup did there.
type card struct {
	source
	IsNew   bool // the latest action wrote this table
	Visit   visit
	Picture *picture // of its filter, if it has one
}

// Smallest returns the table's first key.
func (c card) Smallest() string { return c.Entries[0].Key }

// Largest returns the table's last key.
func (c card) Largest() string { return c.Entries[len(c.Entries)-1].Key }

// visit is how a lookup's visit to a source ended, in words.
type visit struct {
	Class   string // in style.css; empty if there was no lookup
	Outcome string
	Why     string
}

var (
	notReached      = visit{"unreached", "not reached", "The lookup did not need to come here."}
	notInMemtable   = visit{"passed", "not here", "The memtable is in memory, so asking it costs no read."}
	unnecessaryRead = visit{"wasted", "unnecessary read", "With no filter to ask, the lookup read a block. The key was not there."}

	memtableVisits = map[kv.Outcome]visit{
		kv.RuledOut:      notInMemtable,
		kv.FalsePositive: notInMemtable,
		kv.Found:         {"found", "found", "The newest value is in memory, so no table is needed."},
		kv.Deleted:       {"found", "tombstone", "The key has been deleted, so the lookup stops here."},
	}
	tableVisits = map[kv.Outcome]visit{
		kv.OutOfRange:    {"passed", "out of range", "The key is not between this table's first and last keys. The filter was not needed."},
		kv.RuledOut:      {"skipped", "ruled out", "One 0 proves that the key is not here, so the table is skipped."},
		kv.FalsePositive: {"wasted", "false positive", "Other keys set all of its bits, so the lookup read a block for nothing."},
		kv.Found:         {"found", "found", "The lookup read one block, which has the key's value."},
		kv.Deleted:       {"found", "tombstone", "The lookup read one block, which says that the key has been deleted."},
	}
)

// page reads the store as it is now.
func (s *session) page() (*page, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	t, err := readTree(s.fs)
	if err != nil {
		return nil, err
	}
	p := &page{
		result: s.latest, settings: s.settings,
		BitsChoices: bitsChoices, CompactionChoices: compactionChoices,
		MaxTextLength: maxTextLength, SamplesPerTable: samplesPerTable,
		Memtable: card{source: t.memtable()},
	}
	if s.latest.lookUp {
		p.Lookup, err = s.lookUp([]byte(s.latest.Key))
		if err != nil {
			return nil, err
		}
		p.Memtable.Visit = p.Lookup.memtableVisit()
	}
	for _, table := range t.tables() {
		p.Tables = append(p.Tables, s.tableCard(table, p.Lookup))
	}
	return p, nil
}

func (s *session) lookUp(key []byte) (*lookup, error) {
	trace, err := s.db.Explain(key)
	if err != nil || !trace.Found {
		return &lookup{Trace: trace}, err
	}
	value, err := s.db.Get(key)
	return &lookup{Trace: trace, Value: string(value)}, err
}

// memtableVisit goes by the last memtable visited, since the page shows them as one.
func (l *lookup) memtableVisit() (v visit) {
	for _, step := range l.Steps {
		if step.Memtable {
			v = memtableVisits[step.Outcome]
		}
	}
	return v
}

func (s *session) tableCard(table source, l *lookup) card {
	c := card{source: table, Picture: drawFilter(table)}
	existed := slices.ContainsFunc(s.latest.before, func(old source) bool { return old.Name == table.Name })
	c.IsNew = s.latest.before != nil && !existed
	if l == nil {
		return c
	}
	i := slices.IndexFunc(l.Steps, func(step kv.Step) bool { return step.File == table.Name })
	if i < 0 {
		c.Visit = notReached
		return c
	}
	outcome := l.Steps[i].Outcome
	c.Visit = tableVisits[outcome]
	if s.consults(table) && outcome != kv.OutOfRange {
		c.Picture.mark(table.filter.Probes(l.Hash))
	} else if outcome == kv.FalsePositive {
		c.Visit = unnecessaryRead
	}
	return c
}
