package main

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"os/exec"

	"github.com/siftkv/siftkv/benchmarks/internal/result"
	"github.com/siftkv/siftkv/benchmarks/internal/work"
)

// jobVariable holds a child's job as JSON. The child prints its results the same way.
const jobVariable = "SIFT_BENCHMARK_JOB"

func runAsChild(encoded string) error {
	var job work.Job
	if err := json.Unmarshal([]byte(encoded), &job); err != nil {
		return err
	}
	out := json.NewEncoder(os.Stdout)
	return job.Run(func(r result.Result) error { return out.Encode(r) })
}

// runInChild gives a job a process of its own, so that no engine inherits
// another's heap or threads, and a new directory under parent, which it removes.
func runInChild(ctx context.Context, job work.Job, parent string, collect func(result.Result)) (err error) {
	if job.Dir, err = os.MkdirTemp(parent, "sift-benchmark-"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(job.Dir)) }()

	encoded, err := json.Marshal(job)
	if err != nil {
		return err
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, self)
	cmd.Env = append(os.Environ(), jobVariable+"="+string(encoded))
	cmd.Stderr = os.Stderr
	out, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	for results := json.NewDecoder(out); ; {
		var r result.Result
		if err := results.Decode(&r); errors.Is(err, io.EOF) {
			return cmd.Wait()
		} else if err != nil {
			return errors.Join(err, cmd.Process.Kill(), cmd.Wait())
		}
		collect(r)
	}
}
