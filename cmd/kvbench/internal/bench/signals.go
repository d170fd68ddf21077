package bench

import (
	"context"
	"os"
	"os/signal"
	"syscall"
)

// interruption is the error of a run that a signal stopped. Unlike the cause that
// signal.NotifyContext gives, it has the signal's number, for the exit code.
type interruption syscall.Signal

func (interruption) Error() string { return "interrupted" }

// catchSignals returns a context whose cause is an interruption. Later signals
// are ignored, so that a second Ctrl-C cannot interrupt the clean-up.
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
	return ctx, func() {
		signal.Stop(signals)
		cancel(nil)
	}
}
