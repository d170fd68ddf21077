package tutorial_test

import (
	"flag"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	// The page builds commands on the store. Importing it makes go test notice when it changes.
	_ "github.com/siftkv/siftkv/kv"
)

var update = flag.Bool("update", false, "rewrite the lessons' output blocks")

func TestCommandsPrintWhatThePageShows(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the page is written for a POSIX shell")
	}
	dependOnCommands(t)
	blocks := allBlocks(t)
	printed := run(t, blocks)
	// Backwards, so that a rewrite leaves the offsets still to come as they were.
	for i, b := range slices.Backward(blocks) {
		isOutput := b.language == "text"
		switch {
		case isOutput && (i == 0 || blocks[i-1].language != "sh"):
			t.Errorf("%v: output without commands", b)
		case isOutput:
			checkOutput(t, b, printed[i-1])
		case printed[i] != "" && (i+1 == len(blocks) || blocks[i+1].language != "text"):
			t.Errorf("%v: the page shows no output, but the commands print\n%s", b, printed[i])
		}
	}
}

func checkOutput(t *testing.T, b block, printed string) {
	want, ok := abridge(printed, b.text)
	switch {
	case !ok:
		t.Errorf("%v: choose the lines to show again. The page shows\n%s\nbut the commands print\n%s", b, b.text, printed)
	case want == b.text:
	case *update:
		page := readFile(t, b.page)
		if err := os.WriteFile(b.page, []byte(page[:b.start]+want+page[b.end:]), 0o600); err != nil {
			t.Fatal(err)
		}
	default:
		t.Errorf("%v: the page shows\n%s\nbut the commands print\n%s", b, b.text, want)
	}
}

const ellipsis = "...\n"

var figures = regexp.MustCompile(`[ 0-9.,]+`)

// abridge leaves out of printed the lines that shown leaves out. It knows the lines
// to keep by their words, so that it finds them even after their figures change.
func abridge(printed, shown string) (abridged string, ok bool) {
	if !slices.Contains(slices.Collect(strings.Lines(shown)), ellipsis) {
		return printed, true
	}
	var pattern strings.Builder
	for line := range strings.Lines(shown) {
		if line == ellipsis {
			pattern.WriteString(`(?:.*\n)+?`)
			continue
		}
		words := figures.Split(line, -1)
		for i := range words {
			words[i] = regexp.QuoteMeta(words[i])
		}
		pattern.WriteString("(" + strings.Join(words, figures.String()) + ")")
	}
	kept := regexp.MustCompile("^" + pattern.String() + "$").FindStringSubmatch(printed)
	if kept == nil {
		return "", false
	}
	for line := range strings.Lines(shown) {
		if line != ellipsis {
			kept = kept[1:]
			line = kept[0]
		}
		abridged += line
	}
	return abridged, true
}

// run returns what each block prints on either stream, as a terminal would show
// it. A command that fails ends the test.
func run(t *testing.T, blocks []block) []string {
	const separator = "-- end of block --"
	var script strings.Builder
	for _, b := range blocks {
		if b.language == "sh" {
			script.WriteString(b.text)
		}
		script.WriteString("echo '" + separator + "'\n")
	}
	sh := exec.CommandContext(t.Context(), "sh", "-euc", script.String())
	sh.Dir = root
	sh.Env = append(sh.Environ(), "TMPDIR="+t.TempDir())
	output, err := sh.CombinedOutput()
	printed := strings.Split(string(output), separator+"\n")
	if last := len(printed) - 1; err != nil || last != len(blocks) {
		t.Fatalf("%v: the shell stopped: %v\n%s", blocks[min(last, len(blocks)-1)], err, printed[last])
	}
	return printed
}

// dependOnCommands lists the commands' sources. go test remembers the directories
// that a test reads, and so runs this one again when a file in them changes.
func dependOnCommands(t *testing.T) {
	for _, dir := range []string{"cmd", "examples", "tests/tutorial/solutions"} {
		err := filepath.WalkDir(filepath.Join(root, dir), func(_ string, _ fs.DirEntry, err error) error { return err })
		if err != nil {
			t.Fatal(err)
		}
	}
}

func TestAbridgeKeepsLinesByTheirWords(t *testing.T) {
	const printed = "title\nread 12 blocks\ntook 3 ms\nread 1,500 blocks\n"
	for shown, want := range map[string]string{
		"anything\n": printed,
		"...\nread 9 blocks\n...\nread 9 blocks\n": "...\nread 12 blocks\n...\nread 1,500 blocks\n",
		"...\nwrote 12 blocks\n...\n":              "",
		"read 12 blocks\n...\n":                    "",
	} {
		if got, ok := abridge(printed, shown); got != want || ok != (want != "") {
			t.Errorf("with %q shown: got %q, %v, want %q", shown, got, ok, want)
		}
	}
}
