// Package rows reads keys and values from text files, and writes the JSON Lines
// that it reads back byte for byte. It streams, and where a file could mean two
// things it stops with an error that names the line.
package rows

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/siftkv/siftkv/cmd/internal/textfile"
	"github.com/siftkv/siftkv/kv"
)

// The formats.
const (
	JSONL = "jsonl"
	CSV   = "csv"
	TSV   = "tsv"
	Lines = "lines" // one key a line, with an empty value
)

const (
	// AppendJSON at most doubles a key and a value.
	maxJSONLineBytes = 2*kv.MaxValueSize + 1<<20
	// An unclosed quote must not pull the rest of the file into memory.
	maxRowBytes = 16 << 20
)

// Options say how to read a file.
type Options struct {
	Format string
	// Key and Value name columns, or fields of JSON objects. With a Key and no
	// Value, the value is the whole row as JSON.
	Key, Value string
	Expires    string // names the column or field that holds the expiry time
	Trim       bool   // drop the spaces around cells and lines

	// These are for CSV and TSV.
	Delimiter  rune // 0 to detect it from the header
	HeaderLine int  // 0 to look for it
	NoHeader   bool // the columns are named 1, 2, 3...
	NoQuotes   bool // quotes are ordinary characters
	Quotes     bool // quotes enclose cells, even where tab-separated rows would vanish inside them

	// Note, if set, is told what was skipped or may be unintended.
	Note func(string)
}

// Validate reports options that do not go together.
func (o Options) Validate() error {
	isTable := o.Format == CSV || o.Format == TSV
	switch {
	case !isTable && o.Format != JSONL && o.Format != Lines:
		return fmt.Errorf("unknown format %q: want jsonl, csv, tsv or lines", o.Format)
	case isTable && o.Key == "":
		return errors.New("CSV and TSV need --key COLUMN, to say which column holds the keys")
	case !isTable && (o.Delimiter != 0 || o.HeaderLine != 0 || o.NoHeader || o.Quotes || o.NoQuotes):
		return errors.New("--delimiter, --header-line, --no-header, --quotes and --no-quotes are for CSV and TSV")
	case o.Format == Lines && o.Key+o.Value+o.Expires != "":
		return errors.New("a list of lines has no columns for --key, --value or --expires")
	case o.Expires != "" && (o.Expires == o.Key || o.Expires == o.Value):
		return errors.New("--expires needs a column or field of its own")
	case o.Format == JSONL && o.Trim:
		return errors.New("--trim is not for JSON Lines")
	case o.HeaderLine < 0:
		return errors.New("--header-line counts from 1")
	}
	return nil
}

// Visit takes one row, whose bytes are valid until it returns. The zero time means no expiry.
type Visit func(key, value []byte, expires time.Time) error

// Read calls visit with each row. The options must be valid.
func Read(r io.Reader, opts Options, visit Visit) error {
	p := &parser{Options: opts, visit: visit}
	switch opts.Format {
	case JSONL:
		p.lines = newLineReader(r, maxJSONLineBytes)
		return p.readObjects()
	case CSV, TSV:
		p.lines = newLineReader(r, maxRowBytes)
		return p.explainLongLine(p.readTable())
	default:
		p.lines = newLineReader(r, maxRowBytes)
		return p.eachLine(p.parseKeyLine)
	}
}

// parser holds what all formats need while one file is read.
type parser struct {
	Options
	visit Visit
	lines *lineReader

	line          int  // where the current row starts, for messages
	startsWithBOM bool // the current row starts with a byte-order mark
	notedSpaces   bool
	notedQuotes   bool
	notedExpiry   bool
	spaced        bool // a space follows each delimiter, and is not part of the cell
}

func (p *parser) errorf(format string, args ...any) error {
	return fmt.Errorf("line %d: %s", p.line, fmt.Sprintf(format, args...))
}

func (p *parser) notef(format string, args ...any) {
	if p.Note != nil {
		p.Note(p.errorf(format, args...).Error())
	}
}

func (p *parser) emit(key, value []byte, expires time.Time) error {
	switch {
	case len(key) > kv.MaxKeySize:
		return p.errorf("the key has %d bytes, and the limit is 64 KiB", len(key))
	case len(value) > kv.MaxValueSize:
		return p.errorf("the value has %d bytes, and the limit is 256 MiB", len(value))
	}
	return p.visit(key, value, expires)
}

// eachLine calls parse with each line that is not blank.
func (p *parser) eachLine(parse func(text []byte) error) error {
	for {
		line, err := p.lines.next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		text := line.Text()
		if len(bytes.TrimSpace(text)) == 0 {
			continue
		}
		p.line = line.Number
		p.startsWithBOM = line.HasMark()
		if err := parse(text); err != nil {
			return err
		}
	}
}

func (p *parser) parseKeyLine(text []byte) error {
	if err := textfile.CheckKey(text); err != nil {
		return p.errorf("%v", err)
	}
	return p.emit(p.trim(text), nil, time.Time{})
}

// trim drops the spaces around text if asked to, and otherwise reports them once.
func (p *parser) trim(text []byte) []byte {
	trimmed := bytes.TrimSpace(text)
	if p.Trim {
		return trimmed
	}
	if len(trimmed) < len(text) && !p.notedSpaces {
		p.notedSpaces = true
		p.notef("%.40q has spaces around it, which are kept here and below; --trim drops them", text)
	}
	return text
}
