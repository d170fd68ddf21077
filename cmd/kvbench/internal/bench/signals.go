package bench

import (
	"context"
	"os"
	"os/signal"
	"syscall"
)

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
