package main

import (
	"os"
	"strings"
	"testing"
)

func TestOutput(t *testing.T) {
	var out strings.Builder
	if err := run(t.TempDir(), &out); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{
		"absent row: read 0 of", "absent column: read 0 of", "present cell: read 1 of",
		"#contents: = <html>as of crawl 10</html>", "#anchor:blog0.example", "#anchor:blog5.example", "#anchor:blog10.example",
	} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("want %q in:\n%s", want, &out)
		}
	}
	manual, err := os.ReadFile("../../docs/bigtable.md")
	if err != nil {
		t.Fatal(err)
	}
	if !strings.Contains(string(manual), out.String()) {
		t.Errorf("docs/bigtable.md does not show the output:\n%s", &out)
	}
}

func TestRowPrefix(t *testing.T) {
	for url, want := range map[string]string{
		"www.a.example/x.y/z": "example.a.www/x.y/z#", "a.example": "example.a/#", "a.example/x#top": "example.a/x#",
	} {
		if got := rowPrefix(url); got != want {
			t.Errorf("rowPrefix(%q) = %q, want %q", url, got, want)
		}
	}
}
