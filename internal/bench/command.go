// Package bench is kvbench. It builds a store, then runs the same lookups
// against the same files with filters off and on, and reports the difference.
//
// A dataset says what is stored and what is looked up, build writes it, measure
// runs one pass of lookups, and a report holds the passes for the screen or JSON.
package bench

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"syscall"

	"github.com/spf13/pflag"
)

const (
	exitFailure = 1
	exitUsage   = 2
	exitSignal  = 128 // plus the signal's number, as shells report it
)

// Main runs kvbench and returns its exit code.
func Main(args []string, stdout io.Writer, stderr *os.File) int {
	fail := func(code int, err error) int {
		_, _ = fmt.Fprintln(stderr, "kvbench:", printable(err.Error()))
		return code
	}
	c, err := parseFlags(args, stdout)
	if errors.Is(err, pflag.ErrHelp) {
		return 0
	} else if err != nil {
		return fail(exitUsage, err)
	}

	ctx, stop := catchSignals()
	defer stop()
	// The store is gone before anything is printed, so a closed pipe leaves nothing behind.
	r, err := run(ctx, c, newProgress(stderr))
	if caught, ok := errors.AsType[interruption](err); ok {
		return fail(exitSignal+int(caught), err)
	} else if err != nil {
		return fail(exitFailure, err)
	}

	if c.json {
		out := json.NewEncoder(stdout)
		out.SetIndent("", "  ")
		err = out.Encode(r)
	} else {
		_, err = io.WriteString(stdout, r.screen())
	}
	if err != nil {
		return fail(exitFailure, err)
	}
	return 0
}

func run(ctx context.Context, c *config, p *progress) (_ *report, err error) {
	defer p.clear()
	dir, remove, err := makeScratch(c.dir)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, remove()) }()
	if err := checkDisk(dir, c); err != nil {
		return nil, err
	}
	data := newDataset(c)
	if err := build(ctx, dir, c.policy(), data, p); err != nil {
		return nil, err
	}
	return compare(ctx, dir, c, data, p)
}

type interruption syscall.Signal

func (interruption) Error() string { return "interrupted" }

// catchSignals returns a context whose cause is an interruption. Later signals
// are swallowed, so that a second Ctrl-C cannot cut the clean-up short.
func catchSignals() (ctx context.Context, stop func()) {
	ctx, cancel := context.WithCancelCause(context.Background())
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signal.Notify(signals, syscall.SIGHUP)
	}
	go func() {
		select {
		case s := <-signals:
			cancel(interruption(s.(syscall.Signal)))
		case <-ctx.Done():
		}
	}()
	return ctx, func() { signal.Stop(signals); cancel(nil) }
}

// printable escapes whatever in a path or argument could break the line or
// drive a terminal.
func printable(s string) string {
	var b strings.Builder
	for _, r := range s {
		if strconv.IsPrint(r) {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return b.String()
}
