package textfile

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/text/transform"
)

// decode returns a file's text as UTF-8, going by its first bytes alone.
func decode(r io.Reader) (io.Reader, error) {
	file := bufio.NewReaderSize(r, bufferBytes)
	first, err := file.Peek(4)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	switch magic := string(first); {
	case magic == "\xff\xfe\x00\x00" || magic == "\x00\x00\xfe\xff":
		return nil, errors.New("the file is UTF-32; save it as UTF-8, or convert it with iconv")
	case magic == "PK\x03\x04":
		return nil, errors.New("the file is a ZIP archive or a workbook; unpack it, or save the sheet as CSV")
	case strings.HasPrefix(magic, "\x1f\x8b"):
		return nil, errors.New("the file is compressed with gzip; unpack it, or pipe it through 'gzip -dc'")
	case strings.HasPrefix(magic, "\xff\xfe"):
		return transform.NewReader(file, utf16Decoder{order: binary.LittleEndian}), nil
	case strings.HasPrefix(magic, "\xfe\xff"):
		return transform.NewReader(file, utf16Decoder{order: binary.BigEndian}), nil
	}
	return file, nil
}

// utf16Decoder stops at invalid UTF-16. The decoder in x/text writes U+FFFD
// there, which cannot be told from a U+FFFD in the file.
type utf16Decoder struct {
	transform.NopResetter
	order binary.ByteOrder
}

func (d utf16Decoder) Transform(dst, src []byte, atEOF bool) (written, read int, err error) {
	for read < len(src) {
		r, size, err := d.decodeRune(src[read:])
		switch {
		case errors.Is(err, transform.ErrShortSrc) && atEOF:
			return written, read, errors.New("the UTF-16 text ends in the middle of a character; the file may be truncated")
		case err != nil:
			return written, read, err
		case written+utf8.RuneLen(r) > len(dst):
			return written, read, transform.ErrShortDst
		}
		written += utf8.EncodeRune(dst[written:], r)
		read += size
	}
	return written, read, nil
}

func (d utf16Decoder) decodeRune(src []byte) (r rune, size int, err error) {
	if len(src) < 2 {
		return 0, 0, transform.ErrShortSrc
	}
	r = rune(d.order.Uint16(src))
	switch {
	case r == 0xfffe: // a byte-order mark with its bytes swapped
		return 0, 0, errors.New("the UTF-16 text changes its byte order; convert each of the joined files to UTF-8")
	case !utf16.IsSurrogate(r):
		return r, 2, nil
	case len(src) < 4:
		return 0, 0, transform.ErrShortSrc
	}
	r = utf16.DecodeRune(r, rune(d.order.Uint16(src[2:])))
	if r == utf8.RuneError {
		return 0, 0, errors.New("the UTF-16 text has a lone surrogate, which is half of a character")
	}
	return r, 4, nil
}
