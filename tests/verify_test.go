package tests

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/siftkv/siftkv/filterblock"
	"github.com/siftkv/siftkv/kv"
)

func wantText(t failer, err error, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if err == nil || !strings.Contains(err.Error(), text) {
			t.Fatalf("want an error that says %q, got %v", text, err)
		}
	}
}

func checkVerifySays(t *testing.T, files image, name, reason string) {
	t.Helper()
	err := open(t, storeDir, &kv.Options{FS: files.mount(t), ReadOnly: true}).Verify()
	isDamageIn(t, err, name)
	wantText(t, err, reason)
}

func TestVerifyFindsDamageDoneSinceOpen(t *testing.T) {
	s := newSpecimen(t, filterblock.Bloom(10), false)
	for name, data := range s.without("LOCK") {
		fsys := s.mount(t)
		db := open(t, storeDir, &kv.Options{FS: fsys, ReadOnly: true})
		checkContents(t, db, s.states[len(s.states)-1]) // so that all of it is cached
		must(t, db.Verify())
		wantFound := func(what string) {
			if !isDamageIn(t, db.Verify(), name) {
				t.Fatalf("Verify passed %s, %s", name, what)
			}
		}
		for at := 0; at < len(data); at += scaled(len(data)/50+1, 1) {
			rewrite(t, fsys, name, flipped(data, at, 4))
			wantFound(fmt.Sprint("flipped at ", at))
			rewrite(t, fsys, name, data[:at])
			wantFound(fmt.Sprint("cut at ", at))
		}
		must(t, fsys.Remove(filepath.Join(storeDir, name)))
		wantFound("removed")
	}
}

// oneTable returns a closed store with one table, whose data is not compressed.
func oneTable(t *testing.T, policy filterblock.Policy, seed int) (files image, table string) {
	opts := tiny()
	opts.Filter, opts.Prefix = policy, filterblock.FixedPrefix(10)
	m := openMirror(t, opts)
	m.fill(seeded(seed), 40, 200)
	must(t, m.Compact(kv.Range{}))
	must(t, m.Close())
	files = readImage(t, opts.FS, storeDir)
	return files, files.ending(".sst")[0]
}

func TestVerifyLooksPastGoodChecksums(t *testing.T) {
	for _, policy := range []filterblock.Policy{filterblock.Bloom(10), filterblock.Ribbon(10)} {
		files, table := oneTable(t, policy, 1)
		checkVerifySays(t, forgeText(files, table, numbered(5), numbered(3)), table, "out of order")
		checkVerifySays(t, forgeText(files, table, numbered(5), numbered(4)), table, "out of order")

		var offsets []int
		forgeBlocks(files, table, func(offset int, _ []byte) { offsets = append(offsets, offset) })
		// The filter and the prefix filter come before the index and the properties.
		for _, filterAt := range offsets[len(offsets)-4:][:2] {
			checkVerifySays(t, forgeBlocks(files, table, func(offset int, block []byte) {
				if offset == filterAt {
					for i := len(block) - 1; i >= 4; i-- {
						block[i] = ^block[i]
					}
				}
			}), table, "hidden by a filter")
		}

		checkVerifySays(t, forgeBlocks(files, table, func(offset int, block []byte) {
			if offset == 0 {
				block[len(block)-3]++
			}
		}), table, "wrong tag")
	}
}

func TestVerifyFindsBlocksOfAnotherTable(t *testing.T) {
	files, table := oneTable(t, filterblock.Bloom(10), 1)
	others, _ := oneTable(t, filterblock.Bloom(10), 2)
	var offsets []int
	forgeBlocks(files, table, func(offset int, _ []byte) { offsets = append(offsets, offset) })
	checkVerifySays(t, files.with(table, others[table][:offsets[1]]+files[table][offsets[1]:]), table, "fingerprint")
	isDamageIn(t, failToOpen(t, files.with(table, others[table])), table)
}

func TestVerifyChecksTheLevels(t *testing.T) {
	var files image
	eventually(t, "the store closes before it merges its two tables", func() bool {
		m := openMirror(t, tiny())
		m.fill(seeded(1), 50, 10)
		must(t, m.Compact(kv.Range{}))
		m.put(numbered(7), "new")
		must(t, errors.Join(m.Flush(), m.Close()))
		files = m.files()
		return len(files.ending(".sst")) == 2
	})
	edited := func(change func(string) string) image { return forgeRecords(t, files, "MANIFEST", change) }

	upsideDown := strings.NewReplacer(`"level":0`, `"level":6`, `"level":6`, `"level":0`)
	checkVerifySays(t, edited(upsideDown.Replace), "MANIFEST", "older")
	checkVerifySays(t, edited(func(record string) string {
		return regexp.MustCompile(`"flushed_seq":\d+`).ReplaceAllString(record, `"flushed_seq":1`)
	}), "MANIFEST", "sequence number")
	wantText(t, failToOpen(t, edited(strings.NewReplacer(`"level":0`, `"level":6`).Replace)), "MANIFEST", "overlap")
}

// A compaction that stops early leaves a key's newest version in two runs, with an older one
// between them. A range delete may then remove the upper copy first.
func TestVerifyAllowsAnyOrderUnderARangeTombstone(t *testing.T) {
	for steps := range 6 {
		opts := tiny()
		opts.Compaction = kv.Tiered
		m := openMirror(t, opts)
		m.fill(seeded(1), 1000, 50)
		must(t, m.Compact(kv.Range{}))
		snapshot := m.NewSnapshot() // so that the copy keeps its sequence number
		for i := 0; i < 1000; i += 20 {
			m.put(numbered(i), "older")
		}
		must(t, m.Flush())
		m.put(numbered(0), "newest")
		must(t, m.Flush())
		wantError(t, m.CompactContext(&doneAfter{t.Context(), 2 + steps}, kv.Range{}), context.Canceled)
		delete(m.want, numbered(0))
		must(t, errors.Join(snapshot.Close(), m.DeleteRange(kv.Range{End: []byte(numbered(1))}), m.Flush(), m.Settle()))
		m.check()
	}
}
