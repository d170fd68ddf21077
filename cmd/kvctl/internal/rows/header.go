package rows

import (
	"bufio"
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"
)

// The header must be within this many lines of the top, unless HeaderLine gives it.
const maxTitleLines = 100

const usualDelimiters = ",;\t|"

// findHeader leaves text at the header and settles the delimiter. The header is
// the first line that names the key's column when split at a usual delimiter.
func (p *parser) findHeader(text *bufio.Reader) error {
	if p.HeaderLine == 0 && strings.Trim(p.Key, "0123456789") == "" {
		// A row with that number in it would pass for the header, and be lost.
		return fmt.Errorf("--key %s may be a column's number or its name: add --no-header if the file has no header, "+
			"give the column's name if it has one, or add --header-line if that is the name", p.Key)
	}
	top, err := text.Peek(bufferBytes)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	lines := strings.SplitAfter(string(top), "\n")
	first, end := 0, maxTitleLines
	if p.HeaderLine > 0 {
		first, end = p.HeaderLine-1, p.HeaderLine
	}
	at, delimiters := -1, []rune(nil)
	for i := first; i < min(end, len(lines)) && len(delimiters) == 0; i++ {
		// A line with only the key's name may be a title, so the search goes on.
		var alone bool
		if delimiters, alone = p.delimitersOf(lines[i]); len(delimiters) > 0 || alone && at < 0 {
			at = i
		}
	}
	if at < 0 {
		return p.noHeader(lines[min(first, len(lines)):])
	}
	if p.line = at + 1; len(delimiters) > 1 {
		return p.errorf("the header can be split at %q or at %q; choose with --delimiter", delimiters[0], delimiters[1])
	}
	if len(delimiters) == 1 {
		p.Delimiter = delimiters[0]
	}
	if d := string(p.delimiter()); strings.Contains(",;|", d) && strings.Contains(lines[at], d) && !p.NoQuotes {
		if p.spaced = strings.Count(lines[at], d) == strings.Count(lines[at], d+" "); p.spaced {
			p.notef("a space follows each %q, so spaces at the start of cells are dropped", d)
		}
	}
	if p.HeaderLine == 0 {
		if err := p.checkTitle(lines[:at], filled(p.split(lines[at], p.delimiter()))); err != nil {
			return err
		}
	}
	p.line = at
	_, err = text.Discard(len(strings.Join(lines[:at], "")))
	return err
}

// delimitersOf returns the delimiters that make a header of line, and whether
// it is the key's name alone.
func (p *parser) delimitersOf(line string) (found []rune, alone bool) {
	candidates := usualDelimiters
	if p.Delimiter != 0 {
		candidates = string(p.Delimiter)
	}
	for _, delimiter := range candidates {
		if cells := p.split(line, delimiter); len(columnsNamed(cells, p.Key)) > 0 {
			if alone = alone || len(cells) == 1; len(cells) > 1 {
				found = append(found, delimiter)
			}
		}
	}
	return found, alone
}

// checkTitle refuses to pass over lines that are as full as the header, since
// they may be data.
func (p *parser) checkTitle(lines []string, columns int) error {
	header, skipped := p.line, false
	for i, line := range lines {
		cells := filled(p.split(line, p.delimiter()))
		if skipped = skipped || cells > 0; cells >= columns {
			p.line = i + 1
			return p.errorf("%.60q looks like a row, but stands above the header on line %d; if it is a title, use --header-line %[2]d",
				strings.TrimSpace(line), header)
		}
	}
	if skipped {
		p.notef("this is the header; the text above it is skipped")
	}
	return nil
}

func (p *parser) noHeader(lines []string) error {
	i := slices.IndexFunc(lines, func(line string) bool { return strings.TrimSpace(line) != "" })
	if i < 0 {
		return errors.New("the file ends before any header")
	}
	// A title would not show the user which names there are to choose from.
	delimited := func(line string) bool { return filled(strings.FieldsFunc(line, isUsualDelimiter)) > 1 }
	if p.HeaderLine == 0 {
		i = max(i, slices.IndexFunc(lines[:min(len(lines), maxTitleLines)], delimited))
	}
	p.line = max(p.HeaderLine, 1) + i
	line := strings.TrimSpace(lines[i])
	switch {
	case !utf8.ValidString(line) || strings.Contains(line, "\x00"):
		return p.errorf(notUTF8)
	case strings.Contains(line, "\r"):
		return p.errorf(bareCR)
	case strings.HasPrefix(line, "{"):
		return p.errorf("no column is named %q in %.200q; for JSON Lines, add --format jsonl", p.Key, line)
	}
	return p.errorf("no column is named %q in %.200q; see --key, --delimiter and --no-header", p.Key, line)
}

func isUsualDelimiter(r rune) bool { return strings.ContainsRune(usualDelimiters, r) }

func (p *parser) delimiter() rune {
	if p.Format == TSV {
		return cmp.Or(p.Delimiter, '\t')
	}
	return cmp.Or(p.Delimiter, ',')
}

// split is lenient, as it only serves to find the header.
func (p *parser) split(line string, delimiter rune) []string {
	r := csv.NewReader(strings.NewReader(line))
	r.Comma, r.LazyQuotes, r.TrimLeadingSpace = delimiter, true, delimiter != '\t'
	cells, _ := r.Read()
	return cells
}

// columnsNamed returns where name is among cells. Case counts only if it must.
func columnsNamed(cells []string, name string) []int {
	var exact, folded []int
	for i, cell := range cells {
		if cell = strings.TrimSpace(cell); cell == name {
			exact = append(exact, i)
		} else if strings.EqualFold(cell, name) {
			folded = append(folded, i)
		}
	}
	if exact == nil {
		return folded
	}
	return exact
}

// filled counts the cells that are not blank.
func filled(cells []string) (n int) {
	for _, cell := range cells {
		if strings.TrimSpace(cell) != "" {
			n++
		}
	}
	return n
}
