//go:build !linux

package server

import "github.com/siftkv/siftkv/cmd/kvserver/internal/keyspace"

// eventLoop exists only on Linux. Here every connection stays on its own goroutine.
type eventLoop struct{}

func newEventLoop(*keyspace.Tx) *eventLoop { return nil }

func (*eventLoop) serve(*conn) {}
func (*eventLoop) run()        {}
func (*eventLoop) stop()       {}
