// Package resp reads the requests and writes the replies of the Redis protocol,
// in versions 2 and 3.
package resp

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
)

const (
	// MaxInlineBytes limits an inline request, which is a line of words.
	MaxInlineBytes = 64 << 10
	// MaxArgs limits the words of a request.
	MaxArgs = 1 << 20

	minBufferBytes   = 4 << 10
	maxRetainedBytes = 256 << 10 // a larger buffer is freed once it is nearly empty
	sliceHeaderBytes = 24
	maxLengthDigits  = 10
)

// ProtocolError means that the stream cannot be read any further.
type ProtocolError string

func (e ProtocolError) Error() string { return "Protocol error: " + string(e) }

// Reader splits a stream into requests. Only Fill waits for input, so the
// caller knows when it has seen all of a pipeline. It allocates memory for the bytes
// that have arrived, never for a length that they announce.
type Reader struct {
	// MaxBytes limits the encoded size of a request. It may change between requests.
	MaxBytes int
	// Received counts the bytes that Fill has read. The caller may reset it.
	Received int64

	buf       []byte // the input that has arrived
	next      int    // where in buf the next request starts
	args      [][]byte
	wasInline bool // the last request was inline

	// These record how many bytes of an incomplete request have been parsed, and how
	// many words are missing, so that parsing does not start over after each Fill.
	checked, missing int
	// announced is the size that it will reach with the argument that is arriving,
	// if that argument is most of it. Otherwise it is 0.
	announced int
}

// Size returns the memory that the Reader will hold after the next Fill. That
// includes all of a large argument that has begun to arrive.
func (r *Reader) Size() int {
	return max(cap(r.buf), r.nextBufferSize(), r.announced) + cap(r.args)*sliceHeaderBytes
}

// Unfinished returns the part of Size that is needed for input that Next has not
// yet returned.
func (r *Reader) Unfinished() int { return max(len(r.buf)-r.next, r.announced) }

func (r *Reader) nextBufferSize() int {
	size := cap(r.buf)
	switch {
	case len(r.buf)-r.next == size: // one request fills the buffer
		limit := cmp.Or(r.announced, r.MaxBytes+minBufferBytes)
		return max(minBufferBytes, size+1, min(2*size, limit))
	case len(r.buf) == size && size < maxRetainedBytes:
		return 2 * size
	}
	return size
}

// Shrink frees a buffer that is far larger than the input that it still holds. With
// keep, it leaves one that a pipeline is likely to need again.
func (r *Reader) Shrink(keep bool) {
	limit := 4 * minBufferBytes
	if keep {
		limit = maxRetainedBytes
	}
	rest := r.buf[r.next:]
	if cap(r.buf) > limit && cap(r.buf) > 4*r.Unfinished() {
		r.resize(max(minBufferBytes, 2*len(rest)))
	}
	if cap(r.args)*sliceHeaderBytes > limit {
		r.args = nil
	}
}

// resize moves the input that Next has not returned to a new buffer.
func (r *Reader) resize(size int) {
	r.buf = append(make([]byte, 0, size), r.buf[r.next:]...)
	r.next = 0
	r.args = nil
}

// Fill reads once from src. It invalidates all requests returned so far.
func (r *Reader) Fill(src io.Reader) error {
	r.Shrink(true)
	if size := r.nextBufferSize(); size != cap(r.buf) {
		r.resize(size)
	} else if r.next > 0 {
		r.buf = append(r.buf[:0], r.buf[r.next:]...)
		r.next = 0
	}
	n, err := src.Read(r.buf[len(r.buf):cap(r.buf)])
	r.buf = r.buf[:len(r.buf)+n]
	r.Received += int64(n)
	if n > 0 {
		return nil // the next read repeats any error
	}
	return err
}

// Next returns the words of the next request, or nil if it has not all arrived.
// The list is valid until the next call, and the words until the next Fill.
// Every error is a ProtocolError.
func (r *Reader) Next() ([][]byte, error) {
	for r.next < len(r.buf) {
		var n int
		var err error
		data := r.buf[r.next:]
		r.wasInline = data[0] != '*'
		if r.wasInline {
			n, err = r.inline(data)
		} else {
			n, err = r.array(data)
		}
		if n == 0 {
			return nil, err
		}
		r.next += n
		r.checked = 0
		if len(r.args) > 0 {
			return r.args, nil
		}
	}
	return nil, nil
}

