package server

import "github.com/siftkv/siftkv/cmd/kvserver/internal/keyspace"

// commandTable lists every command.
var commandTable = []command{
	// Strings
	{name: "get", arity: 2, access: reads, keys: firstKey, run: (*conn).get, returnsValues: always, lookup: keyspace.String},
	{name: "mget", arity: -2, access: reads, keys: keyList, run: (*conn).mget, returnsValues: always},
	{name: "strlen", arity: 2, access: reads, keys: firstKey, run: (*conn).strlen},
	{name: "getrange", arity: 4, access: reads, keys: firstKey, run: (*conn).getRange, returnsValues: always},
	{name: "set", arity: -3, access: writes, keys: firstKey, run: (*conn).set, check: checkSet, returnsValues: setReturnsValue},
	{name: "setnx", arity: 3, access: writes, keys: firstKey, run: (*conn).msetNX},
	{name: "setex", arity: 4, access: writes, keys: firstKey, run: seconds.set},
	{name: "psetex", arity: 4, access: writes, keys: firstKey, run: millis.set},
	{name: "mset", arity: -3, access: writes, keys: keyValues, run: (*conn).mset, blind: true},
	{name: "msetnx", arity: -3, access: writes, keys: keyValues, run: (*conn).msetNX},
	{name: "getset", arity: 3, access: writes, keys: firstKey, run: (*conn).getSet, returnsValues: always},
	{name: "getex", arity: -2, access: writes, keys: firstKey, run: (*conn).getEx, returnsValues: always},
	{name: "getdel", arity: 2, access: writes, keys: firstKey, run: (*conn).getDel, returnsValues: always},
	{name: "delex", arity: -2, access: writes, keys: firstKey, run: (*conn).delEx, check: checkDelEx},
	{name: "append", arity: 3, access: writes, keys: firstKey, run: (*conn).appendCommand},
	{name: "setrange", arity: 4, access: writes, keys: firstKey, run: (*conn).setRange},

	// Counters
	{name: "incr", arity: 2, access: writes, keys: firstKey, run: incrCommand(1), lookup: keyspace.String},
	{name: "decr", arity: 2, access: writes, keys: firstKey, run: incrCommand(-1), lookup: keyspace.String},
	{name: "incrby", arity: 3, access: writes, keys: firstKey, run: incrCommand(1)},
	{name: "decrby", arity: 3, access: writes, keys: firstKey, run: incrCommand(-1)},
	{name: "incrbyfloat", arity: 3, access: writes, keys: firstKey, run: (*conn).incrByFloat},

	// Expiry
	{name: "expire", arity: -3, access: writes, keys: firstKey, run: seconds.expire},
	{name: "pexpire", arity: -3, access: writes, keys: firstKey, run: millis.expire},
	{name: "expireat", arity: -3, access: writes, keys: firstKey, run: unixSeconds.expire},
	{name: "pexpireat", arity: -3, access: writes, keys: firstKey, run: unixMillis.expire},
	{name: "ttl", arity: 2, access: reads, keys: firstKey, run: seconds.ttl},
	{name: "pttl", arity: 2, access: reads, keys: firstKey, run: millis.ttl},
	{name: "expiretime", arity: 2, access: reads, keys: firstKey, run: unixSeconds.ttl},
	{name: "pexpiretime", arity: 2, access: reads, keys: firstKey, run: unixMillis.ttl},
	{name: "persist", arity: 2, access: writes, keys: firstKey, run: (*conn).persist},

	// Keys
	{name: "exists", arity: -2, access: reads, keys: keyList, run: (*conn).exists},
	{name: "type", arity: 2, access: reads, keys: firstKey, run: (*conn).typeCommand},
	{name: "del", arity: -2, access: writes, keys: keyList, run: (*conn).del},
	{name: "unlink", arity: -2, access: writes, keys: keyList, run: (*conn).del},
	{name: "rename", arity: 3, access: writes, keys: twoKeys, run: (*conn).rename},
	{name: "renamenx", arity: 3, access: writes, keys: twoKeys, run: (*conn).renameNX},
	{name: "scan", arity: -2, access: reads, keys: allKeys, run: (*conn).scan, check: checkScan, slow: true},
	{name: "keys", arity: 2, access: reads, keys: allKeys, run: (*conn).keys, check: checkPattern, slow: true},
	{name: "dbsize", arity: 1, access: reads, keys: allKeys, run: (*conn).dbSize, slow: true},
	{name: "flushdb", arity: -1, access: writes, keys: allKeys, run: (*conn).flush},
	{name: "flushall", arity: -1, access: writes, keys: allKeys, run: (*conn).flush},

	// Transactions
	{name: "multi", arity: 1, run: (*conn).multiCommand, immediate: true},
	{name: "exec", arity: 1, run: (*conn).exec, immediate: true},
	{name: "discard", arity: 1, run: (*conn).discard, immediate: true},
	{name: "watch", arity: -2, access: reads, keys: keyList, run: (*conn).watchCommand, immediate: true},
	{name: "unwatch", arity: 1, run: (*conn).unwatch},

	// Bloom filters
	{name: "bf.reserve", arity: -4, access: writes, keys: filterKey, run: (*conn).bloomReserve},
	{name: "bf.add", arity: 3, access: writes, keys: filterKey, run: (*conn).bloomAdd},
	{name: "bf.madd", arity: -3, access: writes, keys: filterKey, run: (*conn).bloomMAdd},
	{name: "bf.insert", arity: -4, access: writes, keys: filterKey, run: (*conn).bloomInsert, check: checkInsert(parseBloomInsert)},
	{name: "bf.exists", arity: 3, access: readsFilters, keys: filterKey, run: existsCommand(keyspace.Bloom, false), lookup: keyspace.Bloom},
	{name: "bf.mexists", arity: -3, access: readsFilters, keys: filterKey, run: existsCommand(keyspace.Bloom, true)},
	{name: "bf.card", arity: 2, access: readsFilters, keys: filterKey, run: (*conn).bloomCard},
	{name: "bf.info", arity: -2, access: readsFilters, keys: filterKey, run: (*conn).bloomInfo},
	{name: "bf.scandump", arity: 3, access: readsFilters, keys: filterKey, run: (*conn).bloomDump, slow: true},
	{name: "bf.loadchunk", arity: 4, access: writes, keys: filterKey, run: bloomLoader.load, slow: true},

	// Cuckoo filters
	{name: "cf.reserve", arity: -3, access: writes, keys: filterKey, run: (*conn).cuckooReserve},
	{name: "cf.add", arity: 3, access: writes, keys: filterKey, run: cuckooAdd(false)},
	{name: "cf.addnx", arity: 3, access: writes, keys: filterKey, run: cuckooAdd(true)},
	{name: "cf.insert", arity: -4, access: writes, keys: filterKey, run: cuckooInsert(false), check: checkInsert(parseCuckooInsert)},
	{name: "cf.insertnx", arity: -4, access: writes, keys: filterKey, run: cuckooInsert(true), check: checkInsert(parseCuckooInsert)},
	{name: "cf.del", arity: 3, access: writes, keys: filterKey, run: (*conn).cuckooDel},
	{name: "cf.exists", arity: 3, access: readsFilters, keys: filterKey, run: existsCommand(keyspace.Cuckoo, false), lookup: keyspace.Cuckoo},
	{name: "cf.mexists", arity: -3, access: readsFilters, keys: filterKey, run: existsCommand(keyspace.Cuckoo, true)},
	{name: "cf.count", arity: 3, access: readsFilters, keys: filterKey, run: (*conn).cuckooCount},
	{name: "cf.info", arity: 2, access: readsFilters, keys: filterKey, run: (*conn).cuckooInfo},
	{name: "cf.scandump", arity: 3, access: readsFilters, keys: filterKey, run: (*conn).cuckooDump, slow: true},
	{name: "cf.loadchunk", arity: 4, access: writes, keys: filterKey, run: cuckooLoader.load, slow: true},

	// Connections
	{name: "ping", arity: -1, run: (*conn).ping, returnsValues: always},
	{name: "echo", arity: 2, run: (*conn).ping, returnsValues: always},
	{name: "select", arity: 2, run: (*conn).selectCommand, check: (*conn).checkSelect},
	{name: "hello", arity: -1, run: (*conn).hello, public: true},
	{name: "auth", arity: -2, run: (*conn).auth, public: true},
	{name: "quit", arity: -1, run: (*conn).quit, public: true, immediate: true},
	{name: "client", arity: -2},
	{name: "client|id", arity: 2, run: (*conn).clientID, help: "\nReturn the ID of this connection."},
	{name: "client|getname", arity: 2, run: (*conn).clientGetName, help: "\nReturn the name of this connection."},
	{name: "client|setname", arity: 3, run: (*conn).clientSetName, help: "<name>\nName this connection."},
	{name: "client|setinfo", arity: 4, run: (*conn).clientSetInfo, help: "(LIB-NAME|LIB-VER) <value>\nSay which library this connection uses."},
	{name: "client|info", arity: 2, run: (*conn).clientInfo, help: "\nDescribe this connection."},
	{name: "client|list", arity: -2, run: (*conn).clientList, slow: true, help: "[TYPE <type> | ID <id> ...]\nDescribe the connections."},

	// The server
	{name: "info", arity: -1, run: (*conn).info, slow: true},
	{name: "config", arity: -2},
	{name: "config|get", arity: -3, run: (*conn).configGet, help: "<pattern> [<pattern> ...]\nReturn the settings that match. To change a setting, restart kvserver with other flags."},
	{name: "command", arity: -1, run: (*conn).commandInfo, slow: true},
	{name: "command|info", arity: -2, run: (*conn).commandInfo, slow: true, help: "[<command> ...]\nReturn the arity, flags and key positions of commands."},
	{name: "command|count", arity: 2, run: (*conn).commandCount, help: "\nReturn the number of commands."},
	{name: "command|list", arity: -2, run: (*conn).commandList, help: "\nReturn the names of all commands."},
	{name: "command|docs", arity: -2, run: (*conn).commandDocs, help: "[<command> ...]\nReturn an empty map. kvserver's manual describes its commands."},
	{name: "memory", arity: -2},
	{name: "memory|usage", arity: -3, access: readsFilters, keys: firstKey, run: (*conn).memoryUsage, help: "<key> [SAMPLES <count>]\nReturn the bytes that a key and its value take."},
	// Monitoring tools ask for these. The replies are those of a Redis that has both turned off.
	{name: "slowlog", arity: -2},
	{name: "slowlog|len", arity: 2, run: (*conn).zero, help: "\nReturn 0. kvserver keeps no slow log."},
	{name: "slowlog|get", arity: -2, run: (*conn).emptyList, help: "[<count>]\nReturn an empty list."},
	{name: "latency", arity: -2},
	{name: "latency|latest", arity: 2, run: (*conn).emptyList, help: "\nReturn an empty list. kvserver has no latency monitor."},
}

