// Package bench is kvbench. It runs the same lookups against the same files
// with filters off and on, and reports the difference.
//
// A dataset says what is stored and what is looked up, build writes it, measure
// runs one pass of lookups, and a report holds the passes for the screen, JSON
// or a page. A sweep builds and measures once for each filter setting.
package bench

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/pflag"

	"github.com/siftkv/siftkv/internal/filterbench"
)

const (
	exitFailure = 1
	exitUsage   = 2
	exitSignal  = 128 // plus the signal's number, as shells report it
)

// subcommands are chosen by the first argument. Without one, runCompare runs.
var subcommands = map[string]func(args []string, stdout io.Writer, p *progress) error{
	"sweep":   runSweep,
	"filters": runFilters,
}

func runFilters(args []string, stdout io.Writer, _ *progress) error {
	c, err := filterbench.Parse(args, stdout)
	if errors.Is(err, pflag.ErrHelp) {
		return err
	}
	if err != nil {
		return usageError{err}
	}
	return c.Run(stdout)
}

// usageError is a mistake on the command line.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// Main runs kvbench and returns its exit code.
func Main(args []string, stdout io.Writer, stderr *os.File) int {
	run := runCompare
	if len(args) > 0 && subcommands[args[0]] != nil {
		run, args = subcommands[args[0]], args[1:]
	}
	err := run(args, stdout, newProgress(stderr))
	if err == nil || errors.Is(err, pflag.ErrHelp) {
		return 0
	}
	_, _ = fmt.Fprintln(stderr, "kvbench:", printable(err.Error()))
	if caught, ok := errors.AsType[interruption](err); ok {
		return exitSignal + int(caught)
	}
	if errors.As(err, new(usageError)) {
		return exitUsage
	}
	return exitFailure
}
