package server

import (
	"fmt"
	"os"
	"runtime"
	"runtime/metrics"
	"slices"
	"strings"
	"time"
)

type field struct {
	name  string
	value any
}

// infoSections lists the sections of INFO. Fields that Redis also has keep its names,
// since monitoring tools read them.
var infoSections = []struct {
	title  string
	fields func(c *conn) []field
}{
	{"Server", serverInfo}, {"Clients", clientsInfo}, {"Memory", memoryInfo}, {"Persistence", persistenceInfo},
	{"Stats", statsInfo}, {"Replication", replicationInfo}, {"CPU", cpuInfo}, {"Commandstats", commandsInfo},
	{"Filters", filtersInfo}, {"Store", storeInfo}, {"Keyspace", keyspaceInfo},
}

func (c *conn) info(args [][]byte) error {
	asked := func(word string) bool { return indexOf(args, word) >= 0 }
	all, usual := asked("all") || asked("everything"), len(args) == 0 || asked("default")
	var text []byte
	for _, section := range infoSections {
		if !all && !asked(section.title) && (!usual || section.title == "Commandstats") {
			continue
		}
		if len(text) > 0 {
			text = append(text, "\r\n"...)
		}
		text = fmt.Appendf(text, "# %s\r\n", section.title)
		for _, f := range section.fields(c) {
			text = fmt.Appendf(text, "%s:%s\r\n", f.name, strings.ReplaceAll(fmt.Sprint(f.value), "\n", " "))
		}
	}
	c.out.Text(text)
	return nil
}

func serverInfo(c *conn) []field {
	return []field{
		{"server_name", "kvserver"}, {"redis_version", redisVersion}, {"redis_mode", "standalone"},
		{"os", runtime.GOOS}, {"process_id", os.Getpid()}, {"tcp_port", c.server.port},
		{"uptime_in_seconds", int64(c.server.uptime() / time.Second)},
	}
}

func clientsInfo(c *conn) []field {
	s := c.server
	s.mu.Lock()
	defer s.mu.Unlock()
	return []field{
		{"connected_clients", len(s.clients)}, {"blocked_clients", 0}, {"maxclients", s.MaxClients},
		{"client_memory", s.budget.used.Load()}, {"max_client_memory", s.MaxClientBytes},
	}
}

func memoryInfo(*conn) []field {
	samples := []metrics.Sample{
		{Name: "/memory/classes/heap/objects:bytes"}, {Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"},
	}
	metrics.Read(samples)
	heap, held := samples[0].Value.Uint64(), samples[1].Value.Uint64()-samples[2].Value.Uint64()
	return []field{
		{"used_memory", heap}, {"used_memory_human", fmt.Sprintf("%.2fM", float64(heap)/(1<<20))},
		{"used_memory_rss", held}, {"maxmemory", 0}, {"maxmemory_policy", "noeviction"},
	}
}

func persistenceInfo(c *conn) []field {
	stats, status := c.tx.Stats(), "ok"
	if c.tx.WritesFailing() {
		status = "err"
	}
	return []field{
		{"loading", 0}, {"rdb_bgsave_in_progress", 0}, {"aof_enabled", 1}, {"aof_rewrite_in_progress", 0},
		{"aof_last_write_status", status}, {"appendfsync", fsyncPolicy(stats.NoSync)},
		{"disk_bytes", stats.Store.DiskBytes}, {"store_error", stats.Store.BackgroundError},
	}
}

func statsInfo(c *conn) []field {
	s, t := c.server, &c.server.traffic
	var calls int64
	for _, cmd := range s.commands.all {
		calls += cmd.stats.calls.Load()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return []field{
		{"total_connections_received", s.accepted}, {"rejected_connections", s.rejected}, {"total_commands_processed", calls},
		{"total_net_input_bytes", t.inputBytes.Load()}, {"total_net_output_bytes", t.outputBytes.Load()},
		{"keyspace_hits", t.hits.Load()}, {"keyspace_misses", t.misses.Load()}, {"evicted_keys", 0},
	}
}

func replicationInfo(*conn) []field { return []field{{"role", "master"}, {"connected_slaves", 0}} }

func commandsInfo(c *conn) (fields []field) {
	for _, cmd := range c.server.commands.all {
		if calls, usec := cmd.stats.calls.Load(), cmd.stats.nanoseconds.Load()/1000; calls > 0 {
			text := fmt.Sprintf("calls=%d,usec=%d,usec_per_call=%.2f", calls, usec, float64(usec)/float64(calls))
			fields = append(fields, field{"cmdstat_" + cmd.name, text})
		}
	}
	return fields
}

func filtersInfo(c *conn) []field {
	stats := c.tx.Stats()
	return []field{{"filters", stats.Filters}, {"filter_memory", stats.FilterBytes}, {"max_filter_memory", stats.MaxFilterBytes}}
}

func storeInfo(c *conn) []field {
	store := c.tx.Stats().Store
	return []field{
		{"tables", store.Tables}, {"table_bytes", store.TableBytes}, {"filter_policy", store.Filter},
		{"filter_bytes", store.FilterBytes}, {"bits_per_key", fmt.Sprintf("%.2f", store.BitsPerKey)},
		{"lookups", store.Lookups}, {"memtable_hits", store.MemtableHits},
		{"out_of_range", store.OutOfRange}, {"ruled_out", store.RuledOut}, {"false_positives", store.FalsePositives},
		{"found", store.Found}, {"deleted", store.Deleted},
		{"false_positive_rate", fmt.Sprintf("%.6f", store.FalsePositiveRate())},
		{"cache_hits", store.CacheHits}, {"block_reads", store.BlockReads},
		{"log_bytes", store.LogBytes}, {"flushes", store.Flushes}, {"compactions", store.Compactions},
	}
}

func keyspaceInfo(c *conn) []field {
	counts, err := c.server.space.EstimateKeys()
	switch {
	case err != nil: // the other sections matter most when the store is failing
		return []field{{"keyspace_error", err}}
	case counts.Keys == 0:
		return nil
	}
	return []field{{"db0", fmt.Sprintf("keys=%d,expires=%d,avg_ttl=%d", counts.Keys, counts.Expiring, counts.MeanTTLMillis)}}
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
		{"databases", 1}, {"maxclients", c.server.MaxClients}, {"maxmemory", 0}, {"maxmemory-policy", "noeviction"},
		{"proto-max-bulk-len", c.server.MaxRequestBytes}, {"slowlog-log-slower-than", -1}, {"latency-monitor-threshold", 0},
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

func (c *conn) zero([][]byte) error { return c.integer(0) }

func (c *conn) emptyList([][]byte) error {
	c.out.Array(0)
	return nil
}
