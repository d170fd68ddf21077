//go:build unix

package server

import (
	"net"
	"syscall"
)

// directWriter writes what a socket takes without waiting. Its fields stand in
// for a closure, which would be allocated for every reply.
type directWriter struct {
	raw     syscall.RawConn
	attempt func(fd uintptr) bool
	data    []byte
	written int
}

func (d *directWriter) init(socket net.Conn) {
	if s, ok := socket.(syscall.Conn); ok {
		d.raw, _ = s.SyscallConn() // without it, everything is queued
	}
	d.attempt = func(fd uintptr) bool {
		d.written, _ = syscall.Write(int(fd), d.data)
		return true
	}
}

// write returns how much it wrote. It leaves errors for the write of the rest.
func (d *directWriter) write(p []byte) int {
	if d.raw == nil {
		return 0
	}
	d.data, d.written = p, 0
	_ = d.raw.Write(d.attempt)
	d.data = nil
	return max(d.written, 0)
}
