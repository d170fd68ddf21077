//go:build !unix

package server

import "net"

// directWriter writes nothing here, so every reply goes through the queue.
type directWriter struct{}

func (*directWriter) init(net.Conn) {}

func (*directWriter) write([]byte) int { return 0 }
