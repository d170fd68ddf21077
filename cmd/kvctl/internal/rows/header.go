package rows

import (
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
)

const (
	// The header must be within this many lines of the top, unless HeaderLine gives it.
	maxTitleLines = 100
	// The header must start within this many bytes of the top.
	maxTitleBytes = 256 << 10

	usualDelimiters = ",;\t|"
)

// findHeader skips the lines above the header and chooses the delimiter. The
// header is the first line that names the key's column when it is split at one
// of the usual delimiters.
func (p *parser) findHeader() error {
	if p.HeaderLine == 0 && strings.Trim(p.Key, "0123456789") == "" {
		// A row with that number in it would be taken for the header, and be lost.
		return fmt.Errorf("--key %s may be a column's number or its name: add --no-header if the file has no header, "+
			"give the column's name if it has one, or add --header-line if that is the name", p.Key)
	}
	lines, err := p.lines.peek(cmp.Or(p.HeaderLine, maxTitleLines), maxTitleBytes)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	first := min(max(p.HeaderLine-1, 0), len(lines))
	at, delimiters := p.searchHeader(lines, first)
	if at < 0 {
		return p.noHeaderError(lines[first:])
	}
	p.line = at + 1
	if len(delimiters) > 1 {
		return p.errorf("the header can be split at %q or at %q; choose with --delimiter", delimiters[0], delimiters[1])
	}
	if len(delimiters) == 1 {
		p.Delimiter = delimiters[0]
	}
	p.detectSpacing(lines[at])
	if p.HeaderLine == 0 {
		if err := p.checkTitle(lines[:at], countFilled(splitLeniently(lines[at], p.delimiter()))); err != nil {
			return err
		}
	}
	p.lines.discard(at)
	return nil
}

// searchHeader returns the index of the header, or -1, and the delimiters that
// could split it.
func (p *parser) searchHeader(lines []string, first int) (at int, delimiters []rune) {
	at = -1
	for i := first; i < len(lines); i++ {
		delimiters, alone := p.delimitersOf(lines[i])
		if len(delimiters) > 0 {
			return i, delimiters
		}
		// A line with only the key's name may be a title, so the search goes on.
		if alone && at < 0 {
			at = i
		}
	}
	return at, nil
}

// detectSpacing recognizes a file that is written as "id, name".
func (p *parser) detectSpacing(header string) {
	d := string(p.delimiter())
	if p.NoQuotes || !strings.Contains(",;|", d) || !strings.Contains(header, d) {
		return
	}
	p.spaced = strings.Count(header, d) == strings.Count(header, d+" ")
	if p.spaced {
		p.notef("a space follows each %q, so spaces at the start of cells are dropped", d)
	}
}

// delimitersOf returns the delimiters at which line splits into a header, and
// whether the line holds only the key's name.
func (p *parser) delimitersOf(line string) (found []rune, alone bool) {
	candidates := usualDelimiters
	if p.Delimiter != 0 {
		candidates = string(p.Delimiter)
	}
	for _, delimiter := range candidates {
		cells := splitLeniently(line, delimiter)
		switch {
		case len(columnsNamed(cells, p.Key)) == 0:
		case len(cells) == 1:
			alone = true
		default:
			found = append(found, delimiter)
		}
	}
	return found, alone
}

// checkTitle refuses to skip a line that has as many cells as the header, since
// it may be data.
func (p *parser) checkTitle(lines []string, columns int) error {
	header := p.line
	skipped := false
	for i, line := range lines {
		cells := countFilled(splitLeniently(line, p.delimiter()))
		skipped = skipped || cells > 0
		if cells >= columns {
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

func (p *parser) noHeaderError(lines []string) error {
	i := slices.IndexFunc(lines, func(line string) bool { return strings.TrimSpace(line) != "" })
	if i < 0 {
		return errors.New("the file ends before any header")
	}
	// A title would not show the user which names there are to choose from.
	delimited := func(line string) bool { return countFilled(strings.FieldsFunc(line, isUsualDelimiter)) > 1 }
	if p.HeaderLine == 0 {
		i = max(i, slices.IndexFunc(lines, delimited))
	}
	p.line = max(p.HeaderLine, 1) + i
	line := strings.TrimSpace(lines[i])
	if strings.HasPrefix(line, "{") {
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

// splitLeniently tolerates stray quotes, since it only serves to find the header.
func splitLeniently(line string, delimiter rune) []string {
	r := csv.NewReader(strings.NewReader(line))
	r.Comma = delimiter
	r.LazyQuotes = true
	r.TrimLeadingSpace = delimiter != '\t'
	cells, _ := r.Read()
	return cells
}

// columnsNamed returns the indexes of the cells that equal name. If none does, it
// ignores case.
func columnsNamed(cells []string, name string) []int {
	var exact, folded []int
	for i, cell := range cells {
		cell = strings.TrimSpace(cell)
		if cell == name {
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

// countFilled counts the cells that are not blank.
func countFilled(cells []string) (n int) {
	for _, cell := range cells {
		if strings.TrimSpace(cell) != "" {
			n++
		}
	}
	return n
}
