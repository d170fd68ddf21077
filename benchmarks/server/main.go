// Command server times kvserver beside Redis under redis-benchmark, with the same
// durability, and prints a Markdown table of medians. With --memory it measures
// instead the memory that kvserver needs for far more data. It needs Linux.
package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"
)

var (
	kvserver = pflag.String("kvserver", "kvserver", "the kvserver `PROGRAM`")
	baseline = pflag.String("baseline", "", "also time an earlier kvserver `PROGRAM`, in the rows without expiry")
	memory   = pflag.IntSlice("memory", nil, "serve data that is `N,...` times the size of the cache, and print the peak memory")
	rounds   = pflag.Int("rounds", 5, "time each row `N` times, taking turns")
	requests = pflag.Int("requests", 1_600_000, "send `N` requests in a pipelined run, and a sixteenth of that in the others")
	only     = pflag.String("only", "", "only the rows that match `REGEXP`, such as 'GET.*32'")
	dir      = pflag.String("dir", "", "keep the servers' files under `DIR` (default: the temporary directory)")
)

// Reads and SETs draw from this many keys, of which about 86% are there.
const keys = 1_000_000

// commands holds the command that each server uses for one operation.
type commands struct{ kvserver, redis string }

func same(command string) commands { return commands{command, command} }

// A job is the rows of the table for one operation.
type job struct {
	title string
	commands
	preload   commands // run beforehand, so that most keys exist
	draws     int      // the range of __rand_int__
	writes    bool
	pipelines []int
}

var value = strings.Repeat("v", 100)

var (
	both, pipelined = []int{1, 32}, []int{32}

	fillStrings  = same("SET key:__rand_int__ " + value)
	fillCache    = same("SET cache:__rand_int__ " + value + " EX 3600")
	fillCounters = same("INCR counter:__rand_int__")
	fillSet      = commands{"BF.ADD seen __rand_int__", "SADD seen __rand_int__"}

	jobs = []job{
		{"GET", same("GET key:__rand_int__"), fillStrings, keys, false, both},
		{"BF.EXISTS, SISMEMBER", commands{"BF.EXISTS seen __rand_int__", "SISMEMBER seen __rand_int__"}, fillSet, keys, false, both},
		{"SET", fillStrings, fillStrings, keys, true, both},
		{"SET EX", fillCache, fillCache, keys, true, pipelined},
		{"INCR", fillCounters, fillCounters, keys, true, pipelined},
		// The range is wide so that nearly every add is a write.
		{"BF.ADD, SADD", commands{"BF.ADD fresh __rand_int__", "SADD fresh __rand_int__"}, commands{}, 1000 * keys, true, both},
	}
)

func main() {
	pflag.Parse()
	run := compareAll
	if *memory != nil {
		run = measureMemory
	}
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "server:", err)
		os.Exit(1)
	}
}

func compareAll() error {
	heading := "| Command | Sync | Pipeline | kvserver, ops/s | Redis, ops/s | Ratio | kvserver, ops/CPU s | Redis, ops/CPU s | Ratio |"
	if *baseline != "" {
		heading += " Baseline, ops/s | Ratio |"
	}
	fmt.Println(heading)
	fmt.Println("|---|---|" + strings.Repeat("--:|", strings.Count(heading, "|")-3))
	if err := compare("always"); err != nil {
		return err
	}
	return compare("no")
}

func compare(sync string) (err error) {
	wanted, err := regexp.Compile(*only)
	if err != nil {
		return err
	}
	programs := []string{*kvserver, redis}
	if *baseline != "" {
		programs = append(programs, *baseline)
	}
	var servers []*server
	defer func() {
		for _, s := range servers {
			err = errors.Join(err, s.stop())
		}
	}()
	for _, j := range jobs {
		for _, pipeline := range j.pipelines {
			row := fmt.Sprintf("| %s | %s | %d |", j.title, sync, pipeline)
			if !wanted.MatchString(row) || sync == "no" && !j.writes {
				continue
			}
			for len(servers) < len(programs) {
				// Redis holds all values in memory, so the cache gets room for them too.
				s, err := start(programs[len(servers)], sync, 512<<20)
				if err != nil {
					return err
				}
				servers = append(servers, s)
			}
			timed := servers
			if j.commands == fillCache { // the baseline may lack expiry
				timed = servers[:2]
			}
			cells, err := timeRow(timed, j, pipeline)
			if err != nil {
				return err
			}
			fmt.Println(row + cells)
		}
	}
	return nil
}

