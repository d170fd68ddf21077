// Command server times kvserver beside Redis under redis-benchmark, with the same
// durability, and prints a Markdown table of medians. It needs Linux.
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
	rounds   = pflag.Int("rounds", 5, "time each row `N` times, taking turns")
	only     = pflag.String("only", "", "only the rows that match `REGEXP`, such as 'GET.*32'")
	dir      = pflag.String("dir", "", "keep the servers' files under `DIR` (default: the temporary directory)")
)

// Reads and SETs draw from this many keys, of which about 86% are there.
const keys = 1_000_000

// A job is one operation, with the command that each server uses for it.
type job struct {
	title           string
	kvserver, redis string
	draws           int // the range of __rand_int__
	writes          bool
}

var value = strings.Repeat("v", 100)

var (
	set  = job{"SET", "SET key:__rand_int__ " + value, "SET key:__rand_int__ " + value, keys, true}
	fill = job{"", "BF.ADD seen __rand_int__", "SADD seen __rand_int__", keys, true}
	jobs = []job{
		{"GET", "GET key:__rand_int__", "GET key:__rand_int__", keys, false},
		{"BF.EXISTS, SISMEMBER", "BF.EXISTS seen __rand_int__", "SISMEMBER seen __rand_int__", keys, false},
		set,
		// The range is wide so that nearly every add is a write.
		{"BF.ADD, SADD", "BF.ADD fresh __rand_int__", "SADD fresh __rand_int__", 1000 * keys, true},
	}
)

func main() {
	pflag.Parse()
	fmt.Println("| Command | Sync | Pipeline | kvserver, ops/s | Redis, ops/s | Ratio | kvserver, ops/CPU s | Redis, ops/CPU s | Ratio |")
	fmt.Println("|---|---|--:|--:|--:|--:|--:|--:|--:|")
	for _, sync := range []string{"always", "no"} {
		if err := compare(sync); err != nil {
			fmt.Fprintln(os.Stderr, "server:", err)
			os.Exit(1)
		}
	}
}

func compare(sync string) (err error) {
	wanted, err := regexp.Compile(*only)
	if err != nil {
		return err
	}
	var servers []*server
	defer func() {
		for _, s := range servers {
			err = errors.Join(err, s.stop())
		}
	}()
	for _, j := range jobs {
		for _, pipeline := range []int{1, 32} {
			row := fmt.Sprintf("| %s | %s | %d |", j.title, sync, pipeline)
			if !wanted.MatchString(row) || sync == "no" && !j.writes {
				continue
			}
			for len(servers) < 2 {
				s, err := start(len(servers) == 1, sync)
				if err != nil {
					return err
				}
				servers = append(servers, s)
				if err := s.load(); err != nil {
					return err
				}
			}
			var rates, perCPU [2][]float64
			for turn := range 2 * *rounds {
				i := (turn + turn/2) % 2 // each goes first in every other round
				rate, efficiency, err := servers[i].time(j, pipeline)
				if err != nil {
					return err
				}
				rates[i], perCPU[i] = append(rates[i], rate), append(perCPU[i], efficiency)
			}
			fmt.Println(row + cells(rates) + cells(perCPU))
		}
	}
	return nil
}

func cells(samples [2][]float64) string {
	median := func(s []float64) float64 { return slices.Sorted(slices.Values(s))[len(s)/2] }
	ours, theirs := median(samples[0]), median(samples[1])
	return fmt.Sprintf(" %.0fk | %.0fk | %.2f |", ours/1e3, theirs/1e3, ours/theirs)
}

func (s *server) load() error {
	err := s.emptySet("seen", keys)
	for _, j := range []job{set, fill} {
		if err == nil {
			_, err = s.benchmark(j, 256, 2*keys)
		}
	}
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
	requests := 100_000
	if pipeline > 1 {
		requests = 1_600_000
	}
	if err := s.emptySet("fresh", requests); err != nil {
		return 0, 0, err
	}
	before, err := s.cpuOnceQuiet()
	if err != nil {
		return 0, 0, err
	}
	rate, err = s.benchmark(j, pipeline, requests)
	if err != nil {
		return 0, 0, err
	}
	after, err := s.cpuOnceQuiet()
	return rate, float64(requests) / (after - before).Seconds(), err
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
