// Command benchmarks times Sift beside other embedded key-value stores.
// README.md describes the method.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"runtime"
	"strings"
	"syscall"

	"github.com/spf13/pflag"

	"github.com/siftkv/siftkv/benchmarks/internal/result"
	"github.com/siftkv/siftkv/benchmarks/internal/work"
)

// On a larger dataset the engines run one after another, for lack of memory.
const maxSideBySideBytes = 512 << 20

func main() {
	var err error
	if request, isRound := os.LookupEnv(work.RoundVariable); isRound {
		err = work.RunRound(request, os.Stdout)
	} else if job, isChild := os.LookupEnv(jobVariable); isChild {
		err = runAsChild(job)
	} else {
		ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
		err = run(ctx, os.Args[1:], os.Stdout, log.New(os.Stderr, "", log.Ltime))
		stop()
	}
	if err != nil && !errors.Is(err, pflag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "benchmarks:", err)
		os.Exit(1)
	}
}

// run goes on after an engine fails, so that a long run keeps its other results.
func run(ctx context.Context, args []string, out io.Writer, progress *log.Logger) error {
	p, err := parseFlags(args)
	if err != nil {
		return err
	}
	machine, err := describeMachine()
	if err != nil {
		return err
	}
	all := result.Run{Args: args, Machine: machine}
	var failures error
	for jobs := p.jobs; len(jobs) > 0 && ctx.Err() == nil; {
		set, together := jobs[0].Dataset, 1
		for set.Bytes() <= maxSideBySideBytes && together < len(jobs) && jobs[together].Dataset == set {
			together++
		}
		progress.Print(set)
		failures = errors.Join(failures, runSideBySide(ctx, jobs[:together], p.dir, func(r result.Result) {
			progress.Printf("  %-17s %-26s %10.1f %s", r.Engine, r.Work, r.Value, r.Unit)
			all.Results = append(all.Results, r)
		}))
		jobs = jobs[together:]
		if p.jsonPath != "" {
			failures = errors.Join(failures, all.Write(p.jsonPath))
		}
	}
	if len(all.Results) > 0 {
		_, err = io.WriteString(out, result.Markdown(all.Results))
	}
	return errors.Join(failures, ctx.Err(), err)
}

func describeMachine() (string, error) {
	info, err := os.ReadFile("/proc/cpuinfo")
	cpu := runtime.GOARCH
	for line := range strings.Lines(string(info)) {
		if name, ok := strings.CutPrefix(line, "model name\t: "); ok {
			cpu = strings.TrimSpace(name)
		}
	}
	return fmt.Sprintf("%s, %d cores, %s", cpu, runtime.NumCPU(), runtime.Version()), err
}
