//go:build !linux

package server

import "github.com/siftkv/siftkv/cmd/kvserver/internal/keyspace"

// loop exists only on Linux. Here every connection stays with its goroutine.
type loop struct{}

func newLoop(*keyspace.Tx) *loop { return nil }

func (*loop) serve(*conn) {}
func (*loop) run()        {}
func (*loop) stop()       {}
