package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"regexp"
	"strconv"
)

const (
	defaultCacheBytes = 64 << 20
	largeValueBytes   = 1000
)

func measureMemory() error {
	fmt.Println("| Data | Keys | On disk | GET, ops/s | Peak resident memory |")
	fmt.Println("|--:|--:|--:|--:|--:|")
	for _, times := range *memory {
		s, err := start(*kvserver, "always", defaultCacheBytes)
		if err != nil {
			return err
		}
		if err := errors.Join(s.serveMoreThanTheCache(times), s.stop()); err != nil {
			return err
		}
	}
	return nil
}

// serveMoreThanTheCache loads values that do not compress, and reads them at random.
func (s *server) serveMoreThanTheCache(times int) error {
	const gets = 1_000_000
	count := times * defaultCacheBytes / largeValueBytes
	if err := s.pipe(func(w io.Writer) { writeRandomSets(w, count) }); err != nil {
		return err
	}
	if _, err := s.cpuOnceQuiet(); err != nil {
		return err
	}
	rate, err := s.benchmark(job{commands: same("GET key:__rand_int__"), draws: count}, 32, gets)
	if err != nil {
		return err
	}
	info, err := s.ask("INFO")
	if err != nil {
		return err
	}
	if numberAfter("keyspace_misses", info) != 0 || numberAfter("keyspace_hits", info) < gets {
		return fmt.Errorf("some keys were not found: %s", info)
	}
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", s.cmd.Process.Pid))
	if err != nil {
		return err
	}
	fmt.Printf("| %d × the cache | %dk | %d MiB | %.0fk | %d MiB |\n",
		times, count/1000, numberAfter("table_bytes", info)>>20, rate/1e3, numberAfter("VmHWM", string(status))>>10)
	return nil
}

// writeRandomSets names its keys as redis-benchmark does, and writes them in random order.
func writeRandomSets(w io.Writer, count int) {
	source, value := rand.NewChaCha8([32]byte{}), make([]byte, largeValueBytes)
	for _, i := range rand.New(source).Perm(count) {
		_, _ = source.Read(value)
		_, _ = fmt.Fprintf(w, "*3\r\n$3\r\nSET\r\n$16\r\nkey:%012d\r\n$%d\r\n%s\r\n", i, len(value), value) // pipe reports any error
	}
}

// pipe sends the requests that write produces, through redis-cli.
func (s *server) pipe(write func(io.Writer)) error {
	cmd := exec.Command("redis-cli", "-h", "127.0.0.1", "-p", s.port, "--pipe")
	stdin, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return err
	}
	buffered := bufio.NewWriterSize(stdin, 1<<20)
	write(buffered)
	return errors.Join(buffered.Flush(), stdin.Close(), cmd.Wait())
}

// numberAfter returns the number that follows a label and a colon, or -1.
func numberAfter(label, text string) int64 {
	if found := regexp.MustCompile(`(?m)^` + label + `:\s*(\d+)`).FindStringSubmatch(text); found != nil {
		if n, err := strconv.ParseInt(found[1], 10, 64); err == nil {
			return n
		}
	}
	return -1
}
