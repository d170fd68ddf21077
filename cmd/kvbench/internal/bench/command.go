// Package bench is kvbench. It runs the same lookups against the same files
// with filters off and on, and reports the difference.
//
// A dataset describes what is stored and what is looked up, and build writes it
// to a store. An experiment runs passes of lookups against that store. A report
// collects the passes, and is printed as text, JSON or HTML. The sweep builds
// and measures a store once for each filter setting. The bigtable command builds
// a webtable instead, and runs a pass for each question and choice of filters.
package bench

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/pflag"
)

const (
	exitFailure = 1
	exitUsage   = 2
	exitSignal  = 128 // plus the signal's number, as shells report it
)

// subcommands are chosen by the first argument. Without one, runCompare runs.
var subcommands = map[string]func(args []string, stdout io.Writer, p *progress) error{
	"sweep":      runSweep,
	"filters":    runFilters,
	"bigtable":   runBigtable,
	"playground": runPlayground,
}

// usageError is a mistake on the command line.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// Main runs kvbench and returns its exit code.
func Main(args []string, stdout io.Writer, stderr *os.File) int {
	run := runCompare
	if len(args) > 0 && subcommands[args[0]] != nil {
		run = subcommands[args[0]]
		args = args[1:]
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
