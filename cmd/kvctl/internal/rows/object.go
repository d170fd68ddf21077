package rows

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// objectParser reads JSON Lines.
type objectParser struct {
	*parser
	rest []byte // of the line
	buf  []byte // holds the line's strings that had to be decoded
}

func (p *objectParser) parseLine(line []byte) error {
	p.rest, p.buf = line, p.buf[:0]
	if !p.take('{') {
		return p.errorf("want one JSON object a line, but found %.40q; for one key a line use --format lines, and for CSV --key COLUMN", line)
	}
	key, value := field{name: cmp.Or(p.Key, "key")}, field{name: cmp.Or(p.Value, "value")}
	wholeRow := p.Key != "" && p.Value == ""
	for first := true; !p.take('}'); first = false {
		name, data, isString, err := p.member(first)
		if err != nil {
			return p.errorf("bad JSON at byte %d: %v", len(line)-len(p.rest)+1, err)
		}
		if err := p.offer(&key, name, data, isString); err != nil {
			return err
		}
		if !wholeRow {
			if err := p.offer(&value, name, data, isString); err != nil {
				return err
			}
		}
		if p.Key == "" && p.Value == "" && !key.is(name) && !value.is(name) {
			return p.errorf("the field %.40q would be lost; use --key FIELD to keep whole objects, or add --value FIELD", name)
		}
	}
	if wholeRow {
		value.data, value.found = bytes.TrimSpace(line), true
	}
	switch {
	case len(bytes.TrimSpace(p.rest)) > 0:
		return p.errorf("%.40q follows the object; want one object a line", p.rest)
	case !key.found:
		return p.errorf("the object has no field %q", key.name)
	case !value.found:
		return p.errorf("the object has no field %q", value.name)
	case !key.isString && key.data[0] != '-' && (key.data[0] < '0' || key.data[0] > '9'):
		return p.errorf("the key is %.40s, and must be a string or a number", key.data)
	}
	return p.emit(key.data, value.data)
}

// field is a member of the object that is wanted.
type field struct {
	name            string
	data            []byte
	found, isString bool
}

func (f *field) is(name []byte) bool {
	n := len(f.name)
	return len(name) >= n && string(name[:n]) == f.name && (len(name) == n || string(name[n:]) == base64Suffix)
}

func (p *objectParser) offer(f *field, name, data []byte, isString bool) (err error) {
	if !f.is(name) {
		return nil
	}
	if f.found {
		return p.errorf("the object gives %q twice", f.name)
	}
	f.data, f.found, f.isString = data, true, isString
	if len(name) > len(f.name) {
		start := len(p.buf)
		if p.buf, err = base64.StdEncoding.AppendDecode(p.buf, data); err != nil || !isString {
			return p.errorf("%q is not a string of base64", name)
		}
		f.data = p.buf[start:]
	}
	return nil
}

// take passes over spaces, and then over c if it comes next.
func (p *objectParser) take(c byte) bool {
	for len(p.rest) > 0 && (p.rest[0] == ' ' || p.rest[0] == '\t') {
		p.rest = p.rest[1:]
	}
	if len(p.rest) == 0 || p.rest[0] != c {
		return false
	}
	p.rest = p.rest[1:]
	return true
}

// member reads a name and its value. Any value but a string comes as written.
func (p *objectParser) member(first bool) (name, data []byte, isString bool, err error) {
	if !first && !p.take(',') {
		return nil, nil, false, errors.New("want a comma or a closing brace")
	}
	if !p.take('"') {
		return nil, nil, false, errors.New("want a name in double quotes; each object must be on one line")
	}
	if name, err = p.unquote(); err != nil {
		return nil, nil, false, err
	}
	if !p.take(':') {
		return nil, nil, false, errors.New("want a colon")
	}
	if p.take('"') {
		data, err = p.unquote()
		return name, data, true, err
	}
	var raw json.RawMessage
	decoder := json.NewDecoder(bytes.NewReader(p.rest))
	err = decoder.Decode(&raw)
	p.rest = p.rest[decoder.InputOffset():]
	return name, raw, false, err
}

// unquote reads the rest of a string.
func (p *objectParser) unquote() ([]byte, error) {
	text, n := p.rest, plainPrefix(p.rest)
	if n < len(text) && text[n] == '"' {
		p.rest = text[n+1:]
		return text[:n], nil
	}
	start, buf := len(p.buf), append(p.buf, text[:n]...)
	for ; n < len(text) && text[n] >= ' '; n++ {
		switch c := text[n]; {
		case c == '"':
			p.rest, p.buf = text[n+1:], buf
			return buf[start:], nil
		case c != '\\':
			buf = append(buf, c)
		default:
			r, size := unescape(text[n:])
			if size == 0 {
				p.rest = text[n:]
				return nil, errors.New("the escape stands for no character")
			}
			buf, n = utf8.AppendRune(buf, r), n+size-1
		}
	}
	p.rest = text[n:]
	return nil, errors.New("the string is not closed, or holds a raw control byte")
}

// unescape decodes the escape that text starts with. Its size is 0 if it is bad.
func unescape(text []byte) (r rune, size int) {
	if len(text) > 1 {
		if i := strings.IndexByte(`"\/bfnrt`, text[1]); i >= 0 {
			return rune("\"\\/\b\f\n\r\t"[i]), 2
		}
	}
	if r = codeUnit(text); r < 0 {
		return 0, 0
	}
	if !utf16.IsSurrogate(r) {
		return r, 6
	}
	if r = utf16.DecodeRune(r, codeUnit(text[6:])); r == utf8.RuneError {
		return 0, 0
	}
	return r, 12
}

// codeUnit decodes \uXXXX, or returns -1.
func codeUnit(text []byte) rune {
	if len(text) >= 6 && string(text[:2]) == `\u` {
		if unit, err := strconv.ParseUint(string(text[2:6]), 16, 16); err == nil {
			return rune(unit)
		}
	}
	return -1
}
