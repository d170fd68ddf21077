package kvserver_test

import (
	"strings"
	"testing"
)

func TestFailedSelectProtectsDatabase0(t *testing.T) {
	s := start(t)
	other := s.dial(t)
	other.expect("SET k 0", "+OK")
	for _, selectCommand := range []string{"SELECT 1", "SELECT one"} {
		w := s.dial(t)
		w.expect(selectCommand, "-ERR …")
		for _, command := range []string{"SET k 1", "GET k", "DEL k", "BF.ADD f x", "BF.EXISTS f x", "SCAN 0"} {
			w.expect(command, "-ERR …SELECT 0…")
		}
		w.expect("PING", "+PONG")
		w.expect("MULTI", "+OK")
		w.expect("SET k 1", "-ERR …SELECT 0…")
		w.expect("EXEC", "-EXECABORT …")
		w.expect("SELECT 0", "+OK")
		w.expect("GET k", "$0")
	}

	w := s.dial(t)
	w.expect("MULTI", "+OK")
	w.expect("SELECT 1", "-ERR DB index is out of range")
	w.expect("SET k 1", "-ERR …SELECT 0…")
	w.expect("EXEC", "-EXECABORT …")
	w.expect("MULTI", "+OK")
	w.expect("SELECT 0", "+QUEUED")
	w.expect("DISCARD", "+OK")
	w.expect("SET k 1", "-ERR …SELECT 0…")
	w.expect("MULTI", "+OK")
	w.expect("SELECT 0", "+QUEUED")
	w.expect("GET k", "+QUEUED")
	w.expect("EXEC", "[+OK $0]")
	w.expect("GET k", "$0")
}

func TestUnsupportedOptionAbortsTheTransaction(t *testing.T) {
	w := start(t).dial(t)
	for _, command := range []string{
		"SET a 1 IFDEQ 0", "DELEX a IFDNE 0", "HSET a f 1", "KEYS " + strings.Repeat("x", 1025),
		"CONFIG SET save 1", "CLIENT PAUSE 1", "COMMAND GETKEYS GET a",
		"BF.INSERT f CAP 10 ITEMS x", "CF.INSERT f CAP 10 ITEMS x",
		"SCAN 0 MATCH " + strings.Repeat("x", 1025),
		`MSET a 1 "\xffkvserver\x00v" 2`, `RENAME a "\xffkvserver\x00v"`, `INCR "\xffkvserver\x00v"`, `BF.ADD "\xffkvserver\x00v" x`,
	} {
		w.expect("MULTI", "+OK")
		w.expect(command, "-…")
		w.expect("SET b 2", "+QUEUED")
		w.expect("EXEC", "-EXECABORT …")
		w.expect("DEL a b f", ":0")
	}
}

// Client libraries recognize these errors by their text.
func TestErrorsHaveTheTextOfRedis(t *testing.T) {
	s := start(t, "--max-clients", "1")
	w := s.dial(t)
	w.expect("AUTH secret", "-ERR AUTH <password> called without any password configured for the default user. "+
		"Are you sure your configuration is correct?")
	w.expect("AUTH a b c", "-ERR syntax error")
	s.dial(t).expect("PING", "-ERR max number of clients reached")
}

func TestErrorsLeadSomewhere(t *testing.T) {
	w := start(t).dial(t)
	for name, subcommand := range map[string]string{"CLIENT": "SETNAME <name>", "CONFIG": "GET <pattern>", "COMMAND": "DOCS"} {
		w.expect(name+" FOO", "-ERR unknown subcommand 'FOO'. Try "+name+" HELP.")
		w.expect(name+" HELP", "[+"+name+" <subcommand> …+"+subcommand+"…+HELP +    Print this help.]")
	}
	for _, kind := range []string{"BF", "CF"} {
		w.expect(kind+".ADD "+kind+" x", ":1")
		w.expect(kind+".SCANDUMP "+kind+" 2", "-ERR invalid iterator: it belongs to no dump in progress; start again from 0")
	}
}