// Inline reports whether the last request was a line of words, and not an array.
func (r *Reader) Inline() bool { return r.wasInline }

// array parses an array of bulk strings into r.args and returns its size,
// or 0 if it is incomplete or invalid.
func (r *Reader) array(data []byte) (int, error) {
	at, missing, resumed := r.checked, r.missing, r.checked > 0
	if !resumed {
		count, n := length(data)
		switch {
		case n == 0:
			return 0, nil
		case n < 0 || count > MaxArgs:
			return 0, ProtocolError("invalid multibulk length")
		}
		at = n
		missing = int(count)
	}
	r.announced = 0
	args := r.args[:0]
	for ; missing > 0 && at < len(data); missing-- {
		if data[at] != '$' {
			return 0, ProtocolError(fmt.Sprintf("expected '$', got %q", data[at]))
		}
		size, n := shortLength(data[at:])
		if n == 0 {
			size, n = length(data[at:])
		}
		if n == 0 {
			break
		}
		if n < 0 || size < 0 || size > 512<<20 {
			return 0, ProtocolError("invalid bulk length")
		}
		if int64(at+n)+size+2 > int64(r.MaxBytes) {
			return 0, r.tooLarge()
		}
		end := at + n + int(size)
		if end+2 > len(data) {
			if int(size) > max(at, minBufferBytes) {
				r.announced = end + minBufferBytes // with room for a few short arguments
			}
			break
		}
		if data[end] != '\r' || data[end+1] != '\n' {
			return 0, ProtocolError("a bulk string is longer than its length")
		}
		args = append(args, data[at+n:end:end])
		at = end + 2
	}
	r.args = args
	if missing > 0 {
		r.checked = at
		r.missing = missing
		return 0, nil
	}
	if resumed { // Fill may have moved the earlier words, so parse them again
		r.checked = 0
		return r.array(data)
	}
	return at, nil
}

func (r *Reader) tooLarge() error {
	return ProtocolError(fmt.Sprintf("invalid bulk length: a request may take %d bytes", r.MaxBytes))
}

// shortLength is a quicker length for one or two digits. For all else n is 0.
func shortLength(data []byte) (value int64, n int) {
	if len(data) < 5 || data[1]-'0' > 9 {
		return 0, 0
	}
	if string(data[2:4]) == "\r\n" {
		return int64(data[1] - '0'), 4
	}
	if string(data[3:5]) == "\r\n" && data[2]-'0' <= 9 {
		return int64(10*(data[1]-'0') + data[2] - '0'), 5
	}
	return 0, 0
}

// length parses a line such as "$12\r\n". Its size n is 0 if the line is
// incomplete, and negative if it is malformed.
func length(data []byte) (value int64, n int) {
	first, sign := 1, int64(1)
	if len(data) > 1 && data[1] == '-' {
		first = 2
		sign = -1
	}
	i := first
	for ; i < len(data) && data[i]-'0' <= 9; i++ {
		if i-first == maxLengthDigits {
			return 0, -1
		}
		value = value*10 + int64(data[i]-'0')
	}
	switch {
	case i+1 >= len(data):
		return 0, 0
	case i == first || data[i] != '\r' || data[i+1] != '\n':
		return 0, -1
	}
	return sign * value, i + 2
}

// inline parses a line of words into r.args and returns its size,
// or 0 if it is incomplete or invalid.
func (r *Reader) inline(data []byte) (int, error) {
	limit := min(MaxInlineBytes, r.MaxBytes)
	i := bytes.IndexByte(data[r.checked:min(len(data), limit)], '\n')
	if i < 0 {
		r.checked = len(data)
		if len(data) >= limit {
			return 0, ProtocolError("too big inline request")
		}
		return 0, nil
	}
	end := r.checked + i
	var ok bool
	r.args, ok = splitWords(r.args[:0], data[:end])
	if !ok {
		return 0, ProtocolError("unbalanced quotes in request")
	}
	return end + 1, nil
}
