package ctl

import "io"

const (
	chunkBytes = 128 << 10
	chunkRows  = 4096
	chunkCount = 4
)

// lineFormat appends the line for one entry. It is called concurrently.
type lineFormat func(dst, key, value []byte) []byte

// printer formats and writes entries in order while its caller goes on
// scanning. The three take about as long as each other.
type printer struct {
	format     lineFormat
	filling    *chunk
	full, free chan *chunk
}

type chunk struct {
	data      []byte
	ends      []int // in data, of each key and each value
	text      []byte
	formatted chan struct{}
	err       error // of any write up to this chunk's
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
			if <-c.formatted; err == nil && len(c.text) > 0 {
				_, err = w.Write(c.text)
			}
			c.data, c.ends, c.err = c.data[:0], c.ends[:0], err
			p.free <- c
		}
	}()
	return p
}

// add copies an entry, and reports false once a write has failed.
func (p *printer) add(key, value []byte) bool {
	c := p.filling
	c.data = append(append(c.data, key...), value...)
	c.ends = append(c.ends, len(c.data)-len(value), len(c.data))
	if len(c.data) >= chunkBytes || len(c.ends) >= 2*chunkRows {
		p.send(c)
		p.filling = <-p.free
	}
	return p.filling.err == nil
}

func (p *printer) send(c *chunk) {
	p.full <- c
	go func() {
		text, start := c.text[:0], 0
		for ends := c.ends; len(ends) > 1; start, ends = ends[1], ends[2:] {
			text = p.format(text, c.data[start:ends[0]], c.data[ends[0]:ends[1]])
		}
		c.text = text
		c.formatted <- struct{}{}
	}()
}

// close writes the rest.
func (p *printer) close() (err error) {
	p.send(p.filling)
	close(p.full)
	for c := range p.free {
		err = c.err
	}
	return err
}
