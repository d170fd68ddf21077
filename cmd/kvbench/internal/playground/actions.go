package playground

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/siftkv/siftkv/kv"
)

const (
	// maxEntries keeps the page small. Deletes may go as far again, so that a full
	// store can be emptied.
	maxEntries      = 2000
	maxTextLength   = 40 // of a key or a value, in characters
	samplesPerTable = 150
	maxGhosts       = 200_000 // tried in one search for a false positive
)

// Sample keys run from a to z, so that most keys a student types are within
// every table's range, and reach its filter.
var animals = strings.Fields(`aardvark bison crab dingo eel finch gecko heron ibis jackal koala lemur mole
	newt otter panda quail raven seal tapir urchin viper wolf xerus yak zebra`)

// action is what a button does to a store whose files now hold t. The session's
// lock is held, and an error is shown to the student.
type action func(s *session, t tree) error

var actions = map[string]action{
	"get":      (*session).get,
	"put":      (*session).put,
	"delete":   (*session).delete,
	"hunt":     (*session).findFalsePositive,
	"add":      (*session).addSamples,
	"flush":    (*session).flush,
	"compact":  (*session).compact,
	"settings": (*session).apply,
	"reset":    (*session).reset,
}

func (s *session) get(tree) error {
	err := checkKey(s.latest.Key)
	s.latest.lookUp = err == nil
	return err
}

func (s *session) put(t tree) error {
	key, value := s.latest.Key, s.latest.Value
	if err := errors.Join(checkKey(key), checkText("value", value), checkRoom(t, 1, maxEntries)); err != nil {
		return err
	}
	var batch kv.Batch
	batch.Put([]byte(key), []byte(value))
	return s.write(&batch, fmt.Sprintf("Put %q in the memtable. A write changes no table.", key))
}

func (s *session) delete(t tree) error {
	key := s.latest.Key
	if err := errors.Join(checkKey(key), checkRoom(t, 1, 2*maxEntries)); err != nil {
		return err
	}
	var batch kv.Batch
	batch.Delete([]byte(key))
	return s.write(&batch, fmt.Sprintf("Put a tombstone for %q in the memtable. It hides any older value.", key))
}

func (s *session) write(batch *kv.Batch, description string) error {
	before := s.db.Stats()
	if err := errors.Join(s.db.Write(batch), s.db.Settle()); err != nil {
		return err
	}
	s.note("%s", description)
	if s.db.Stats().Flushes > before.Flushes {
		s.note("The store then flushed the memtable by itself, to free space.")
	}
	s.noteCompactionsSince(before.Compactions)
	return nil
}

// findFalsePositive looks up absent keys until a table's filter lets one through.
// The next search goes on from there.
func (s *session) findFalsePositive(t tree) error {
	hasFilter := map[string]bool{}
	for _, table := range t.tables() {
		hasFilter[table.Name] = s.consults(table)
	}
	if !slices.ContainsFunc(t, s.consults) {
		return errors.New("no table is using a filter: choose some bits per key, and compact")
	}
	isFalsePositive := func(step kv.Step) bool { return step.Outcome == kv.FalsePositive && hasFilter[step.File] }
	for tries := 1; tries <= maxGhosts; tries++ {
		s.ghosts++
		key := fmt.Sprintf("ghost-%d", s.ghosts)
		trace, err := s.db.Explain([]byte(key))
		if err != nil {
			return err
		}
		if slices.ContainsFunc(trace.Steps, isFalsePositive) {
			s.latest.Key = key
			s.latest.lookUp = true
			s.note("It took %s to find this false positive.", english.Plural(tries, "lookup", ""))
			return nil
		}
	}
	s.note("No filter let through any of %s absent keys. Try more keys, or fewer bits per key.", humanize.Comma(maxGhosts))
	return nil
}

// consults reports whether lookups use a source's filter.
func (s *session) consults(table source) bool {
	return table.filter != nil && s.settings.BitsPerKey > 0
}

func (s *session) addSamples(t tree) error {
	if err := checkRoom(t, samplesPerTable, maxEntries); err != nil {
		return err
	}
	return s.write(s.nextSamples(samplesPerTable), fmt.Sprintf("Put %d new keys in the memtable.", samplesPerTable))
}

func (s *session) nextSamples(count int) *kv.Batch {
	var batch kv.Batch
	for range count {
		key := fmt.Sprintf("%s-%d", animals[s.samples%len(animals)], s.samples/len(animals)+1)
		batch.Put([]byte(key), fmt.Appendf(nil, "cage %d", s.samples+1))
		s.samples++
	}
	return &batch
}

func (s *session) flush(t tree) error {
	if len(t.memtable().Entries) == 0 {
		s.note("The memtable is empty, so there is nothing to flush.")
		return nil
	}
	compactions := s.db.Stats().Compactions
	if err := errors.Join(s.db.Flush(), s.db.Settle()); err != nil {
		return err
	}
	s.note("Wrote the memtable to a new table.")
	s.noteCompactionsSince(compactions)
	return nil
}

func (s *session) noteCompactionsSince(count int64) {
	switch {
	case s.db.Stats().Compactions == count:
	case s.settings.Compaction == kv.Tiered:
		s.note("The store then merged tables by itself. Tiered compaction does that when four are of similar size, or to bound the space used.")
	default:
		s.note("The store then compacted by itself, as leveled compaction empties level 0 whenever writes pause.")
	}
}

func (s *session) compact(t tree) error {
	if err := s.db.Compact(kv.Range{}); err != nil {
		return err
	}
	dropped := t.entries() - int(s.db.Stats().Entries)
	s.note("Merged the memtable and every table.")
	if dropped > 0 {
		s.note("That dropped %s.", english.Plural(dropped, "old value or tombstone", "old values and tombstones"))
	}
	return nil
}

// apply has nothing left to do, since every button applies the settings.
func (s *session) apply(tree) error {
	if s.latest.Notes == nil {
		s.note("The store already has these settings.")
	}
	return nil
}

func (s *session) reset(tree) error {
	s.latest = result{}
	return errors.Join(s.db.Close(), s.create())
}

func checkRoom(t tree, count, limit int) error {
	if t.entries()+count > limit {
		return fmt.Errorf("the playground holds about %s entries: delete some keys and compact, or start again", humanize.Comma(maxEntries))
	}
	return nil
}

func checkKey(key string) error {
	if key == "" {
		return errors.New("type a key first")
	}
	return checkText("key", key)
}

// checkText refuses what a form could not show and send back unchanged.
func checkText(what, text string) error {
	if utf8.RuneCountInString(text) > maxTextLength {
		return fmt.Errorf("a %s here has at most %d characters", what, maxTextLength)
	}
	if !utf8.ValidString(text) || strings.ContainsFunc(text, unicode.IsControl) {
		return fmt.Errorf("a %s here is UTF-8 text without control characters", what)
	}
	return nil
}
