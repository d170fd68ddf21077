package bench

import (
	"fmt"
	"io"
	"math"

	"github.com/siftkv/siftkv/cmd/kvbench/internal/playground"
)

const playgroundUsage = `Usage: kvbench playground [flags]

Serves a page on which you can write to a small store and watch its lookups use
the filters. The store is in memory, and only this computer can reach the page.
`

func runPlayground(args []string, stdout io.Writer, _ *progress) error {
	f := newFlagSet("playground", playgroundUsage, stdout)
	var port int64
	f.add("port", "", count(&port, 0, math.MaxUint16), "listen on this port `number` (default: any that is free)")
	f.Usage = func() { _, _ = fmt.Fprintf(stdout, "%s\n%s", playgroundUsage, f.FlagUsages()) }
	if err := f.parse(args); err != nil {
		return err
	}
	ctx, stop := catchSignals()
	defer stop()
	return playground.Serve(ctx, uint16(port), stdout)
}
