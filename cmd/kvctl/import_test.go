package main_test

import (
	"io"
	"strings"
	"testing"

	"github.com/siftkv/siftkv/cmd/kvctl/internal/ctl"
)

// An import stores the file's own bytes, or refuses the file and says why.
func TestImportChangesNoBytes(t *testing.T) {
	const (
		csv       = "--format csv --key id --value v"
		tsv       = "--format tsv --key id --value v"
		lines     = "--format lines"
		strayRows = "id\tv\nb\t\"open\nc\tplain\nd\tsize 12\"\n"
		hidesRows = "line 2: a quoted cell runs over lines that look like rows"
	)
	for name, c := range map[string]struct{ flags, file, stored, refusal string }{
		"TSV stray quotes":        {tsv, strayRows, "", hidesRows},
		"tabs found in a CSV":     {csv, strayRows, "", hidesRows},
		"TSV of one column":       {"--format tsv --key id", "id\n\"open\nplain\n12\"\n", "", hidesRows},
		"TSV with --no-quotes":    {tsv + " --no-quotes", strayRows, "b\t\"open\nc\tplain\nd\tsize 12\"\n", ""},
		"TSV with --quotes":       {tsv + " --quotes", strayRows, "b\topen\nc\tplain\nd\tsize 12\n", ""},
		"TSV from a spreadsheet":  {tsv, "id\tv\r\na\t\"x\r\ny\"\r\n", "a\tx\r\ny\n", ""},
		"CRLF in a key":           {csv, "id,v\r\n\"a\r\nb\",1\r\n\r\n\"a\nb\",2\r\n", "a\nb\t2\na\r\nb\t1\n", ""},
		"every ending in a row":   {csv, "id,v\n\"a\rb\",\"\r\n\n\"\"\r\"\n", "a\rb\t\r\n\n\"\r\n", ""},
		"CR in a file of CRs":     {csv, "id,v\ra,\"x\ry\"\r", "a\tx\ry\n", ""},
		"LF in a file of CRs":     {csv, "id,v\ra,\"x\ny\"\r", "a\tx\ny\n", ""},
		"CRLF in a long cell":     {csv, "id,v\na,\"" + strings.Repeat("x", 9000) + "\r\n\"\n", "a\t" + strings.Repeat("x", 9000) + "\r\n\n", ""},
		"CRLF in a whole row":     {"--key id", "id,v\na,\"\r\n\"\n", "a\t" + `{"id":"a","v":"\r\n"}` + "\n", ""},
		"UTF-16 cut short":        {lines, "\xff\xfea\x00\n\x00b\x00c", "", "line 2: the UTF-16 text ends in the middle of a character"},
		"UTF-16 lone surrogate":   {lines, "\xff\xfea\x00\x3d\xd8\n\x00", "", "line 1: the UTF-16 text has a lone surrogate"},
		"UTF-16 with a U+FFFD":    {lines, "\xff\xfe\xfd\xff", "\ufffd\t\n", ""},
		"UTF-16 without a mark":   {"--no-header --key 1 --value 2", "a\x00,\x00b\x00", "", "UTF-16 without a byte-order mark"},
		"zero byte in a key":      {csv, "id,v\na\x00,1\n", "", "line 2: the text has a zero byte"},
		"zero byte in a value":    {csv, "id,v\na,\x00\n", "a\t\x00\n", ""},
		"UTF-32":                  {"--no-header --key 1", "\xff\xfe\x00\x00a\x00\x00\x00", "", "the file is UTF-32"},
		"joined lists":            {lines, "\ufeffa\n\ufeffb\n", "a\t\nb\t\n", ""},
		"joined within a line":    {lines, "\ufeffa\ufeffb\n", "", "line 1: the key \"a\\ufeffb\" contains a byte-order mark"},
		"joined tables":           {"--no-header --key 1 --value 2", "\ufeffa,1\n\ufeff\"b\",2\n", "a\t1\nb\t2\n", ""},
		"joined columns":          {"--key id", "\ufeffid\na\n\ufeffid\nb\n", "", "line 3: the header is repeated"},
		"joined within a cell":    {"--no-header --key 1", "a\ufeffb\n", "", "contains a byte-order mark"},
		"joined JSON Lines":       {"", "\ufeff" + `{"key":"a","value":""}` + "\n\ufeff" + `{"key":"b","value":""}`, "a\t\nb\t\n", ""},
		"mark in a quoted value":  {csv, "id,v\na,\"x\n\ufeffy\"\n", "a\tx\n\ufeffy\n", ""},
		"delimiter is not a rune": {csv + " --no-quotes --delimiter \xa7", "id\ufffdv\n", "", "want one character"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			var stored, stderr strings.Builder
			code := ctl.Main(append([]string{"import", dir, "-"}, strings.Fields(c.flags)...), strings.NewReader(c.file), io.Discard, &stderr)
			ctl.Main([]string{"scan", dir}, nil, &stored, io.Discard)
			if (code == 2) != (c.refusal != "") || stored.String() != c.stored || !strings.Contains(stderr.String(), c.refusal) {
				t.Errorf("exit %d, stored %.200q, said %q", code, &stored, &stderr)
			}
		})
	}
}
