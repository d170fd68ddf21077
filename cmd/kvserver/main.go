// Command kvserver serves a Sift store, and Bloom and cuckoo filters, to Redis
// clients. docs/kvserver.md is its manual.
package main

import (
	"os"

	"github.com/siftkv/siftkv/cmd/kvserver/internal/server"
)

func main() { os.Exit(server.Main(os.Args[1:], os.Stdout, os.Stderr)) }
