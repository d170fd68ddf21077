// Package tutorial_test checks docs/tutorial.md and the lessons that follow it. It
// reads their fenced blocks by language:
//
//	sh       commands, which all run in one shell, from the repository's root
//	text     all that the commands just above it print; a line of "..." skips some
//	go       lines of the file that the first line names; "// ..." skips some
//
// After a change to what a command prints, run the test with -update, and then
// read the lessons: their prose quotes some of the figures.
package tutorial_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

const root = "../../"

// block is a fenced block of a page.
type block struct {
	language, text string
	page           string // the page's path
	line           int    // of the opening fence
	start, end     int    // the text's offsets in the page
}

func (b block) String() string { return fmt.Sprintf("%s:%d", strings.TrimPrefix(b.page, root), b.line) }

// pages returns the lessons' paths, in the order in which they are read.
func pages(t *testing.T) []string {
	further, err := filepath.Glob(root + "docs/tutorial/*.md")
	if err != nil || len(further) == 0 {
		t.Fatalf("no further lessons: %v", err)
	}
	return append([]string{root + "docs/tutorial.md"}, further...)
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(data), "\r\n", "\n")
}

func allBlocks(t *testing.T) (blocks []block) {
	for _, path := range pages(t) {
		blocks = append(blocks, blocksOf(path, readFile(t, path))...)
	}
	return blocks
}

func blocksOf(path, page string) (blocks []block) {
	var open *block
	offset, number := 0, 0
	for line := range strings.Lines(page) {
		number++
		language, isFence := strings.CutPrefix(strings.TrimSpace(line), "```")
		switch {
		case isFence && open == nil:
			open = &block{language: language, page: path, line: number, start: offset + len(line)}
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
	for _, b := range allBlocks(t) {
		if b.language != "go" {
			continue
		}
		excerpts++
		name, code, _ := strings.Cut(strings.TrimPrefix(b.text, "// "), "\n")
		source := unindent(readFile(t, root+name))
		for piece := range strings.SplitSeq(unindent(code), "// ...\n") {
			_, rest, found := strings.Cut("\n"+source, "\n"+piece)
			if !found {
				t.Errorf("%v: %s does not continue with\n%s", b, name, piece)
				break
			}
			source = rest
		}
	}
	if excerpts == 0 {
		t.Error("the lessons have no excerpts")
	}
}

func unindent(code string) string {
	var b strings.Builder
	for line := range strings.Lines(code) {
		b.WriteString(strings.TrimLeft(line, "\t"))
	}
	return b.String()
}

var (
	localLink = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`)
	heading   = regexp.MustCompile(`(?m)^#+ (.*)`)
	notInSlug = regexp.MustCompile(`[^a-z0-9 -]`)
)

func TestLinksAndPicturesExist(t *testing.T) {
	for _, path := range append(pages(t), root+"docs/playground.md") {
		for _, link := range localLink.FindAllStringSubmatch(readFile(t, path), -1) {
			target := path
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(path), link[1])
			}
			anchors := map[string]bool{"": true}
			for _, h := range heading.FindAllStringSubmatch(readFile(t, target), -1) {
				words := notInSlug.ReplaceAllString(strings.ToLower(h[1]), "")
				anchors[strings.ReplaceAll(words, " ", "-")] = true
			}
			if !anchors[link[2]] {
				t.Errorf("%s: %s has no heading #%s", path, target, link[2])
			}
		}
	}
}

func TestAnswersAreHidden(t *testing.T) {
	for _, path := range pages(t) {
		for _, question := range strings.Split(readFile(t, path), "**Predict.**")[1:] {
			visible, _, hasAnswer := strings.Cut(question, "<details>")
			if !hasAnswer || strings.Contains(visible, "```text") {
				t.Errorf("%s: the answer is not hidden after%.60s", path, question)
			}
		}
	}
}
