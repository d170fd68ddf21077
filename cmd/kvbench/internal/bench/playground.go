package bench

import (
	"fmt"
	"io"

	"github.com/siftkv/siftkv/cmd/kvbench/internal/playground"
)

const playgroundUsage = `Usage: kvbench playground [flags]

Serves a page on which you can write to a small store and watch its lookups use
the filters. The store is in memory, and only this computer can reach the page.
`

func runPlayground(args []string, stdout io.Writer, _ *progress) error {
	f := newFlagSet("playground", playgroundUsage, stdout)
	port := f.Uint16("port", 0, "listen on this port `number` (default: any that is free)")
	f.Usage = func() { _, _ = fmt.Fprintf(stdout, "%s\n%s", playgroundUsage, f.FlagUsages()) }
	if err := f.parse(args); err != nil {
		return err
	}
	ctx, stop := catchSignals()
	defer stop()
	return playground.Serve(ctx, *port, stdout)
}
