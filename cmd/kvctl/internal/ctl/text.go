package ctl

import (
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/term"

	"github.com/siftkv/siftkv/cmd/kvctl/internal/rows"
	"github.com/siftkv/siftkv/kv"
)

// terminal escapes control characters other than tab and newline, so that stored
// data cannot send commands to a terminal. It uses JSON's escapes, so JSON stays
// valid. Each write must hold whole characters.
type terminal struct{ io.Writer }

func escapeIfTerminal(w io.Writer) io.Writer {
	if f, ok := w.(*os.File); ok && term.IsTerminal(int(f.Fd())) {
		return terminal{w}
	}
	return w
}

func isTerminal(w io.Writer) bool {
	_, ok := w.(terminal)
	return ok
}

func (t terminal) Write(text []byte) (int, error) {
	var safe []byte
	for rest := text; len(rest) > 0; {
		r, size := utf8.DecodeRune(rest)
		switch {
		case r == utf8.RuneError && size == 1:
			safe = fmt.Appendf(safe, `\x%02x`, rest[0])
		case unicode.IsGraphic(r) || r == '\n' || r == '\t':
			safe = append(safe, rest[:size]...)
		default:
			for _, unit := range utf16.AppendRune(nil, r) {
				safe = fmt.Appendf(safe, `\u%04x`, unit)
			}
		}
		rest = rest[size:]
	}
	if _, err := t.Writer.Write(safe); err != nil {
		return 0, err
	}
	return len(text), nil
}

var cellEscaper = strings.NewReplacer(`\`, `\\`, "\n", `\n`, "\t", `\t`)

// appendCell appends a key or a value. On a terminal it escapes tabs and
// newlines, so that the data stays in its column.
func (a *app) appendCell(dst, data []byte) []byte {
	if isTerminal(a.stdout) {
		return append(dst, cellEscaper.Replace(string(data))...)
	}
	return append(dst, data...)
}

// quote shows a key within a sentence or a report.
func (a *app) quote(key []byte) string {
	if a.hex {
		return hex.EncodeToString(key)
	}
	return strconv.Quote(string(key))
}

func (a *app) describeRange(r kv.Range) string {
	if r.End == nil {
		return fmt.Sprintf("from %s on", a.quote(r.Start))
	}
	return fmt.Sprintf("from %s and before %s", a.quote(r.Start), a.quote(r.End))
}

func describeExpiry(t time.Time) string {
	if t.After(time.Now()) {
		return "expires at " + rows.FormatTime(t)
	}
	return "expired at " + rows.FormatTime(t)
}

func (a *app) printf(format string, args ...any) error {
	_, err := fmt.Fprintf(a.stdout, format, args...)
	return err
}

// count returns "1 row" or "2 rows".
func count(n int64, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
