package tests

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/siftkv/siftkv/filterblock"
	"github.com/siftkv/siftkv/kv"
)

func (kvbench) file(t *testing.T, text string) string {
	name := filepath.Join(t.TempDir(), "keys.txt")
	must(t, os.WriteFile(name, []byte(text), 0o600))
	return name
}

// encode returns UTF-16 or UTF-32 code units as bytes.
func (kvbench) encode(t *testing.T, order binary.ByteOrder, units any) string {
	data, err := binary.Append(nil, order, units)
	must(t, err)
	return string(data)
}

// contents returns the bytes and time of each file in dir.
func (kvbench) contents(t *testing.T, dir string) map[string]string {
	entries, err := os.ReadDir(dir)
	must(t, err)
	files := map[string]string{}
	for _, e := range entries {
		data, err := os.ReadFile(filepath.Join(dir, e.Name()))
		must(t, err)
		info, err := e.Info()
		must(t, err)
		files[e.Name()] = fmt.Sprint(info.ModTime(), string(data))
	}
	return files
}

// store makes a closed store from what fill writes.
func (kvbench) store(t *testing.T, policy filterblock.Policy, fill func(*kv.DB)) string {
	dir := t.TempDir()
	db, err := kv.Open(dir, &kv.Options{Filter: policy, NoSync: true})
	must(t, err)
	fill(db)
	must(t, db.Close())
	return dir
}

func (b kvbench) testKeyFiles(t *testing.T) {
	var clean string
	for i := range 30 {
		clean += fmt.Sprintf("clé %d 😀\n", i*7919%1000)
	}
	crlf := "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n")
	lookups := b.file(t, clean+"clé 0 😀\nclé 0\nclé 5\n")
	want := b.report(t, "--cache 0", "--keys", b.file(t, clean), "--lookups", lookups)
	if on := want.Replayed.On; want.Settings.Keys != 30 || on.Lookups != 33 || on.Found != 31 {
		t.Fatalf("want 30 keys, and 31 of 33 lookups found: %+v", want)
	}
	for name, text := range map[string]string{
		"mark and CRLF": crlf, "UTF-16LE": b.encode(t, binary.LittleEndian, utf16.Encode([]rune(crlf))),
		"UTF-16BE": b.encode(t, binary.BigEndian, utf16.Encode([]rune(crlf))),
		"CR":       strings.ReplaceAll(clean, "\n", "\r"), "blank lines": "\n" + strings.ReplaceAll(clean, "\n", "\n \t\n\n"),
		"no final newline": strings.TrimSpace(clean), "duplicates": clean + clean,
	} {
		got := b.report(t, "--cache 0", "--keys", b.file(t, text), "--lookups", lookups)
		if got.Replayed.On.Outcomes != want.Replayed.On.Outcomes || !slices.Equal(got.Levels, want.Levels) {
			t.Errorf("%s: got %+v, want %+v", name, got, want)
		}
	}
	_, warning, code := b.run(t, "--ops=10", "--keys", b.file(t, "a\na \nb\t\n"))
	if code != 0 || strings.Count(warning, "\n") != 1 || !strings.Contains(warning, "line 2: spaces") {
		t.Errorf("exit code %d and %q; want one warning of the spaces", code, warning)
	}
	b.report(t, "--ops 100 --distribution zipf", "--keys", b.file(t, "one"))
	for message, text := range map[string]string{
		"line 3: the text is not UTF-8": "a\r\n\r\ncaf\xe9\r\n", "line 1: the text has a zero byte": "a\x00\n\x00",
		"line 2: 65537 bytes": "a\n" + strings.Repeat("k", 64<<10+1), "has no keys": "\ufeff\n \n",
	} {
		b.refuses(t, 1, message, "--keys", b.file(t, text))
	}
}

func (b kvbench) testExistingStore(t *testing.T) {
	key := func(i int) []byte { return fmt.Appendf(nil, "key%04d", i) }
	dir := b.store(t, filterblock.Ribbon(10), func(db *kv.DB) {
		for i := range 2000 {
			must(t, db.Put(key(i), []byte("old")))
		}
		must(t, db.Compact(kv.Range{}))
		for i := 0; i < 2000; i += 10 {
			must(t, db.Put(key(i), []byte("new")))
			must(t, db.Delete(key(i+1)))
		}
		must(t, db.Flush())
		must(t, db.Put(key(2), []byte("in the log")))
		must(t, db.Delete(key(3)))
	})
	// As a crash in mid-flush leaves one.
	must(t, os.WriteFile(filepath.Join(dir, "999999.sst"), []byte("half a table"), 0o600))
	before := b.contents(t, dir)

	r := b.report(t, "--ops 40k --cache 0", "--db", dir)
	if r.Settings.Keys != 1799 || r.Present.On.MemtableHits == 0 || r.Absent.On.BlockReads > r.Absent.Off.BlockReads/50 {
		t.Errorf("want 1,799 keys, some in the log, and filters at work: %+v", r)
	}
	lookups := b.file(t, "key0000\nkey0001\nkey0002\nkey0003\nkey0004\nkey0004\nnone\n")
	if on := b.report(t, "", "--db", dir, "--lookups", lookups).Replayed.On; on.Lookups != 7 || on.Found != 3 || on.Deleted != 1 || on.MemtableHits != 2 {
		t.Errorf("the replay gave %+v", on)
	}
	screen, warning, _ := b.run(t, "--db", dir, "--lookups", b.file(t, `"key0000"`))
	if !strings.Contains(screen, "no block was needed") || !strings.Contains(warning, `the first is "\"key0000\""`) {
		t.Errorf("want to be told that no lookup was near the store: %s%s", warning, screen)
	}
	if screen := b.succeeds(t, "--db", dir, "--ops=100"); !strings.Contains(screen, "without Ribbon filters") {
		t.Errorf("want the store's own kind of filter:\n%s", screen)
	}
	b.refuses(t, 2, "inside the store", "--db", dir, "--html", filepath.Join(dir, "page.html"))
	if !maps.Equal(before, b.contents(t, dir)) {
		t.Error("the store changed")
	}
}

