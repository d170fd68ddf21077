package tutorial_test

import (
	"flag"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	// The page builds commands on the store. Importing it makes go test notice when it changes.
	_ "github.com/siftkv/siftkv/kv"
)

var update = flag.Bool("update", false, "rewrite the page's output blocks")

func TestCommandsPrintWhatThePageShows(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the page is written for a POSIX shell")
	}
	dependOnCommands(t)
	page := readFile(t, pagePath)
	blocks := blocksOf(page)
	printed := run(t, blocks)
	// Backwards, so that a rewrite leaves the offsets still to come as they were.
	for i, b := range slices.Backward(blocks) {
		isOutput := b.language == "text"
		switch {
		case isOutput && (i == 0 || blocks[i-1].language != "sh"):
			t.Errorf("tutorial.md:%d: output without commands", b.line)
		case isOutput && *update:
			page = page[:b.start] + printed[i-1] + page[b.end:]
		case isOutput && b.text != printed[i-1]:
			t.Errorf("tutorial.md:%d: the page shows\n%s\nbut the commands print\n%s", b.line, b.text, printed[i-1])
		case printed[i] != "" && (i+1 == len(blocks) || blocks[i+1].language != "text"):
			t.Errorf("tutorial.md:%d: the page shows no output, but the commands print\n%s", b.line, printed[i])
		}
	}
	if *update && !t.Failed() {
		if err := os.WriteFile(pagePath, []byte(page), 0o600); err != nil {
			t.Fatal(err)
		}
	}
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
		t.Fatalf("tutorial.md:%d: the shell stopped: %v\n%s", blocks[min(last, len(blocks)-1)].line, err, printed[last])
	}
	return printed
}

// dependOnCommands lists the commands' sources. go test remembers the directories
// that a test reads, and so runs this one again when a file in them changes.
func dependOnCommands(t *testing.T) {
	err := filepath.WalkDir(filepath.Join(root, "cmd"), func(_ string, _ fs.DirEntry, err error) error { return err })
	if err != nil {
		t.Fatal(err)
	}
}
