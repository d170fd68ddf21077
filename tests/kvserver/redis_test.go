package kvserver_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"
)

var redisSeeds = flag.Int("redis.seeds", 4, "how many random sequences to compare with Redis")

// maxStringBytes is the limit of both servers.
const maxStringBytes = 1 << 20

// startRedis runs the Redis that SIFT_TEST_REDIS_SERVER names.
func startRedis(t *testing.T) *server {
	path := os.Getenv("SIFT_TEST_REDIS_SERVER")
	if path == "" {
		t.Skip("set SIFT_TEST_REDIS_SERVER to the redis-server of Redis 8.8, as .ci/run does")
	}
	s := &server{addr: freeAddresses(t, 1)[0]}
	_, port, _ := net.SplitHostPort(s.addr)
	runUntilListening(t, s.addr, exec.Command(path, "--bind", "127.0.0.1", "--port", port, "--dir", t.TempDir(),
		"--save", "", "--proto-max-bulk-len", strconv.Itoa(maxStringBytes)))
	return s
}

// Each placeholder in a template becomes one of its choices, which may hold placeholders
// too. No expiry is near the present, so that no reply depends on timing.
var (
	placeholders = map[string][]string{
		"<key>":   {"a", "b", "c", "ab", "a*", "<empty>", "\xff\x00"},
		"<keys>":  {"<key>", "<key>", "<key> <keys>", strings.Repeat("<key> ", 20)},
		"<pairs>": {"<key> <value>", "<key> <value> <pairs>", strings.Repeat("<key> <value> ", 20)},
		"<value>": {"x", "y", "<empty>", "hello\r\nworld", "<int>", "<int>", "<float>"},
		"<int>":   {"0", "1", "-1", "7", "100", "9223372036854775807", "-9223372036854775808", "9223372036854775808", "+1", "01", "-0"},
		"<float>": {
			"0.1", "0.2", "-0.3", "10.50", ".5", "5.", "3.0e3", "1e-20", "-1e-20", "1e30", "123456789.123456789", "0x1.8p1", "0x10",
			"1e4932", "1e5000", "1e-5000", "0e99999", "inf", "-Infinity", "nan", "1e", "1_0", "0b1", "1p3", "\t1", "1\t",
		},
		"<index>":     {"0", "1", "2", "5", "-1", "-2", "-5", "-100", "100", "9223372036854775807", "-9223372036854775808"},
		"<offset>":    {"0", "1", "3", "20", "-1", strconv.Itoa(maxStringBytes)},
		"<s>":         {"<seconds>", "<seconds>", "<seconds>", "0", "-5"},
		"<ms>":        {"<seconds>000", "<seconds>700", "0", "-5"},
		"<at>":        {"9000000000", "9000000001", "9500000000", "9223372036854775", "9223372036854776", "1000", "0", "-5"},
		"<atms>":      {"9000000000000", "9000000000499", "9000000000500", "9223372036854775807", "1000", "0", "-5"},
		"<expiry>":    {"EX <s>", "px <ms>", "EXAT <at>", "PXAT <atms>"},
		"<option>":    {"<expiry>", "<expiry>", "NX", "xx", "GET", "KEEPTTL", "IFEQ <value>", "IFNE <value>"},
		"<condition>": {"", "", "", "NX", "XX", "gt", "LT", "<condition> <condition>"},
		"<pattern>":   {"*", "a*", "?", "[a-b]*", "[^a]", `a\*`, "*b", "c", "<empty>", "\xff*"},
		"<flush>":     {"FLUSHALL", "FLUSHDB", "FLUSHALL ASYNC", "FLUSHDB sync"},
		"<junk>":      {"junk", "<empty>", "0", "-1", "1.5", "NX", "GET", "PERSIST", "9223372036854775807", "-9223372036854775808"},
	}
	templates = []string{
		"GET <key>", "GET <key>", "MGET <keys>", "STRLEN <key>", "GETRANGE <key> <index> <index>",
		"SET <key> <value>", "SET <key> <int>", "SET <key> <value> <option>", "SET <key> <value> <option> <option>",
		"SET <key> <value> <option> <option> <option>", "SETNX <key> <value>", "SETEX <key> <s> <value>", "PSETEX <key> <ms> <value>",
		"MSET <pairs>", "MSETNX <pairs>", "GETSET <key> <value>", "GETDEL <key>",
		"GETEX <key>", "GETEX <key> <expiry>", "GETEX <key> PERSIST", "GETEX <key> <option> <option>",
		"DELEX <key>", "DELEX <key> IFEQ <value>", "DELEX <key> IFNE <value>",
		"APPEND <key> <value>", "SETRANGE <key> <offset> <value>",
		"INCR <key>", "DECR <key>", "INCRBY <key> <int>", "DECRBY <key> <int>", "INCRBYFLOAT <key> <float>", "INCRBYFLOAT <key> <value>",
		"EXPIRE <key> <s> <condition>", "PEXPIRE <key> <ms> <condition>", "EXPIREAT <key> <at> <condition>", "PEXPIREAT <key> <atms> <condition>",
		"TTL <key>", "PTTL <key>", "EXPIRETIME <key>", "PEXPIRETIME <key>", "PERSIST <key>",
		"EXISTS <keys>", "TYPE <key>", "DEL <keys>", "UNLINK <key>", "RENAME <key> <key>", "RENAMENX <key> <key>",
		"KEYS <pattern>", "SCAN 0 MATCH <pattern> COUNT 1000", "SCAN 0 COUNT 1000 TYPE string", "DBSIZE", "<flush>",
		"BF.ADD <key> item", "BF.ADD <key> other",
		"MULTI", "MULTI", "EXEC", "EXEC", "EXEC", "EXEC", "EXEC", "DISCARD", "WATCH <key>", "WATCH <keys>", "UNWATCH",
		"PING", "ECHO <value>", "CLIENT SETNAME <value>", "CLIENT GETNAME", "NOSUCH <key>",
	}
)

