package server

import "golang.org/x/sys/unix"

// peerClosed reports whether the client has closed its side of the connection,
// even if some of its input is still unread.
func (s *bufferedSocket) peerClosed() (closed bool) {
	if s.direct.raw == nil {
		return false
	}
	err := s.direct.raw.Control(func(fd uintptr) {
		n, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLRDHUP}}, 0) // after an error, the next call tells
		closed = n > 0
	})
	return closed || err != nil
}
