package bench

import (
	"fmt"
	"os"
	"strings"

	"golang.org/x/term"
)

// progress redraws one line, on a terminal only. It has no goroutine of its
// own, so it never runs while lookups are being timed.
type progress struct {
	out     *os.File
	columns int // 0 if out is not a terminal
	line    string
}

func newProgress(out *os.File) *progress {
	p := &progress{out: out}
	if fd := int(out.Fd()); term.IsTerminal(fd) {
		p.columns = 80
		if columns, _, err := term.GetSize(fd); err == nil && columns > 0 {
			p.columns = columns
		}
	}
	return p
}

func (p *progress) show(title string, done, total int64) {
	const width = 30
	bar := strings.Repeat("#", int(width*done/total))
	p.draw(fmt.Sprintf("%-26s %3d%% [%-*s]", title, 100*done/total, width, bar))
}

// warn prints a line that is not overwritten, whether or not out is a terminal.
func (p *progress) warn(message string) {
	p.clear()
	_, _ = fmt.Fprintln(p.out, "kvbench:", printable(message))
}

// clear erases the progress bar, and the "^C" that a terminal echoes.
func (p *progress) clear() {
	if p.line != "" {
		p.draw(strings.Repeat(" ", len(p.line)+len("^C")))
		p.draw("")
	}
}

// draw uses no escape codes, because not every terminal supports them.
func (p *progress) draw(line string) {
	if p.columns == 0 {
		return
	}
	// A line that wrapped could not be drawn over.
	line = line[:min(len(line), p.columns-1)]
	if line != p.line {
		p.line = line
		_, _ = p.out.WriteString("\r" + line)
	}
}
