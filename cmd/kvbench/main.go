// Command kvbench shows how many disk reads a store's filters avoid.
package main

import (
	"os"

	"github.com/siftkv/siftkv/cmd/kvbench/internal/bench"
)

func main() { os.Exit(bench.Main(os.Args[1:], os.Stdout, os.Stderr)) }