// missingFeatures maps what kvserver leaves out to patterns for the names of its commands.
var missingFeatures = map[string]string{
	"hashes":               "hget* hset* hm[gs]et hdel hexists hincrby* hkeys hvals hlen hstrlen hscan hrandfield hexpire* hpexpire* httl hpttl hpersist",
	"lists":                "[lr]push* [lr]pop* b[lr]pop* lrange llen lindex linsert lrem lset ltrim lpos lmove lmpop blmove blmpop",
	"sets":                 "sadd srem smembers sismember smismember scard spop srandmember smove sscan sdiff* sinter* sunion*",
	"sorted sets":          "zadd zrem* zrange* zrev* zrank zscore zmscore zcard zcount zlexcount zincrby zpop* zmpop bzpop* bzmpop zscan zrandmember zdiff* zinter* zunion*",
	"streams":              "xadd xread* xrange xrevrange xlen xdel* xtrim xack* xclaim xautoclaim xgroup xinfo xpending xsetid",
	"bitmaps":              "[gs]etbit bitcount bitop bitpos bitfield*",
	"HyperLogLogs":         "pfadd pfcount pfmerge",
	"geospatial indexes":   "geoadd geodist geohash geopos georadius* geosearch*",
	"data of that type":    "json.* ts.* cms.* topk.* tdigest.* ft.* vadd vsim vrem",
	"scripts or functions": "eval eval_ro evalsha* script fcall* function",
	"pub/sub":              "publish spublish pubsub subscribe unsubscribe [ps]subscribe [ps]unsubscribe",
	"replication":          "replicaof slaveof sync psync replconf role wait waitaof failover",
	"clustering":           "cluster asking readonly readwrite migrate",
}
