//go:build unix

package main_test

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"
)

func numberedKeys(count int) io.Reader {
	var keys []byte
	for i := range count {
		keys = fmt.Appendf(keys, "%07d\n", i)
	}
	return bytes.NewReader(keys)
}

func TestInterruptedImportLeavesNothing(t *testing.T) {
	dir := t.TempDir()
	// With so small a memtable the whole import would need thousands of syncs.
	cmd := exec.Command("kvctl", "import", dir, "-", "--format", "lines", "--memtable-size", "1KiB")
	cmd.Stdin = numberedKeys(200_000)
	pipe, err := cmd.StderrPipe()
	must(t, err, cmd.Start())
	var stderr string
	for lines := bufio.NewScanner(pipe); lines.Scan(); stderr = lines.Text() {
		if strings.HasPrefix(lines.Text(), "created") {
			must(t, cmd.Process.Signal(os.Interrupt))
		}
	}
	if err := cmd.Wait(); cmd.ProcessState.ExitCode() != 130 {
		t.Fatalf("%v: %s", err, stderr)
	}
	var keys bytes.Buffer
	run(t, nil, io.Discard, "verify", dir)
	run(t, nil, &keys, "scan", dir)
	if keys.Len() > 0 || !strings.Contains(stderr, "nothing was imported: interrupted") {
		t.Errorf("said %q, and the store has %.50q", stderr, &keys)
	}
}

func TestClosedPipe(t *testing.T) {
	dir := t.TempDir()
	r, closed, err := os.Pipe()
	must(t, err, r.Close())
	defer func() { must(t, closed.Close()) }()

	put := exec.Command("kvctl", "put", dir, "k", "v")
	put.Stderr = closed
	must(t, put.Run())

	var stderr strings.Builder
	export := exec.Command("kvctl", "export", dir)
	export.Stdout, export.Stderr = closed, &stderr
	if err := export.Run(); err == nil || stderr.Len() > 0 {
		t.Errorf("want a silent end, got %v and %q", err, &stderr)
	}
}
