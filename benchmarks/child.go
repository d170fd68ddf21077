package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"

	"github.com/siftkv/siftkv/benchmarks/internal/result"
	"github.com/siftkv/siftkv/benchmarks/internal/work"
)

// jobVariable holds a child's job as JSON. The child prints its results the same way.
// With --build the child may be an older program, so the protocol can only grow.
const jobVariable = "SIFT_BENCHMARK_JOB"

// task is a job and the program that runs it.
type task struct {
	work.Job
	program string
	column  string // if set, replaces the engine's name in the results
}

// runAsChild starts a turn on reading a byte, and ends it by printing null.
func runAsChild(encoded string) error {
	var job work.Job
	if err := json.Unmarshal([]byte(encoded), &job); err != nil {
		return err
	}
	out := json.NewEncoder(os.Stdout)
	awaitTurn := func() error {
		_, err := os.Stdin.Read(make([]byte, 1))
		return err
	}
	if err := awaitTurn(); err != nil {
		return err
	}
	return job.Run(func(r result.Result) error { return out.Encode(r) }, func() error { return errors.Join(out.Encode(nil), awaitTurn()) })
}

// child is a job in a process of its own, so that no engine inherits another's
// heap or threads. Between its turns it is stopped, background work and all.
type child struct {
	task    task
	cmd     *exec.Cmd
	in      io.Writer
	results *json.Decoder
}

// startChild gives the job a new directory under parent, which turn removes in the end.
func startChild(ctx context.Context, job task, parent string) (c *child, err error) {
	job.Dir, err = os.MkdirTemp(parent, "sift-benchmark-")
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, os.Remove(job.Dir))
		}
	}()
	encoded, err := json.Marshal(job.Job)
	if err != nil {
		return nil, err
	}
	c = &child{task: job, cmd: exec.CommandContext(ctx, job.program)}
	c.cmd.Env = append(os.Environ(), jobVariable+"="+string(encoded))
	c.cmd.Stderr = os.Stderr
	// In the shell's process group, a stopped child is hung up on when the shell exits.
	c.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	c.in, err = c.cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	out, err := c.cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	c.results = json.NewDecoder(out)
	return c, c.cmd.Start()
}

// turn lets the child take one step, and reports whether it has more.
func (c *child) turn(collect func(result.Result)) (more bool, err error) {
	syscall.Sync() // or this engine would wait for the previous one's writes
	// If the child has died these fail, and so does the read below.
	_ = c.cmd.Process.Signal(syscall.SIGCONT)
	_, _ = c.in.Write([]byte{0})
	for {
		var r *result.Result
		switch err := c.results.Decode(&r); {
		case errors.Is(err, io.EOF):
			return false, errors.Join(c.cmd.Wait(), os.RemoveAll(c.task.Dir))
		case err != nil:
			return false, errors.Join(err, c.cmd.Process.Kill(), c.cmd.Wait(), os.RemoveAll(c.task.Dir))
		case r == nil:
			_ = c.cmd.Process.Signal(syscall.SIGSTOP) // likewise, at its next turn
			return true, nil
		default:
			r.Engine = cmp.Or(c.task.column, r.Engine)
			collect(*r)
		}
	}
}

// runSideBySide lets the jobs take turns, step by step, so that each work is
// timed for all of them within seconds. A shared machine drifts over minutes.
func runSideBySide(ctx context.Context, jobs []task, parent string, collect func(result.Result)) (failures error) {
	note := func(job task, err error) {
		if err != nil {
			failures = errors.Join(failures, fmt.Errorf("%s on %s: %w", cmp.Or(job.column, job.Engine), job.Dataset, err))
		}
	}
	var running []*child
	for _, job := range jobs {
		c, err := startChild(ctx, job, parent)
		note(job, err)
		if err == nil {
			running = append(running, c)
		}
	}
	for len(running) > 0 {
		c := running[0]
		more, err := c.turn(collect)
		running = running[1:]
		if more {
			running = append(running, c)
		}
		note(c.task, err)
	}
	return failures
}