func (b kvbench) testOddStores(t *testing.T) {
	oneTable := func(db *kv.DB) {
		for _, key := range []string{"", "\x00", "\x00\x00\x00", "a", strings.Repeat("z", 64<<10)} {
			must(t, db.Put([]byte(key), nil))
		}
		must(t, db.Flush())
	}
	for want, dir := range map[string]string{
		"no tables":       b.store(t, filterblock.Bloom(10), func(*kv.DB) {}),
		"uses no filters": b.store(t, filterblock.None(), oneTable),
		"Bloom filters":   b.store(t, filterblock.Bloom(10), oneTable),
	} {
		screen := b.succeeds(t, "--ops=100", "--db", dir, "--html", filepath.Join(t.TempDir(), "page.html"))
		if headline, _, _ := strings.Cut(screen, "\n"); !strings.Contains(headline, want) {
			t.Errorf("want a headline with %q:\n%s", want, screen)
		}
	}

	dir := t.TempDir()
	b.refuses(t, 1, "no store", "--db", dir)
	b.refuses(t, 1, "no store", "--db", filepath.Join(dir, "typo"))
	if left := b.contents(t, dir); len(left) > 0 {
		t.Errorf("kvbench made %v", left)
	}
}

type kvbenchSweep struct {
	Settings     struct{ Keys, Ops int64 }
	AbsentShares []float64 `json:"absent_shares"`
	Cheapest     string
	Trials       []struct {
		Filter   string
		Expected float64   `json:"expected_false_positives"`
		Measured float64   `json:"measured_false_positives"`
		Avoided  []float64 `json:"reads_avoided_shares"`
	}
	NoHelp []struct {
		Off float64 `json:"reads_per_op_filters_off"`
		On  float64 `json:"reads_per_op_filters_on"`
	} `json:"no_help"`
}

func (b kvbench) testSweep(t *testing.T) {
	var s kvbenchSweep
	const data = "--count 10k --ops 20k "
	must(t, json.Unmarshal([]byte(b.succeeds(t, strings.Fields("sweep --json --bits 12,8,4 --absent 0,1 --target 10% "+data)...)), &s))
	if !strings.HasSuffix(s.Cheapest, ":8") || len(s.Trials) != 6 || s.Trials[0].Filter != "bloom:4" || len(s.NoHelp) != 3 {
		t.Fatalf("want 8 bits as the cheapest of six settings: %+v", s)
	}
	for _, trial := range s.Trials {
		if math.Abs(trial.Measured/trial.Expected-1) > 0.3 || trial.Avoided[0] >= trial.Avoided[1] {
			t.Errorf("want the expected rate, and most gain for absent keys: %+v", trial)
		}
	}
	for _, l := range s.NoHelp {
		if l.Off != l.On {
			t.Errorf("filters made a difference: %+v", s.NoHelp)
		}
	}
	// The sweep never turns filters off, so hold it to a run that does.
	absent := b.report(t, data+"--bits 4 --absent 1 --cache 0").Absent
	if want := 1 - float64(absent.On.BlockReads)/float64(absent.Off.BlockReads); math.Abs(s.Trials[0].Avoided[1]-want) > 1e-9 {
		t.Errorf("the sweep says %v of reads were avoided, and a plain run %v", s.Trials[0].Avoided[1], want)
	}

	// Filters are rounded up, which must not make a setting look good on few keys.
	must(t, json.Unmarshal([]byte(b.succeeds(t, strings.Fields("sweep --json --count 2k --ops 20k --filter bloom --bits 4,12")...)), &s))
	if s.Cheapest != "bloom:12" || s.Trials[0].Expected < 0.1 {
		t.Errorf("want 4 bits per key to let a tenth of absent keys through: %+v", s)
	}

	// Among large values the index answers for absent keys, so filters avoid no read.
	must(t, json.Unmarshal([]byte(b.succeeds(t, strings.Fields("sweep --json --count 300 --value-size 8KiB --ops 500 --filter bloom --bits 8")...)), &s))
	if slices.Max(s.Trials[0].Avoided) != 0 {
		t.Errorf("want no reads avoided: %+v", s)
	}

	// One lookup sees no false positive, which proves nothing.
	screen := b.succeeds(t, "sweep", "--keys", b.file(t, "a\nb\nc"), "--ops=1", "--bits=10", "--target=0",
		"--html", filepath.Join(t.TempDir(), "page.html"))
	if !strings.HasPrefix(screen, "No setting") {
		t.Errorf("want no setting to meet a target of 0:\n%s", screen)
	}
}

