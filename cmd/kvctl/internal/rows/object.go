package rows

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"io"
	"strconv"
	"time"
)

// objectParser reads JSON Lines. It uses jsontext because encoding/json replaces
// invalid text with U+FFFD, which would change a key.
type objectParser struct {
	*parser
	decoder    jsontext.Decoder
	input      bytes.Buffer // the current line, which the decoder reads without a copy
	name       []byte       // of the current member
	key, value field
	expires    field
	inMillis   bool // the expiry's name has millisSuffix
	hadExpiry  bool // some object has had the expiry's field
}

// field is a member that is looked for in each object.
type field struct {
	name   string
	suffix string        // after the name, it marks another encoding
	kind   jsontext.Kind // KindInvalid until the member is found
	data   []byte
}

func newObjectParser(p *parser) *objectParser {
	return &objectParser{
		parser:  p,
		key:     field{name: cmp.Or(p.Key, "key"), suffix: base64Suffix},
		value:   field{name: cmp.Or(p.Value, "value"), suffix: base64Suffix},
		expires: field{name: cmp.Or(p.Expires, expiresField), suffix: millisSuffix},
	}
}

// storesWholeObject reports whether the value is the object's own text.
func (p *objectParser) storesWholeObject() bool { return p.Key != "" && p.Value == "" }

// isExport reports whether the objects are taken to be as AppendJSON writes them.
func (p *objectParser) isExport() bool { return p.Key == "" && p.Value == "" }

func (p *parser) readObjects() error {
	o := newObjectParser(p)
	err := p.eachLine(o.parseLine)
	// An object without the field never expires, so a misspelt name would pass unnoticed.
	if err == nil && p.Expires != "" && p.line > 0 && !o.hadExpiry {
		return fmt.Errorf("no object has the field %q that --expires names", p.Expires)
	}
	return err
}

func (p *objectParser) parseLine(line []byte) error {
	if err := p.readObject(line); err != nil {
		return err
	}
	rest := line[p.decoder.InputOffset():]
	expires, err := p.expiry()
	switch {
	case err != nil:
		return err
	case len(bytes.TrimSpace(rest)) > 0:
		return p.errorf("%.40q follows the object; want one object per line", rest)
	case p.key.kind == jsontext.KindInvalid:
		return p.errorf("the object has no field %q", p.key.name)
	case p.key.kind != jsontext.KindString && p.key.kind != jsontext.KindNumber:
		return p.errorf("the key is %.40s, and must be a string or a number", p.key.data)
	case p.storesWholeObject():
		return p.emit(p.key.data, bytes.TrimSpace(line), expires)
	case p.value.kind == jsontext.KindInvalid:
		return p.errorf("the object has no field %q", p.value.name)
	}
	return p.emit(p.key.data, p.value.data, expires)
}

func (p *objectParser) expiry() (time.Time, error) {
	if p.expires.kind == jsontext.KindInvalid || p.expires.kind == jsontext.KindNull {
		return time.Time{}, nil
	}
	if !p.inMillis {
		return p.parseExpiry(p.expires.data)
	}
	millis, err := strconv.ParseInt(string(p.expires.data), 10, 64)
	if err != nil || millis <= 0 {
		return time.Time{}, p.errorf("the expiry is %.40q; want a positive whole number of milliseconds", p.expires.data)
	}
	return time.UnixMilli(millis), nil
}

// readObject fills the fields from the object that line starts with.
func (p *objectParser) readObject(line []byte) error {
	p.key.kind = jsontext.KindInvalid
	p.value.kind = jsontext.KindInvalid
	p.expires.kind = jsontext.KindInvalid
	p.input = *bytes.NewBuffer(line)
	// Only a repeated key or value is ambiguous, and fill checks for that.
	p.decoder.Reset(&p.input, jsontext.AllowDuplicateNames(true))

	first, _ := p.decoder.ReadToken() // an error gives an invalid token
	if first.Kind() != jsontext.KindBeginObject {
		return p.errorf("want one JSON object per line, but found %.40q; for one key per line use --format lines, and for CSV --key COLUMN", line)
	}
	for p.decoder.PeekKind() != jsontext.KindEndObject {
		if err := p.readMember(); err != nil {
			return err
		}
	}
	_, err := p.decoder.ReadToken()
	return p.syntaxError(err)
}

func (p *objectParser) readMember() error {
	quotedName, err := p.decoder.ReadValue()
	if err == nil {
		p.name, err = jsontext.AppendUnquote(p.name[:0], quotedName)
	}
	if err != nil {
		return p.syntaxError(err)
	}
	value, err := p.decoder.ReadValue()
	if err != nil {
		return p.syntaxError(err)
	}
	isKey := p.key.matches(p.name)
	isValue := p.value.matches(p.name) && !p.storesWholeObject()
	if isKey {
		err = p.fill(&p.key, value)
	}
	if isValue && err == nil {
		err = p.fill(&p.value, value)
	}
	switch {
	case isKey || isValue || err != nil:
	case p.expires.matches(p.name) && (p.isExport() || p.Expires != ""):
		p.inMillis = string(p.name) != p.expires.name
		p.hadExpiry = true
		return p.fill(&p.expires, value)
	case p.expires.matches(p.name):
		p.noteUnusedExpiry()
	case p.isExport():
		return p.errorf("the field %.40q would be lost; use --key FIELD to keep whole objects, or add --value FIELD", p.name)
	}
	return err
}

// matches reports whether name is the field's name, with or without its suffix.
func (f *field) matches(name []byte) bool {
	return string(name) == f.name || string(bytes.TrimSuffix(name, []byte(f.suffix))) == f.name
}

// fill stores the current member in f. Any value but a string keeps its JSON text.
func (p *objectParser) fill(f *field, value jsontext.Value) (err error) {
	if f.kind != jsontext.KindInvalid {
		return p.errorf("the object gives %q twice", f.name)
	}
	f.kind = value.Kind()
	if f.kind == jsontext.KindString {
		f.data, err = jsontext.AppendUnquote(f.data[:0], value)
	} else {
		f.data = append(f.data[:0], value...)
	}
	if err != nil || string(p.name) == f.name || f.suffix != base64Suffix {
		return p.syntaxError(err)
	}
	f.data, err = base64.StdEncoding.AppendDecode(nil, f.data)
	if err != nil || f.kind != jsontext.KindString {
		return p.errorf("%q is not a string of base64", p.name)
	}
	return nil
}

// syntaxError rewords an error from jsontext, and passes nil through.
func (p *objectParser) syntaxError(err error) error {
	bad, ok := errors.AsType[*jsontext.SyntacticError](err)
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF):
		return p.errorf("bad JSON: the line ends inside the object; each object must be on one line")
	case ok:
		return p.errorf("bad JSON at byte %d: %v", bad.ByteOffset+1, bad.Err)
	}
	return err
}