// timeRow is given kvserver, Redis, and perhaps the baseline.
func timeRow(servers []*server, j job, pipeline int) (string, error) {
	for _, s := range servers {
		if err := s.load(j.preload); err != nil {
			return "", err
		}
	}
	var rates, perCPU [3][]float64
	for round := range *rounds {
		for turn := range servers {
			i := (round + turn) % len(servers) // they take turns at going first
			rate, efficiency, err := servers[i].time(j, pipeline)
			if err != nil {
				return "", err
			}
			rates[i], perCPU[i] = append(rates[i], rate), append(perCPU[i], efficiency)
		}
	}
	row := cells(rates) + cells(perCPU)
	if len(servers) == 3 {
		row += fmt.Sprintf(" %.0fk | %.2f |", median(rates[2])/1e3, median(rates[0])/median(rates[2]))
	}
	return row, nil
}

func median(samples []float64) float64 { return slices.Sorted(slices.Values(samples))[len(samples)/2] }

func cells(samples [3][]float64) string {
	ours, theirs := median(samples[0]), median(samples[1])
	return fmt.Sprintf(" %.0fk | %.0fk | %.2f |", ours/1e3, theirs/1e3, ours/theirs)
}

func (s *server) load(c commands) error {
	if c == (commands{}) || s.loaded[c] {
		return nil
	}
	s.loaded[c] = true
	if c == fillSet {
		if err := s.emptySet("seen", keys); err != nil {
			return err
		}
	}
	if _, err := s.benchmark(job{commands: c, draws: keys}, 256, 2*keys); err != nil {
		return err
	}
	_, err := s.cpuOnceQuiet()
	return err
}

// emptySet makes a filter that will not need to grow. Redis creates its set on the first add.
func (s *server) emptySet(key string, capacity int) error {
	if _, err := s.ask("DEL", key); err != nil || s.isRedis {
		return err
	}
	_, err := s.ask("BF.RESERVE", key, "0.01", strconv.Itoa(capacity))
	return err
}

// time returns the operations per second, and per second of the
// server's CPU, which includes the background work that they caused.
func (s *server) time(j job, pipeline int) (rate, perCPU float64, err error) {
	count := *requests
	if pipeline == 1 {
		count /= 16
	}
	if err := s.emptySet("fresh", count); err != nil {
		return 0, 0, err
	}
	before, err := s.cpuOnceQuiet()
	if err != nil {
		return 0, 0, err
	}
	rate, err = s.benchmark(j, pipeline, count)
	if err != nil {
		return 0, 0, err
	}
	after, err := s.cpuOnceQuiet()
	return rate, float64(count) / (after - before).Seconds(), err
}

func (s *server) benchmark(j job, pipeline, requests int) (rate float64, err error) {
	command := j.kvserver
	if s.isRedis {
		command = j.redis
	}
	args := fmt.Sprintf("-h 127.0.0.1 -p %s --csv -c 50 -P %d -n %d -r %d %s", s.port, pipeline, requests, j.draws, command)
	out, err := exec.Command("redis-benchmark", strings.Fields(args)...).CombinedOutput()
	found := regexp.MustCompile(`(?m)^"[^"]*","([0-9.]+)"`).FindSubmatch(out)
	if err != nil || found == nil {
		return 0, errors.Join(fmt.Errorf("redis-benchmark %s: %s", args, out), err)
	}
	return strconv.ParseFloat(string(found[1]), 64)
}
