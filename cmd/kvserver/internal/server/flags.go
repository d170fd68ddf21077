package server

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"os"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/pflag"

	"github.com/siftkv/siftkv/cmd/internal/amount"
	"github.com/siftkv/siftkv/cmd/internal/cmdline"
	"github.com/siftkv/siftkv/cmd/kvserver/internal/keyspace"
	"github.com/siftkv/siftkv/kv"
)

const passwordVariable = "KVSERVER_PASSWORD"

const usage = `kvserver serves a Sift store, and Bloom and cuckoo filters, to Redis clients.

Usage: kvserver --dir DIR [flags]

%s
The password may also come from ` + passwordVariable + `.
`

type options struct {
	dir     string
	address *net.TCPAddr
	space   keyspace.Options
	config  Config
}

// size is a flag that takes a number of bytes, up to a limit.
type size struct{ bytes, limit int64 }

func (s *size) String() string {
	return strings.NewReplacer(".0 ", "", " ", "").Replace(humanize.IBytes(uint64(s.bytes)))
}
func (s *size) Type() string { return "SIZE" }

func (s *size) Set(text string) error {
	n, ok := amount.Size(text, 1<<10, math.MaxInt64)
	if !ok {
		return errors.New("want a size of at least 1KiB, such as 64MiB")
	}
	if n > s.limit {
		return fmt.Errorf("the maximum is %s", &size{bytes: s.limit})
	}
	s.bytes = n
	return nil
}

func parseFlags(args []string, help io.Writer) (*options, error) {
	o := options{config: Config{AuthTimeout: 30 * time.Second, LingerTimeout: 2 * time.Second, TimeSlice: 10 * time.Millisecond}}
	cache, filters := size{64 << 20, math.MaxInt}, size{1 << 30, math.MaxInt}
	request, unread := size{64 << 20, kv.MaxValueSize}, size{256 << 20, math.MaxInt}
	clientMemory := size{384 << 20, math.MaxInt}

	f := pflag.NewFlagSet("kvserver", pflag.ContinueOnError)
	f.SortFlags = false
	f.SetOutput(io.Discard)
	f.StringVar(&o.dir, "dir", "", "keep the store in `DIR`, which is created if it is missing")
	listen := f.String("listen", "127.0.0.1:6379", "listen on `HOST:PORT`; an address other than loopback needs a password")
	f.BoolVar(&o.space.Store.NoSync, "no-sync", false, "reply without waiting for fsync; writes survive SIGKILL, but not a power failure")
	passwordFile := f.String("password-file", "", "require the password in `FILE`")
	certFile := f.String("tls-cert", "", "accept only TLS, with the certificate chain in the PEM `FILE`")
	keyFile := f.String("tls-key", "", "the certificate's private key, in the PEM `FILE`")
	f.Var(&cache, "cache-size", "memory for caching strings and the store's blocks")
	f.Var(&filters, "max-filter-memory", "limit on the memory of all BF and CF filters")
	f.Var(&request, "max-request", "limit on the size of one request, and of the commands that one MULTI queues")
	f.Var(&unread, "max-unread", "limit on the replies that one client has not read")
	f.Var(&clientMemory, "max-client-memory", "limit on all clients' buffers together; the default rises with the two limits above")
	f.IntVar(&o.config.MaxQueued, "max-queued", 100_000, "limit one MULTI to `N` commands")
	f.IntVar(&o.config.MaxClients, "max-clients", 10_000, "limit connections to `N`")

	err := cmdline.Parse(f, args)
	switch {
	case errors.Is(err, pflag.ErrHelp):
		_, _ = fmt.Fprintf(help, usage, f.FlagUsages())
		return nil, err
	case err != nil:
		return nil, fmt.Errorf("%w (see --help)", err)
	case f.NArg() > 0:
		return nil, fmt.Errorf("unexpected argument %q (see --help)", f.Arg(0))
	case o.dir == "":
		return nil, errors.New("--dir is required (see --help)")
	case o.config.MaxQueued < 1 || o.config.MaxClients < 1:
		return nil, errors.New("--max-queued and --max-clients must be at least 1")
	case (*certFile == "") != (*keyFile == ""):
		return nil, errors.New("--tls-cert and --tls-key must be given together")
	case f.Changed("max-client-memory") && clientMemory.bytes < max(4*request.bytes, 4<<20):
		return nil, errors.New("--max-client-memory must be at least 4MiB, and four times --max-request")
	}
	if !f.Changed("max-client-memory") {
		// One client may have a request, a transaction and unread replies at once.
		oneClient := 2*request.bytes + min(unread.bytes, math.MaxInt-2*request.bytes)
		clientMemory.bytes = max(clientMemory.bytes, oneClient, 4*request.bytes)
	}
	o.config.MaxClientBytes = int(clientMemory.bytes)
	o.space.RowCacheSize = min(cache.bytes/2, keyspace.MaxRowCacheSize)
	o.space.Store.CacheSize = cache.bytes - o.space.RowCacheSize
	o.space.MaxFilterBytes = filters.bytes
	o.config.MaxRequestBytes = int(request.bytes)
	o.config.MaxUnreadBytes = int(unread.bytes)

	o.config.Password, err = readPassword(*passwordFile)
	if err != nil {
		return nil, err
	}
	o.address, err = net.ResolveTCPAddr("tcp", *listen)
	if err != nil {
		return nil, fmt.Errorf("--listen: %w", err)
	}
	if !o.address.IP.IsLoopback() && o.config.Password == "" {
		return nil, fmt.Errorf("%q is not a loopback address, so it needs a password: use --password-file or %s", *listen, passwordVariable)
	}
	if *certFile != "" {
		cert, err := tls.LoadX509KeyPair(*certFile, *keyFile)
		if err != nil {
			return nil, fmt.Errorf("--tls-cert and --tls-key: %w", err)
		}
		o.config.TLS = &tls.Config{Certificates: []tls.Certificate{cert}}
	}
	return &o, nil
}

// readPassword reads a file or the environment. No flag takes the password itself,
// because any user can see a process's arguments.
func readPassword(file string) (string, error) {
	if file == "" {
		return os.Getenv(passwordVariable), nil
	}
	data, err := os.ReadFile(file)
	if err != nil {
		return "", fmt.Errorf("--password-file: %w", err)
	}
	password := strings.TrimRight(string(data), "\r\n")
	if password == "" {
		return "", fmt.Errorf("--password-file: %s is empty", file)
	}
	return password, nil
}
