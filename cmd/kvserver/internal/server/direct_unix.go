//go:build unix

package server

import (
	"net"
	"syscall"
)

// directWriter writes as much as a socket accepts without blocking. It passes data
// through its fields, because a closure would be allocated for every reply.
type directWriter struct {
	raw     syscall.RawConn
	attempt func(fd uintptr) bool
	data    []byte
	written int
}

func (d *directWriter) init(socket net.Conn) {
	if s, ok := socket.(syscall.Conn); ok {
		d.raw, _ = s.SyscallConn() // if this fails, all output is queued
	}
	d.attempt = func(fd uintptr) bool {
		d.written, _ = syscall.Write(int(fd), d.data)
		return true
	}
}

// write returns how much it wrote. It ignores errors, since writing the rest repeats them.
func (d *directWriter) write(p []byte) int {
	if d.raw == nil {
		return 0
	}
	d.data = p
	d.written = 0
	_ = d.raw.Write(d.attempt)
	d.data = nil
	return max(d.written, 0)
}
