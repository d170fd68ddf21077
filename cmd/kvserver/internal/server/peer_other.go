//go:build !linux

package server

// peerClosed reports whether the client is known to be gone. Without Linux's
// POLLRDHUP, only a failed write shows that.
func (s *bufferedSocket) peerClosed() bool { return s.failed() }
