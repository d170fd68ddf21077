package crash

import (
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/siftkv/siftkv/internal/faultfs"
)

var errInjected = errors.New("injected fault")

// fault fails the nth of the calls that match, and with forGood all later ones.
type fault struct {
	match   func(faultfs.Call) bool
	nth     int
	forGood bool

	mu    sync.Mutex
	seen  int
	first faultfs.Call
	site  string // of the first failure
}

func ofKind(kind faultfs.Kind) func(faultfs.Call) bool {
	return func(call faultfs.Call) bool { return call.Kind == kind }
}

func (f *fault) hook(call faultfs.Call) error {
	if !f.match(call) {
		return nil
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.seen++; f.seen == f.nth {
		f.first, f.site = call, callSite()
	}
	if f.seen == f.nth || f.seen > f.nth && f.forGood {
		return errInjected
	}
	return nil
}

func (f *fault) count() int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.seen
}

func (f *fault) fired() bool { return f.count() >= f.nth }

func (f *fault) String() string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return fmt.Sprintf("call %d (for good: %v), %s %s in %s", f.nth, f.forGood, f.first.Kind, f.first.Name, f.site)
}

// faultLog counts the log lines that name the injected fault.
type faultLog struct{ lines atomic.Int32 }

func (l *faultLog) logger() *slog.Logger {
	return slog.New(slog.NewTextHandler(l, &slog.HandlerOptions{Level: slog.LevelWarn}))
}

func (l *faultLog) Write(line []byte) (int, error) {
	if strings.Contains(string(line), errInjected.Error()) {
		l.lines.Add(1)
	}
	return len(line), nil
}
