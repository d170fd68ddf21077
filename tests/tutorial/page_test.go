// Package tutorial_test checks docs/tutorial.md. It reads the page's
// fenced blocks by their language:
//
//	sh       commands, which all run in one shell, from the repository's root
//	text     all that the commands just above it print
//	go       lines of the file that the first line names; "// ..." skips some
//
// After a change to what a command prints, run the test with -update, and then
// read the page: its prose quotes some of the figures.
package tutorial_test

import (
	"os"
	"strings"
	"testing"
)

const (
	root     = "../../"
	pagePath = root + "docs/tutorial.md"
)

// block is a fenced block of the page.
type block struct {
	language, text string
	line           int // of the opening fence
	start, end     int // the text's offsets in the page
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(data), "\r\n", "\n")
}

func blocksOf(page string) (blocks []block) {
	var open *block
	offset, number := 0, 0
	for line := range strings.Lines(page) {
		number++
		language, isFence := strings.CutPrefix(strings.TrimSpace(line), "```")
		switch {
		case isFence && open == nil:
			open = &block{language: language, line: number, start: offset + len(line)}
		case isFence:
			open.end = offset
			open.text = page[open.start:offset]
			blocks = append(blocks, *open)
			open = nil
		}
		offset += len(line)
	}
	return blocks
}

func TestExcerptsAreInTheSource(t *testing.T) {
	excerpts := 0
	for _, b := range blocksOf(readFile(t, pagePath)) {
		if b.language != "go" {
			continue
		}
		excerpts++
		name, code, _ := strings.Cut(strings.TrimPrefix(b.text, "// "), "\n")
		source := unindent(readFile(t, root+name))
		for piece := range strings.SplitSeq(unindent(code), "// ...\n") {
			_, rest, found := strings.Cut("\n"+source, "\n"+piece)
			if !found {
				t.Errorf("tutorial.md:%d: %s does not continue with\n%s", b.line, name, piece)
				break
			}
			source = rest
		}
	}
	if excerpts == 0 {
		t.Error("the page has no excerpts")
	}
}

func unindent(code string) string {
	var b strings.Builder
	for line := range strings.Lines(code) {
		b.WriteString(strings.TrimLeft(line, "\t"))
	}
	return b.String()
}
