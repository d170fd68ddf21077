package server

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"time"
)

var infoCommands = []command{
	{name: "info", maxArgs: unlimited, run: (*conn).info},
	{name: "config", minArgs: 1, subcommands: []command{
		{name: "config|get", minArgs: 1, maxArgs: unlimited, run: (*conn).configGet, help: "<pattern> [<pattern> ...]\nReturn the settings that match. To change a setting, restart kvserver with other flags."},
	}},
	{name: "command", run: (*conn).commandCommand, subcommands: []command{
		{name: "command|docs", maxArgs: unlimited, run: (*conn).commandDocs, help: "[<command> ...]\nReturn an empty map. kvserver's manual lists its commands."},
	}},
}

type field struct {
	name  string
	value any
}

func (c *conn) info(args [][]byte) error {
	s, stats := c.server, c.tx.Stats()
	store := stats.Store
	s.mu.Lock()
	clients, accepted := len(s.clients), s.accepted
	s.mu.Unlock()

	var text strings.Builder
	section := func(title string, fields ...field) {
		if len(args) > 0 && !slices.ContainsFunc(args, func(arg []byte) bool {
			return isWord(arg, title) || isWord(arg, "all") || isWord(arg, "default") || isWord(arg, "everything")
		}) {
			return
		}
		if text.Len() > 0 {
			text.WriteString("\r\n")
		}
		text.WriteString("# " + title + "\r\n")
		for _, f := range fields {
			text.WriteString(f.name + ":" + strings.ReplaceAll(fmt.Sprint(f.value), "\n", " ") + "\r\n")
		}
	}
	section("Server", []field{
		{"server_name", "kvserver"}, {"redis_version", redisVersion}, {"redis_mode", "standalone"},
		{"process_id", os.Getpid()}, {"uptime_in_seconds", int64(time.Since(s.started).Seconds())},
	}...)
	section("Clients", []field{
		{"connected_clients", clients}, {"maxclients", s.MaxClients}, {"total_connections_received", accepted},
		{"client_memory", s.budget.used.Load()}, {"max_client_memory", s.MaxClientBytes},
	}...)
	section("Persistence", []field{{"loading", 0}, {"appendfsync", fsyncPolicy(stats.NoSync)}, {"store_error", store.BackgroundError}}...)
	section("Filters", []field{
		{"filters", stats.Filters}, {"filter_memory", stats.FilterBytes}, {"max_filter_memory", stats.MaxFilterBytes},
	}...)
	section("Store", []field{
		{"tables", store.Tables}, {"table_bytes", store.TableBytes}, {"filter_policy", store.Filter},
		{"filter_bytes", store.FilterBytes}, {"bits_per_key", fmt.Sprintf("%.2f", store.BitsPerKey)},
		{"lookups", store.Lookups}, {"memtable_hits", store.MemtableHits},
		{"out_of_range", store.OutOfRange}, {"ruled_out", store.RuledOut}, {"false_positives", store.FalsePositives},
		{"found", store.Found}, {"deleted", store.Deleted},
		{"false_positive_rate", fmt.Sprintf("%.6f", store.FalsePositiveRate())},
		{"cache_hits", store.CacheHits}, {"block_reads", store.BlockReads},
		{"log_bytes", store.LogBytes}, {"flushes", store.Flushes}, {"compactions", store.Compactions},
	}...)
	c.out.BulkString(text.String())
	return nil
}

func fsyncPolicy(noSync bool) string {
	if noSync {
		return "no"
	}
	return "always"
}

// configGet knows the settings that clients and tools ask about.
func (c *conn) configGet(patterns [][]byte) error {
	settings := slices.DeleteFunc([]field{
		{"save", ""}, {"appendonly", "yes"}, {"appendfsync", fsyncPolicy(c.tx.Stats().NoSync)},
		{"databases", 1}, {"maxclients", c.server.MaxClients},
		{"bf-error-rate", defaultBloom.Rate}, {"bf-initial-size", defaultBloom.Capacity},
		{"bf-expansion-factor", defaultBloom.Expansion},
		{"cf-initial-size", defaultCuckoo.Capacity}, {"cf-bucket-size", defaultCuckoo.BucketSize},
		{"cf-max-iterations", defaultCuckoo.MaxKicks}, {"cf-expansion-factor", defaultCuckoo.Expansion},
		{"cf-max-expansions", maxCuckooLayers},
	}, func(f field) bool {
		return !slices.ContainsFunc(patterns, func(pattern []byte) bool { return match(lower(pattern), f.name) })
	})
	c.out.Map(len(settings))
	for _, f := range settings {
		c.out.BulkString(f.name)
		c.out.BulkString(fmt.Sprint(f.value))
	}
	return nil
}

// commandCommand describes nothing, which is enough for the clients that ask.
func (c *conn) commandCommand([][]byte) error {
	c.out.Array(0)
	return nil
}

func (c *conn) commandDocs([][]byte) error {
	c.out.Map(0)
	return nil
}
