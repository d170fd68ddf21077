package server

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/pflag"

	"github.com/siftkv/siftkv/cmd/kvserver/internal/keyspace"
)

// Main runs kvserver until it is told to stop. It returns the exit status: 1 for
// a failure, and 2 for a mistake in the arguments.
func Main(args []string, stdout, stderr io.Writer) int {
	// As in Redis, losing the terminal or the reader of the log does not stop the server.
	signal.Ignore(syscall.SIGHUP, syscall.SIGPIPE)
	o, err := parseFlags(args, stdout)
	if errors.Is(err, pflag.ErrHelp) {
		return 0
	}
	status := 2
	if err == nil {
		status = 1
		err = run(o, stderr)
	}
	if err == nil {
		return 0
	}
	_, _ = fmt.Fprintln(stderr, "kvserver:", err)
	return status
}

func run(o *options, stderr io.Writer) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	log := slog.New(slog.NewTextHandler(stderr, nil))
	o.config.Logger = log
	// The store logs every flush at the info level, which is too much for a server's log.
	o.space.Store.Logger = slog.New(slog.NewTextHandler(stderr, &slog.HandlerOptions{Level: slog.LevelWarn}))

	// Listening comes first, so that a busy port leaves no new store behind.
	network := "tcp"
	if o.address.IP.To4() != nil {
		network = "tcp4" // otherwise 0.0.0.0 would include IPv6
	}
	listener, err := net.ListenTCP(network, o.address)
	if err != nil {
		return err
	}
	start := time.Now()
	space, err := keyspace.Open(o.dir, o.space)
	if err != nil {
		return errors.Join(err, listener.Close())
	}
	wantedClients := o.config.MaxClients
	o.config.MaxClients = min(wantedClients, maxClientsForFileLimit())
	server := Start(listener, space, o.config)
	log.Info("ready", "listen", listener.Addr(), "dir", o.dir, "sync", !o.space.Store.NoSync,
		"tls", o.config.TLS != nil, "opened_in", time.Since(start).Round(time.Millisecond))
	if o.config.MaxClients < wantedClients {
		log.Warn("lowered --max-clients to fit the limit on open files (ulimit -n)", "max_clients", o.config.MaxClients)
	}

	<-ctx.Done()
	stop() // a second signal ends the process at once
	if err := errors.Join(server.Close(), space.Close()); err != nil {
		return err
	}
	log.Info("closed")
	return nil
}