func expand(random *rand.Rand, template string) (words []string) {
	for word := range strings.SplitSeq(template, " ") {
		choices := placeholders[word]
		switch rest, isDuration := strings.CutPrefix(word, "<seconds>"); {
		case word == "":
		case word == "<empty>":
			words = append(words, "")
		case isDuration: // two of these hardly ever end within a minute of each other
			words = append(words, fmt.Sprint(1_000_000+random.IntN(1_000_000_000), rest))
		case choices != nil:
			words = append(words, expand(random, choices[random.IntN(len(choices))])...)
		default:
			words = append(words, word)
		}
	}
	return words
}

// randomCommand returns a command in which, now and then, an argument is missing, extra or wrong.
func randomCommand(random *rand.Rand) []string {
	words := expand(random, templates[random.IntN(len(templates))])
	if words[0] == "BF.ADD" || words[0] == "SCAN" || random.IntN(12) > 0 {
		return words
	}
	first := 1 + random.IntN(len(words))
	end := min(len(words), first+random.IntN(2))
	return slices.Replace(words, first, end, expand(random, strings.Repeat("<junk>", random.IntN(2)))...)
}

// reply is a reply as a tree.
type reply struct {
	text     string // with its type
	elements []reply
}

func (w *wire) replyTree() reply {
	kind, err := w.in.Peek(1)
	must(w.t, err)
	if kind[0] != '*' {
		return reply{text: w.reply()}
	}
	line, err := w.in.ReadString('\n')
	must(w.t, err)
	r := reply{text: strings.TrimSpace(line)}
	for n, _ := strconv.Atoi(r.text[1:]); n > 0; n-- {
		r.elements = append(r.elements, w.replyTree())
	}
	return r
}

func sortElements(r reply) {
	slices.SortFunc(r.elements, func(a, b reply) int { return strings.Compare(a.text, b.text) })
}

// agree reports whether kvserver's reply to a command is Redis's. A Redis set stands
// for a filter, keys may come in any order, and the servers read their clocks apart.
func agree(name string, ours, theirs reply) bool {
	switch name {
	case "BF.ADD":
		ours.text = strings.NewReplacer("#t", ":1", "#f", ":0").Replace(ours.text)
	case "TYPE":
		ours.text = strings.Replace(ours.text, "MBbloom--", "set", 1)
	case "KEYS":
		sortElements(theirs)
	case "SCAN":
		if len(theirs.elements) == 2 {
			sortElements(theirs.elements[1])
		}
	case "TTL", "PTTL", "EXPIRETIME", "PEXPIRETIME":
		unit := map[bool]int64{true: 1000, false: 1}[name[0] == 'P']
		a, _ := strconv.ParseInt(ours.text[1:], 10, 64)
		b, _ := strconv.ParseInt(theirs.text[1:], 10, 64)
		// The expiries from <at> and <atms> are later than those from <seconds>.
		if exact := strings.HasSuffix(name, "TIME") && b >= 9_000_000_000*unit; a > 0 && b > 0 && !exact {
			return max(a-b, b-a) < 30*unit
		}
	}
	return fmt.Sprint(ours) == fmt.Sprint(theirs)
}

