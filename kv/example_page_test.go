package kv_test

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

func TestRecipesPageShowsTheExamples(t *testing.T) {
	source, err := os.ReadFile("example_recipes_test.go")
	if err != nil {
		t.Fatal(err)
	}
	page, err := os.ReadFile("../docs/recipes.md")
	if err != nil {
		t.Fatal(err)
	}
	// The page's blocks of Go, in order, are all of the file after its imports.
	_, rest, _ := strings.Cut(string(source), "\n)\n")
	for _, block := range regexp.MustCompile("(?s)```go\n(.*?)```").FindAllStringSubmatch(string(page), -1) {
		var found bool
		if rest, found = strings.CutPrefix(rest, "\n"+block[1]); !found {
			t.Fatalf("the page has this, which is not what comes next in the examples:\n%s", block[1])
		}
	}
	if rest != "" {
		t.Errorf("the page lacks:\n%s", rest)
	}
}
