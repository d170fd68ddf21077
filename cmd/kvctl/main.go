// Command kvctl reads, writes, explains and repairs a Sift store.
// docs/kvctl.md is its manual.
package main

import (
	"os"

	"github.com/siftkv/siftkv/cmd/kvctl/internal/ctl"
)

func main() { os.Exit(ctl.Main(os.Args[1:], os.Stdin, os.Stdout, os.Stderr)) }
