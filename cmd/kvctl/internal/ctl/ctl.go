// Package ctl is the kvctl command. Data goes to standard output and messages
// to standard error, and the exit code tells the kind of failure.
package ctl

import (
	"errors"
	"fmt"
	"io"
	"runtime/debug"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/siftkv/siftkv/cmd/internal/cmdline"
	"github.com/siftkv/siftkv/kv"
)

// The exit codes, besides 0.
const (
	exitNotFound    = 1
	exitFailure     = 2
	exitCorrupt     = 3
	exitLocked      = 4
	exitInterrupted = 130
)

// app holds the streams and flags of one run of kvctl.
type app struct {
	stdin          io.Reader
	stdout, stderr io.Writer

	// Flags that several commands share.
	hex, json bool
	noCompact bool
	wait      time.Duration
	options   kv.Options
}

// Main runs kvctl with these arguments and returns its exit code.
func Main(args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	a := &app{stdin: stdin, stdout: escapeIfTerminal(stdout), stderr: escapeIfTerminal(stderr)}
	root := &cobra.Command{
		Use:   "kvctl",
		Short: "Read, write, explain and repair a Sift store",
		Long: "Read, write, explain and repair a Sift store: kvctl COMMAND DIR [ARGS]\n\n" +
			"Exit codes: 0 success, 1 key not found, 2 failure, 3 corruption, 4 store locked, 130 interrupted.",
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.AddCommand(a.putCommand(), a.getCommand(), a.deleteCommand(), a.scanCommand(), a.countCommand(),
		a.importCommand(), a.exportCommand(), a.flushCommand(), a.compactCommand(), a.backupCommand(), a.verifyCommand(),
		a.statsCommand(), a.explainCommand(), a.inspectCommand(), a.salvageCommand())
	root.PersistentFlags().DurationVar(&a.wait, "wait", 0, "how long to wait for a locked store, such as 10s")
	root.SetFlagErrorFunc(flagError)
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	if err := execute(root, args); err != nil {
		return a.fail(err)
	}
	return 0
}

// execute runs the command that args name. Cobra would report success without
// acting on an argument in two cases, and execute makes both usage errors: for
// an argument that starts with "-test.", and for -h among other arguments.
func execute(root *cobra.Command, args []string) error {
	root.SetArgs(append([]string{}, args...)) // nil would mean os.Args
	cmd, rest, err := root.Find(args)
	if err != nil {
		return root.Execute() // a built-in command such as help, or an unknown one
	}
	cmd.InitDefaultHelpFlag()
	if err := cmdline.Check(cmd.Flags(), rest); err != nil {
		return flagError(cmd, err)
	}
	var helpErr error
	showHelp := cmd.HelpFunc()
	cmd.SetHelpFunc(func(cmd *cobra.Command, args []string) {
		if cmd.Flags().NArg() > 0 {
			helpErr = flagError(cmd, errors.New("-h and --help cannot be combined with other arguments"))
			return
		}
		showHelp(cmd, args)
	})
	if err := root.Execute(); err != nil {
		return err
	}
	return helpErr
}

func flagError(cmd *cobra.Command, err error) error {
	advice := ". Put -- before a key or value that starts with a dash"
	if errors.As(err, new(*pflag.InvalidValueError)) {
		advice = "" // the flag exists, so it was meant as a flag
	}
	return fmt.Errorf("%w\nSee '%s --help'%s", err, cmd.CommandPath(), advice)
}

// fail reports an error, with what to do about it, and returns its exit code.
func (a *app) fail(err error) int {
	a.logf("kvctl: %v", err)
	switch {
	case errors.Is(err, kv.ErrNotFound):
		return exitNotFound
	case errors.Is(err, errInterrupted):
		return exitInterrupted
	case errors.As(err, new(corruptionFound)):
		return exitCorrupt
	case errors.Is(err, kv.ErrCorrupt):
		a.logf("'kvctl salvage DIR NEWDIR' copies what is still readable into a new store.")
		return exitCorrupt
	case errors.Is(err, kv.ErrLocked):
		a.logf("Another program has the store open for writing. Stop it, or use --wait.\n" +
			"Commands that only read, such as get, export, verify and backup, work while it runs.")
		return exitLocked
	case errors.Is(err, kv.ErrStale):
		a.logf("The store has more files than kvctl may keep open. Raise 'ulimit -n', and run the command again.")
	}
	return exitFailure
}

// corruptionFound is the error of a command that completed, but found corruption.
type corruptionFound string

func (c corruptionFound) Error() string { return string(c) }

// logf writes a line to standard error. A failure there cannot be reported.
func (a *app) logf(format string, args ...any) { _, _ = fmt.Fprintf(a.stderr, format+"\n", args...) }

// command returns a command that takes from minArgs to maxArgs arguments.
func command(use, short string, minArgs, maxArgs int, run func(args []string) error) *cobra.Command {
	return &cobra.Command{
		Use: use, Short: short,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) < minArgs || len(args) > maxArgs {
				return fmt.Errorf("usage: %s", cmd.UseLine())
			}
			return nil
		},
		RunE: func(_ *cobra.Command, args []string) error { return run(args) },
	}
}

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
