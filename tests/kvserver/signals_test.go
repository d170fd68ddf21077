//go:build unix

package kvserver_test

import (
	"bufio"
	"regexp"
	"syscall"
	"testing"
)

func TestSurvivesSIGHUP(t *testing.T) {
	s := start(t)
	must(t, s.cmd.Process.Signal(syscall.SIGHUP))
	w := s.dial(t)
	w.expect("SET k v", "+OK")
	must(t, w.Close())
	log := s.stop(syscall.SIGTERM)
	if !s.cmd.ProcessState.Success() {
		t.Errorf("%v: %s", s.cmd.ProcessState, log)
	}
}

func TestSurvivesTheReaderOfItsLog(t *testing.T) {
	cmd := command(t.TempDir())
	stderr, err := cmd.StderrPipe()
	must(t, err)
	must(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Process.Kill() })
	ready, err := bufio.NewReader(stderr).ReadString('\n')
	must(t, err)
	must(t, stderr.Close())

	s := &server{addr: regexp.MustCompile(`listen=(\S+)`).FindStringSubmatch(ready)[1]}
	w := s.dial(t)
	w.send("POST / HTTP/1.1\r\n") // which is logged
	equal(t, w.rest(), "")
	must(t, w.Close())
	w = s.dial(t)
	w.expect("PING", "+PONG")
	must(t, w.Close())
	must(t, cmd.Process.Signal(syscall.SIGTERM))
	must(t, cmd.Wait())
}
