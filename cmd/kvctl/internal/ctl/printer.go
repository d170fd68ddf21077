package ctl

import (
	"io"
	"time"
)

const (
	chunkBytes = 128 << 10
	chunkRows  = 4096
	chunkCount = 4
)

// lineFormat appends the line for one entry. It is called concurrently.
type lineFormat func(dst, key, value []byte, expires time.Time) []byte

// printer formats and writes entries in order, on other goroutines, while its
// caller goes on scanning. Each of the three steps is a large part of an export.
type printer struct {
	format     lineFormat
	filling    *chunk
	full, free chan *chunk
}

// chunk is a group of entries that is formatted and written together.
type chunk struct {
	data      []byte // the keys and values
	ends      []int  // the offset in data at which each key and each value ends
	expiries  []time.Time
	text      []byte // the formatted lines
	formatted chan struct{}
	err       error // the first write error, in this chunk or an earlier one
}

func newPrinter(w io.Writer, format lineFormat) *printer {
	p := &printer{format: format, full: make(chan *chunk, chunkCount), free: make(chan *chunk, chunkCount)}
	for range chunkCount {
		p.free <- &chunk{formatted: make(chan struct{}, 1)}
	}
	p.filling = <-p.free
	go func() {
		defer close(p.free)
		var err error
		for c := range p.full {
			<-c.formatted
			if err == nil && len(c.text) > 0 {
				_, err = w.Write(c.text)
			}
			c.data = c.data[:0]
			c.ends = c.ends[:0]
			c.expiries = c.expiries[:0]
			c.err = err
			p.free <- c
		}
	}()
	return p
}

// add copies an entry, and reports false once a write has failed.
func (p *printer) add(key, value []byte, expires time.Time) bool {
	c := p.filling
	c.data = append(append(c.data, key...), value...)
	c.ends = append(c.ends, len(c.data)-len(value), len(c.data))
	c.expiries = append(c.expiries, expires)
	if len(c.data) >= chunkBytes || len(c.ends) >= 2*chunkRows {
		p.send(c)
		p.filling = <-p.free
	}
	return p.filling.err == nil
}

func (p *printer) send(c *chunk) {
	p.full <- c
	go func() {
		text := c.text[:0]
		start := 0
		for i := 0; i < len(c.ends); i += 2 {
			keyEnd, valueEnd := c.ends[i], c.ends[i+1]
			text = p.format(text, c.data[start:keyEnd], c.data[keyEnd:valueEnd], c.expiries[i/2])
			start = valueEnd
		}
		c.text = text
		c.formatted <- struct{}{}
	}()
}

// close writes the remaining entries, and returns the first write error.
func (p *printer) close() (err error) {
	p.send(p.filling)
	close(p.full)
	for c := range p.free {
		err = c.err
	}
	return err
}
