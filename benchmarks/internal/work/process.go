package work

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"

	"github.com/siftkv/siftkv/benchmarks/internal/engine"
	"github.com/siftkv/siftkv/benchmarks/internal/result"
)

// RoundVariable is the environment variable that tells the program to call
// RunRound with the variable's value, and then to exit.
const RoundVariable = "SIFT_BENCHMARK_ROUND"

// inNewProcesses is a work each of whose rounds runs in a process of its own.
type inNewProcesses struct {
	prepare func(*session) error // if not nil, runs once in the job's process
	round   func(*session) error // reports one value for each of the work's rows
}

func (w inNewProcesses) run(s *session) error {
	if s.isRound {
		return w.round(s)
	}
	if w.prepare != nil {
		if err := w.prepare(s); err != nil {
			return err
		}
	}
	var rows []result.Result
	for range s.Rounds {
		results, err := s.spawnRound()
		if err != nil {
			return err
		}
		if rows == nil {
			rows = results
		}
		for i, r := range results {
			rows[i].Rounds = append(rows[i].Rounds, r.Value)
		}
	}
	for _, r := range rows {
		r.Value = quantile(r.Rounds, 0.5)
		if err := s.emit(r); err != nil {
			return err
		}
	}
	return nil
}

// roundRequest is the value of RoundVariable.
type roundRequest struct {
	Job  Job
	Work string
}

func (s *session) spawnRound() (results []result.Result, err error) {
	encoded, err := json.Marshal(roundRequest{s.Job, s.work.Name})
	if err != nil {
		return nil, err
	}
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(self)
	cmd.Env = append(os.Environ(), RoundVariable+"="+string(encoded))
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, err
	}
	err = json.Unmarshal(out, &results)
	return results, err
}

// RunRound runs one round of a work that needs a new process, and writes its results to out.
func RunRound(encoded string, out io.Writer) error {
	var request roundRequest
	if err := json.Unmarshal([]byte(encoded), &request); err != nil {
		return err
	}
	works, err := Select([]string{request.Work})
	if err != nil {
		return err
	}
	e, err := engine.Named(request.Job.Engine)
	if err != nil {
		return err
	}
	var results []result.Result
	s := &session{Job: request.Job, engine: e, work: works[0], isRound: true, emit: func(r result.Result) error {
		results = append(results, r)
		return nil
	}}
	if err := s.work.run(s); err != nil {
		return fmt.Errorf("%s: %w", s.work.Name, err)
	}
	return json.NewEncoder(out).Encode(results)
}
