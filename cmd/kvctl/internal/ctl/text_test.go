package ctl

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/siftkv/siftkv/cmd/kvctl/internal/rows"
)

func TestTerminalShowsOnlyText(t *testing.T) {
	dir := t.TempDir()
	const key, value = "a\x1b[2J\n\xff", "é\u009b\u202e\t\\"
	if code := Main([]string{"put", dir, key, value}, nil, &strings.Builder{}, &strings.Builder{}); code != 0 {
		t.Fatal(code)
	}
	for want, args := range map[string][]string{
		`a\u001b[2J\n\xff` + "\t" + `é\u009b\u202e\t\\`:             {"scan", dir},
		`é\u009b\u202e` + "\t" + `\`:                                {"get", dir, key},
		`{"key_base64":"YRtbMkoK/w==","value":"é\u009b\u202e\t\\"}`: {"export", dir},
		`kvctl: no store in \u001b[2J`:                              {"get", "\x1b[2J", "k"},
	} {
		var screen strings.Builder
		if Main(args, nil, terminal{&screen}, terminal{&screen}); screen.String() != want+"\n" {
			t.Errorf("%s shows %q, want %q", args[0], &screen, want)
		}
	}
}

type fullDisk struct{}

var errFull = errors.New("disk full")

func (fullDisk) Write([]byte) (int, error) { return 0, errFull }

func TestPrinterStopsAtFailedWrite(t *testing.T) {
	p, added := newPrinter(fullDisk{}, rows.AppendJSON), 0
	for added < 1<<20 && p.add(nil, nil, time.Time{}) {
		added++
	}
	if err := p.close(); !errors.Is(err, errFull) || added > chunkCount*chunkRows {
		t.Errorf("took %d rows and returned %v", added, err)
	}
}
