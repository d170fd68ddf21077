package ctl

import (
	"fmt"
	"io"
	"time"
)

// progress counts rows and reports them. On a terminal it rewrites one line, and
// elsewhere it adds a line every few seconds.
type progress struct {
	w           io.Writer
	inPlace     bool
	verb        string
	rows, total int64 // total is 0 if unknown

	nextCheck int64 // the count at which to read the clock again
	shown     time.Time
	width     int
}

func (a *app) newProgress(verb string, total int64) *progress {
	p := &progress{w: a.stderr, verb: verb, total: total, shown: time.Now()}
	if t, ok := a.stderr.(terminal); ok {
		p.w = t.Writer
		p.inPlace = true
	}
	return p
}

func (p *progress) add() {
	p.rows++
	if p.rows < p.nextCheck {
		return
	}
	p.nextCheck = p.rows + 256
	interval, end := 5*time.Second, "\n"
	if p.inPlace {
		interval, end = 200*time.Millisecond, "\r"
	}
	if time.Since(p.shown) < interval {
		return
	}
	text := fmt.Sprintf("%s %d rows", p.verb, p.rows)
	if p.total > 0 {
		text += fmt.Sprintf(" of %d (%d%%)", p.total, 100*p.rows/p.total)
	}
	p.shown = time.Now()
	p.width = len(text)
	_, _ = io.WriteString(p.w, text+end) // a failure here must not stop the import
}

// clear erases the line on a terminal.
func (p *progress) clear() {
	if p.inPlace && p.width > 0 {
		_, _ = fmt.Fprintf(p.w, "\r%*s\r", p.width, "")
	}
}
