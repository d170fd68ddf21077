package main

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// server is a running kvserver or Redis, on a free port of the loopback address.
type server struct {
	cmd       *exec.Cmd
	isRedis   bool
	port, dir string
	loaded    map[commands]bool
}

const redis = "redis-server"

func start(program, sync string, cacheBytes int) (*server, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	s := &server{isRedis: program == redis, loaded: map[commands]bool{}, port: strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)}
	if err := listener.Close(); err != nil {
		return nil, err
	}
	s.dir, err = os.MkdirTemp(*dir, "sift-server-")
	if err != nil {
		return nil, err
	}
	if s.isRedis {
		s.cmd = exec.Command(program, "--bind", "127.0.0.1", "--port", s.port, "--dir", s.dir,
			"--save", "", "--appendonly", "yes", "--appendfsync", sync)
	} else {
		s.cmd = exec.Command(program, "--listen", "127.0.0.1:"+s.port, "--dir", s.dir,
			"--cache-size", strconv.Itoa(cacheBytes), "--no-sync="+strconv.FormatBool(sync == "no"))
	}
	if err := s.cmd.Start(); err != nil {
		return nil, errors.Join(err, os.RemoveAll(s.dir))
	}
	for range 100 {
		_, err = s.ask("PING")
		if err == nil {
			return s, nil
		}
		time.Sleep(50 * time.Millisecond)
	}
	return nil, errors.Join(err, s.stop())
}

func (s *server) stop() error {
	err := s.cmd.Process.Signal(os.Interrupt)
	return errors.Join(err, s.cmd.Wait(), os.RemoveAll(s.dir))
}

func (s *server) ask(words ...string) (string, error) {
	out, err := exec.Command("redis-cli", append([]string{"-e", "-h", "127.0.0.1", "-p", s.port}, words...)...).CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%s: %w: %s", words, err, out)
	}
	return string(out), nil
}

// cpuOnceQuiet waits for compactions and rewrites of the append-only file to end,
// so that neither server's work spills into the other's turn. It returns the CPU
// time of the server's threads and of the children that it has waited for.
func (s *server) cpuOnceQuiet() (time.Duration, error) {
	for last := time.Duration(-1); ; time.Sleep(60 * time.Millisecond) {
		info, err := s.ask("INFO", "persistence")
		if err != nil {
			return 0, err
		}
		stat, err := os.ReadFile(filepath.Join("/proc", strconv.Itoa(s.cmd.Process.Pid), "stat"))
		if err != nil {
			return 0, err
		}
		var used time.Duration
		_, afterName, _ := strings.Cut(string(stat), ") ")
		for _, field := range strings.Fields(afterName)[11:15] {
			ticks, err := strconv.Atoi(field)
			if err != nil {
				return 0, err
			}
			used += time.Duration(ticks) * 10 * time.Millisecond
		}
		if used == last && !strings.Contains(info, "aof_rewrite_in_progress:1") {
			return used, nil
		}
		last = used
	}
}
