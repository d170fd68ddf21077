package ctl

import (
	"fmt"
	"io"
	"time"
)

// progress counts rows and reports them: on a terminal in one line that is
// rewritten, and elsewhere in a new line now and then.
type progress struct {
	w           io.Writer
	inPlace     bool
	verb        string
	rows, total int64 // total is 0 if unknown

	nextLook int64 // the count at which to read the clock again
	shown    time.Time
	width    int
}

func (a *app) newProgress(verb string, total int64) *progress {
	p := &progress{w: a.stderr, verb: verb, total: total, shown: time.Now()}
	if t, ok := a.stderr.(terminal); ok {
		p.w, p.inPlace = t.Writer, true
	}
	return p
}

func (p *progress) add(rows int64) {
	if p.rows += rows; p.rows < p.nextLook {
		return
	}
	p.nextLook = p.rows + 256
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
	p.shown, p.width = time.Now(), len(text)
	_, _ = io.WriteString(p.w, text+end) // the work matters more than its progress
}

// clear makes way for the next message.
func (p *progress) clear() {
	if p.inPlace && p.width > 0 {
		_, _ = fmt.Fprintf(p.w, "\r%*s\r", p.width, "")
	}
}
