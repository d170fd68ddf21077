package rows

import (
	"encoding/csv"
	"errors"
	"io"
	"strings"
	"unicode/utf8"
)

// eachRow calls parse with the cells of each row from p.line on.
func (p *parser) eachRow(text io.Reader, parse func([]string) error) error {
	if p.NoQuotes {
		return p.eachLine(text, maxRowBytes, func(line []byte) error {
			return parse(strings.Split(string(line), string(p.delimiter())))
		})
	}
	above, limited := p.line, &io.LimitedReader{R: text}
	r := csv.NewReader(limited)
	r.Comma, r.FieldsPerRecord, r.ReuseRecord = p.delimiter(), -1, true
	r.TrimLeadingSpace = (p.Trim || p.spaced) && r.Comma != '\t' && r.Comma != ' '
	for {
		limited.N = maxRowBytes
		cells, err := r.Read()
		if err != nil {
			return p.rowError(err, above, limited.N == 0)
		}
		line, _ := r.FieldPos(0)
		if p.line = above + line; limited.N == 0 {
			return p.errorf(longRow)
		}
		for _, cell := range cells {
			if !utf8.ValidString(cell) {
				return p.errorf(notUTF8)
			}
		}
		if err := parse(cells); err != nil {
			return err
		}
	}
}

const longRow = "the row is longer than the limit of 16 MiB; a quote may not be closed"

func (p *parser) rowError(err error, above int, atLimit bool) error {
	var bad *csv.ParseError
	if errors.As(err, &bad) {
		p.line = above + bad.StartLine
	}
	switch {
	case atLimit:
		return p.errorf(longRow)
	case errors.Is(err, csv.ErrBareQuote):
		return p.errorf("a quote stands inside a cell that does not start with one; use --trim if spaces come first, or --no-quotes if quotes are ordinary text")
	case errors.Is(err, csv.ErrQuote):
		return p.errorf("a quoted cell is not closed, or text follows its closing quote; use --no-quotes if quotes are ordinary text")
	case errors.Is(err, io.EOF):
		return nil
	}
	return err
}
