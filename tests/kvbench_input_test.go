package tests

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/siftkv/siftkv/filterblock"
	"github.com/siftkv/siftkv/kv"
)

func (b kvbench) utf16LE(t *testing.T, text string) string {
	return b.encode(t, binary.LittleEndian, utf16.Encode([]rune(text)))
}

func (b kvbench) testJoinedKeyFiles(t *testing.T) {
	const joined = "\ufeffa\r\nb\r\n" + "\ufeff" + "\ufeffc\r\nd\r\n" // the second file is empty
	lookups := b.file(t, "a\nb\nc\nd\n")
	for _, text := range []string{joined, b.utf16LE(t, joined)} {
		r := b.report(t, "", "--keys", b.file(t, text), "--lookups", lookups)
		if r.Settings.Keys != 4 || r.Replayed.On.Found != 4 {
			t.Errorf("%q gave %d keys, of which %d were found; want 4", text, r.Settings.Keys, r.Replayed.On.Found)
		}
	}
	b.refuses(t, 1, "byte-order mark", "--ops=10", "--keys", b.file(t, "\ufeffa\nb"+"\ufeffc\n"))
}

func (b kvbench) testBadEncodings(t *testing.T) {
	const text = "\ufeffa\n鍵\n"
	little := b.utf16LE(t, text)
	for _, c := range []struct{ want, text string }{
		{"truncated", little[:len(little)-3]},
		{"lone surrogate", little + "\x00\xd8b\x00"},
		{"byte order", little + b.encode(t, binary.BigEndian, utf16.Encode([]rune(text)))},
		{"UTF-16 without a byte-order mark", little[2:]},
		{"the file is UTF-32", b.encode(t, binary.LittleEndian, []rune(text))},
		{"the file is UTF-32", b.encode(t, binary.BigEndian, []rune(text))},
		{"not UTF-8", "\ufeffa\ncaf\xe9\n"},
		{"longer than the limit of 64 KiB", strings.Repeat("k", 1<<20)},
	} {
		b.refuses(t, 1, c.want, "--ops=10", "--keys", b.file(t, c.text))
	}
}

func (b kvbench) testKeyBytes(t *testing.T) {
	keys := []string{`"open`, `size 12"`, `"a ""b"""`, "a,b\tc", `back\n`, "\ufffd", "a\u2028b", "\u3000", strings.Repeat("k", 64<<10)}
	dir := b.store(t, filterblock.Bloom(10), func(db *kv.DB) {
		for _, key := range keys {
			must(t, db.Put([]byte(key), nil))
		}
	})
	lookups := b.file(t, "\ufeff"+strings.Join(keys, "\r\n")+"\r\n")
	screen, _, code := b.run(t, "--db", dir, "--lookups", lookups)
	if code != 0 || !strings.Contains(screen, "9 replayed keys") || !strings.Contains(screen, " 0.0% absent") {
		t.Errorf("exit code %d; want all 9 keys to be found:\n%s", code, screen)
	}
}

func (b kvbench) testSkippedArguments(t *testing.T) {
	for _, command := range []string{"--count=100 --ops=10", "sweep --count=100 --ops=10 --bits=4", "filters --items=10 --lookups=10"} {
		b.refuses(t, 2, "-test.v", strings.Fields(command+" -test.v")...)
	}
}

func (b kvbench) testNewVolume(t *testing.T) {
	volume := t.TempDir()
	must(t, os.Mkdir(filepath.Join(volume, "lost+found"), 0o700))
	b.succeeds(t, "--count=100", "--ops=10", "--dir", volume)
	b.succeeds(t, "sweep", "--count=100", "--ops=10", "--bits=4", "--dir", volume)
	if left, err := os.ReadDir(volume); err != nil || len(left) != 1 || left[0].Name() != "lost+found" {
		t.Errorf("want only lost+found, have %v (%v)", left, err)
	}
}

// linkedDirs makes near/link, which points to far/work. The kernel takes
// near/link/.. to be far, but cleaning the path gives near.
func (kvbench) linkedDirs(t *testing.T) (link, near, far string) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows resolves .. before it follows links")
	}
	near = t.TempDir()
	far = t.TempDir()
	link = filepath.Join(near, "link")
	must(t, os.Mkdir(filepath.Join(far, "work"), 0o700))
	must(t, os.Symlink(filepath.Join(far, "work"), link))
	return link, near, far
}

// storeAt makes a store of the given keys at dir.
func (b kvbench) storeAt(t *testing.T, dir string, keys ...string) {
	must(t, os.Rename(b.store(t, filterblock.Bloom(10), func(db *kv.DB) {
		for _, key := range keys {
			must(t, db.Put([]byte(key), nil))
		}
		must(t, db.Flush())
	}), dir))
}

func (b kvbench) testPageThroughLink(t *testing.T) {
	link, _, far := b.linkedDirs(t)
	must(t, os.Mkdir(filepath.Join(far, "pages"), 0o700))
	b.succeeds(t, "--count=100", "--ops=10", "--html", link+"/../pages/page.html")
	if pages := b.contents(t, filepath.Join(far, "pages")); len(pages) != 1 || pages["page.html"] == "" {
		t.Errorf("want the page alone, have %d files", len(pages))
	}
	store := filepath.Join(far, "store")
	b.storeAt(t, store, "a")
	b.refuses(t, 2, "inside the store", "--ops=10", "--db", store, "--html", link+"/../store/page.html")
}

func (b kvbench) testStoresThroughLink(t *testing.T) {
	link, near, far := b.linkedDirs(t)
	b.storeAt(t, filepath.Join(near, "store"), "a")
	b.storeAt(t, filepath.Join(far, "store"), "a", "b", "c")
	for _, parent := range []string{"..", link + "/.."} {
		for args, want := range map[string]string{
			"--db store":                  `"keys": 3,`,
			"--count=100 --dir new":       `"keys": 100,`,
			"sweep --count=100 --dir new": `"keys": 100,`,
		} {
			// The last argument is the path.
			fields := strings.Fields(args)
			fields[len(fields)-1] = parent + "/" + fields[len(fields)-1]
			cmd, _ := b.command(t, append(fields, "--ops=10", "--json")...)
			cmd.Dir = link
			cmd.Env = append(cmd.Env, "PWD="+link) // as a shell sets it
			out, err := cmd.CombinedOutput()
			if err != nil || !strings.Contains(string(out), want) {
				t.Errorf("kvbench %q: %v; want %s in:\n%.400s", fields, err, want, out)
			}
		}
	}
	for _, dir := range []string{near, far} {
		if left, err := os.ReadDir(dir); err != nil || len(left) != 2 {
			t.Errorf("want %s as it was, have %v (%v)", dir, left, err)
		}
	}
}