// twin is a connection to each server.
type twin struct {
	ours, theirs *wire
	queued       []string // the names of the commands since MULTI
}

// play sends commands as one pipeline, and returns the first difference, if any.
func (c *twin) play(commands [][]string) (difference string) {
	var ours, theirs strings.Builder
	for _, words := range commands {
		ours.WriteString(request(words...))
		theirs.WriteString(request(slices.Concat([]string{strings.Replace(words[0], "BF.ADD", "SADD", 1)}, words[1:])...))
	}
	c.ours.send(ours.String())
	c.theirs.send(theirs.String())
	for _, words := range commands {
		name, got, want := words[0], c.ours.replyTree(), c.theirs.replyTree()
		same := agree(name, got, want)
		switch {
		case name == "EXEC" && got.text == want.text && len(want.elements) > 0:
			same = true
			for i, name := range c.queued {
				same = same && agree(name, got.elements[i], want.elements[i])
			}
		case name == "MULTI" && want.text == "+OK":
			c.queued = nil
		case want.text == "+QUEUED":
			c.queued = append(c.queued, name)
		}
		if !same {
			return fmt.Sprintf("%q\nkvserver: %.500q\n   Redis: %.500q", words, fmt.Sprint(got), fmt.Sprint(want))
		}
	}
	return ""
}

// Two clients take turns, so that each changes keys that the other watches.
func TestRedisAgreesOnRandomCommands(t *testing.T) {
	redis := startRedis(t)
	for seed := range *redisSeeds {
		protocol := 2 + seed%2
		t.Run(fmt.Sprintf("seed %d RESP%d", seed, protocol), func(t *testing.T) {
			s := start(t, "--no-sync", "--max-request", strconv.Itoa(maxStringBytes))
			redis.dial(t).expect("FLUSHALL", "+OK")
			var clients [2]twin
			for i := range clients {
				clients[i] = twin{ours: s.dial(t), theirs: redis.dial(t)}
				clients[i].ours.expect(fmt.Sprint("HELLO ", protocol), "…")
				clients[i].theirs.expect(fmt.Sprint("HELLO ", protocol), "…")
			}
			random := rand.New(rand.NewPCG(uint64(seed), 0))
			var history []string
			for range 4000 {
				client, commands := random.IntN(2), make([][]string, 1+random.IntN(12))
				for i := range commands {
					commands[i] = randomCommand(random)
					history = append(history, fmt.Sprintf("client %d: %.200s", client, fmt.Sprintf("%q", commands[i])))
				}
				if difference := clients[client].play(commands); difference != "" {
					t.Fatalf("%s\nin the last %d of:\n%s", difference, len(commands), strings.Join(history[max(0, len(history)-40):], "\n"))
				}
			}
		})
	}
}

// Proxies and cluster clients route by the arity and the positions of the keys.
func TestRedisAgreesOnTheShapeOfCommands(t *testing.T) {
	theirs, ours := startRedis(t).dial(t), start(t).dial(t)
	ours.send("COMMAND LIST\n")
	compared := 0
	for _, name := range ours.replyTree().elements {
		if strings.Contains(name.text, "f.") { // a filter command
			continue
		}
		var shapes [2]string
		for i, w := range []*wire{ours, theirs} {
			w.send("COMMAND INFO " + name.text[1:] + "\n")
			info := w.replyTree().elements[0].elements
			writes := slices.ContainsFunc(info[2].elements, func(flag reply) bool { return flag.text == "+write" })
			shapes[i] = fmt.Sprint(info[:2], info[3:6], writes, len(info))
		}
		equal(t, shapes[0], shapes[1])
		compared++
	}
	equal(t, compared > 60, true)
}
