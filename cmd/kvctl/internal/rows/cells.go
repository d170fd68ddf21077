package rows

import (
	"bytes"
	"encoding/csv"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/siftkv/siftkv/cmd/internal/textfile"
)

// eachRow calls parse with the cells of each remaining row.
func (p *parser) eachRow(parse func(cells []string) error) error {
	if p.NoQuotes {
		return p.eachLine(func(text []byte) error {
			return parse(strings.Split(string(text), string(p.delimiter())))
		})
	}
	source := &csvSource{parser: p}
	r := csv.NewReader(source)
	r.Comma = p.delimiter()
	r.FieldsPerRecord = -1
	r.ReuseRecord = true
	r.TrimLeadingSpace = (p.Trim || p.spaced) && r.Comma != '\t' && r.Comma != ' '
	for {
		source.startRow()
		cells, err := r.Read()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return p.rowError(err)
		}
		if source.hasQuote {
			if err := p.checkTSVQuotes(cells); err != nil {
				return err
			}
			source.restoreEndings(cells)
		}
		if err := parse(cells); err != nil {
			return err
		}
	}
}

const longRow = "the row is longer than the limit of 16 MiB; a quote may not be closed"

// explainLongLine adds the likely cause to the error for a line over the limit.
func (p *parser) explainLongLine(err error) error {
	if errors.Is(err, textfile.ErrTooLong) && !p.NoQuotes {
		p.line = p.lines.scanner.Line().Number
		return p.errorf(longRow)
	}
	return err
}

func (p *parser) rowError(err error) error {
	switch {
	case errors.Is(err, csv.ErrBareQuote):
		return p.errorf("a quote stands inside a cell that does not start with one; use --trim if spaces come first, or --no-quotes if quotes are ordinary text")
	case errors.Is(err, csv.ErrQuote):
		return p.errorf("a quoted cell is not closed, or text follows its closing quote; use --no-quotes if quotes are ordinary text")
	}
	return err
}

// checkTSVQuotes deals with the two kinds of TSV. Spreadsheets quote cells as in
// CSV, while most programs write quotes as ordinary text. In the second kind, two
// stray quotes would turn all the rows between them into one cell.
func (p *parser) checkTSVQuotes(cells []string) error {
	if p.delimiter() != '\t' || p.Quotes {
		return nil
	}
	mayHoldRows := func(cell string) bool {
		return strings.Contains(cell, "\n") && (strings.Contains(cell, "\t") || len(cells) == 1)
	}
	if slices.ContainsFunc(cells, mayHoldRows) {
		return p.errorf("a quoted cell runs over lines that look like rows; use --no-quotes if quotes are ordinary text, or --quotes if this is one cell")
	}
	if !p.notedQuotes {
		p.notedQuotes = true
		p.notef("quotes around a cell are removed, here and below; --no-quotes keeps them")
	}
	return nil
}

// csvSource feeds lines to encoding/csv. That package turns a CRLF inside a
// quoted cell into LF, and does not end a line at a lone CR. So csvSource ends
// every line with LF, and remembers the real endings to put them back.
//
// Read never goes past the end of a line, so when a row has been parsed, exactly
// that row's lines have been read.
type csvSource struct {
	*parser
	buf    []byte // the current line
	unread []byte // the end of buf

	// These describe the current row.
	endings  []string
	rowBytes int
	hasQuote bool
}

func (s *csvSource) startRow() {
	s.endings = s.endings[:0]
	s.rowBytes = 0
	s.hasQuote = false
}

func (s *csvSource) Read(dst []byte) (int, error) {
	for len(s.unread) == 0 {
		if err := s.nextLine(); err != nil {
			return 0, err
		}
	}
	n := copy(dst, s.unread)
	s.unread = s.unread[n:]
	return n, nil
}

func (s *csvSource) nextLine() error {
	line, err := s.lines.next()
	inQuotes := len(s.endings) > 0
	s.rowBytes += len(line.Raw)
	if err != nil {
		return err
	}
	if s.rowBytes > maxRowBytes {
		return s.errorf(longRow)
	}
	text := line.Text()
	switch {
	case inQuotes: // a byte-order mark here belongs to the cell
		text = line.Raw[:len(line.Raw)-len(line.Ending())]
	case len(text) == 0:
		s.startRow()
		return nil
	default:
		s.line = line.Number
		s.startsWithBOM = line.HasMark()
		s.hasQuote = bytes.IndexByte(text, '"') >= 0
	}
	s.endings = append(s.endings, line.Ending())
	s.buf = append(append(s.buf[:0], text...), '\n')
	s.unread = s.buf
	return nil
}

// restoreEndings replaces each LF in the row's cells with the file's own ending.
func (s *csvSource) restoreEndings(cells []string) {
	endings := s.endings
	for i, cell := range cells {
		if !strings.Contains(cell, "\n") {
			continue
		}
		var restored strings.Builder
		for line := range strings.Lines(cell) {
			text, hasEnding := strings.CutSuffix(line, "\n")
			restored.WriteString(text)
			if hasEnding {
				restored.WriteString(endings[0])
				endings = endings[1:]
			}
		}
		cells[i] = restored.String()
	}
}