func (b kvbench) testSweepOfStore(t *testing.T) {
	dir := b.store(t, filterblock.None(), func(db *kv.DB) {
		for i := range 5000 {
			must(t, db.Put(fmt.Appendf(nil, "key%04d", 2*i), fmt.Append(nil, "value ", i)))
		}
		// The second of these would be taken for a key beyond the last, if keys had to be text.
		must(t, db.Put([]byte("\xff"), nil))
		must(t, db.Put([]byte("\xff\xff"), nil))
		must(t, db.Flush())
		must(t, db.Delete([]byte("key0000")))
	})
	before := b.contents(t, dir)
	sweep := func(args ...string) (s kvbenchSweep) {
		args = append(strings.Fields("sweep --json --filter bloom --bits 4,12"), args...)
		must(t, json.Unmarshal([]byte(b.succeeds(t, args...)), &s))
		return s
	}
	s := sweep("--db", dir, "--ops=10k", "--dir", t.TempDir())
	if s.Settings.Keys != 5001 || s.Cheapest != "bloom:12" || math.Abs(s.Trials[0].Measured/s.Trials[0].Expected-1) > 0.3 {
		t.Errorf("want 12 bits for 5,001 keys, and the expected rate: %+v", s)
	}

	var stored, lookups strings.Builder
	for i := range 4000 {
		fmt.Fprintf(&stored, "key%04d\n", 2*i+2)
		fmt.Fprintf(&lookups, "key%04d\n", 2*i+2-min(1, i%4))
	}
	replay := b.file(t, lookups.String())
	keys := b.file(t, stored.String())
	for _, data := range [][]string{{"--db", dir}, {"--keys", keys}} {
		s = sweep(append(data, "--lookups", replay)...)
		if s.Settings.Ops != 4000 || !slices.Equal(s.AbsentShares, []float64{0.75}) || s.Cheapest != "bloom:12" {
			t.Errorf("%s: want 4,000 lookups, three in four of them absent: %+v", data[0], s)
		}
	}
	r := b.report(t, "--bits 4 --cache 0", "--keys", keys, "--lookups", replay).Replayed
	if want := 1 - float64(r.On.BlockReads)/float64(r.Off.BlockReads); math.Abs(s.Trials[0].Avoided[0]-want) > 1e-9 {
		t.Errorf("the sweep says %v of reads were avoided, and a plain run %v", s.Trials[0].Avoided[0], want)
	}

	_, warning, code := b.run(t, "sweep", "--bits=8", "--db", dir, "--lookups", keys)
	if code != 0 || !strings.Contains(warning, "expected rates") {
		t.Errorf("exit code %d and %q; want to be told that no false positive was measured", code, warning)
	}
	b.refuses(t, 1, "has no keys", "sweep", "--db", b.store(t, filterblock.None(), func(*kv.DB) {}))
	if !maps.Equal(before, b.contents(t, dir)) {
		t.Error("the store changed")
	}
}

func (b kvbench) testPage(t *testing.T) {
	dir := t.TempDir()
	name := filepath.Join(dir, "page.html")
	keys := b.file(t, "\"><script>alert(1)</script>\nplain\n")
	b.succeeds(t, "--count=100", "--ops=10", "--html", name)
	b.succeeds(t, "--keys", keys, "--ops=10", "--html", name) // replaces its own page
	data, err := os.ReadFile(name)
	must(t, err)
	page := string(data)
	if strings.Contains(page, "<script") || !strings.Contains(page, "&lt;script&gt;alert(1)") {
		t.Error("the key is not in the page as text")
	}
	if charts := strings.Count(page, "<svg"); charts != 4 || strings.Contains(page, "src=") || strings.Contains(page, "NaN") ||
		strings.Contains(page, "href=") || strings.Contains(page, "ZgotmplZ") {
		t.Errorf("want four charts and nothing from outside:\n%s", page)
	}
	if bars := strings.Count(page, "<rect"); bars < 8 || strings.Count(page, `class="value"`) != bars {
		t.Errorf("want a label on each of %d bars:\n%s", bars, page)
	}

	mine := filepath.Join(dir, "mine.html")
	must(t, os.WriteFile(mine, []byte("<!DOCTYPE html>\nmine"), 0o600))
	before := b.contents(t, dir)
	b.refuses(t, 1, "did not write it", "--html", mine)
	b.refuses(t, 1, "not an ordinary file", "sweep", "--html", dir)
	b.refuses(t, 1, "cannot write", "--html", filepath.Join(dir, "missing", "page.html"))
	if after := b.contents(t, dir); len(after) != 2 || !maps.Equal(before, after) {
		t.Errorf("the directory now holds %v", slices.Collect(maps.Keys(after)))
	}
}
