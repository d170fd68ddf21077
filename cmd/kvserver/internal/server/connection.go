package server

import (
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"slices"
	"strings"
)

// redisVersion is what clients are told. They choose commands by it, and this is
// the first with CLIENT SETINFO.
const redisVersion = "7.2.0"

var connectionCommands = []command{
	{name: "ping", most: 1, run: (*conn).ping},
	{name: "echo", least: 1, most: 1, run: (*conn).ping},
	{name: "select", least: 1, most: 1, run: (*conn).selectCommand},
	{name: "client", least: 1, most: many, run: (*conn).client},
	{name: "hello", most: many, run: (*conn).hello, public: true},
	{name: "auth", least: 1, most: 2, run: (*conn).auth, public: true},
	{name: "quit", most: many, run: (*conn).quit, public: true, immediate: true},
}

func (c *conn) ping(args [][]byte) error {
	if len(args) == 0 {
		c.out.Simple("PONG")
	} else {
		c.bulk(args[0])
	}
	return nil
}

// selectCommand refuses other databases, since they would share their keys.
func (c *conn) selectCommand(args [][]byte) error {
	if _, err := intIn(args[0], 0, 0, errNotInteger, "ERR DB index is out of range"); err != nil {
		return err
	}
	return c.ok()
}

func (c *conn) quit([][]byte) error {
	c.closing = true
	return c.ok()
}

func (c *conn) auth(args [][]byte) error {
	user := []byte("default")
	if len(args) == 2 {
		user = args[0]
	} else if c.server.Password == "" {
		return refusal("ERR AUTH was given a password, but this server has none")
	}
	if err := c.logIn(user, args[len(args)-1]); err != nil {
		return err
	}
	return c.ok()
}

func (c *conn) logIn(user, password []byte) error {
	// Comparing hashes keeps the password's length out of the timing too.
	got, want := sha256.Sum256(password), sha256.Sum256([]byte(c.server.Password))
	if string(user) != "default" || c.server.Password != "" && subtle.ConstantTimeCompare(got[:], want[:]) == 0 {
		return refusal("WRONGPASS invalid username-password pair or user is disabled.")
	}
	c.welcome()
	return nil
}

func (c *conn) hello(args [][]byte) (err error) {
	protocol, name := int64(2), c.name
	if c.out.RESP3 {
		protocol = 3
	}
	if len(args) > 0 {
		protocol, err = intIn(args[0], 2, 3,
			"ERR Protocol version is not an integer or out of range", "NOPROTO unsupported protocol version")
		args = args[1:]
	}
	for len(args) > 0 && err == nil {
		switch {
		case is(args[0], "auth") && len(args) >= 3:
			err, args = c.logIn(args[1], args[2]), args[3:]
		case is(args[0], "setname") && len(args) >= 2:
			name, err = clientName(args[1])
			args = args[2:]
		default:
			err = refusal(fmt.Sprintf("ERR Syntax error in HELLO option '%s'", clip(args[0])))
		}
	}
	if err != nil {
		return err
	}
	if !c.authenticated {
		return errNoAuth
	}
	c.name, c.out.RESP3 = name, protocol == 3
	text := func(words ...string) {
		for _, word := range words {
			c.out.BulkString(word)
		}
	}
	c.out.Map(7)
	text("server", "kvserver", "version", redisVersion, "proto")
	c.out.Int(protocol)
	text("id")
	c.out.Int(c.id)
	text("mode", "standalone", "role", "master", "modules")
	c.out.Array(0)
	return nil
}

func clientName(arg []byte) (string, error) {
	if len(arg) > 1024 || slices.ContainsFunc(arg, func(b byte) bool { return b <= ' ' || b > '~' }) {
		return "", refusal("ERR Client names cannot contain spaces, newlines or special characters.")
	}
	return string(arg), nil
}

func (c *conn) client(args [][]byte) error {
	sub := lower(args[0])
	want, known := map[string]int{"id": 1, "getname": 1, "setname": 2, "setinfo": 3}[sub]
	switch {
	case !known:
		return unknownSubcommand("client", args[0])
	case len(args) != want:
		return fmt.Errorf("wrong number of arguments for 'client|%s' command", sub)
	case sub == "id":
		c.out.Int(c.id)
	case sub == "getname" && c.name == "":
		c.out.Null()
	case sub == "getname":
		c.out.BulkString(c.name)
	case sub == "setname":
		name, err := clientName(args[1])
		if err != nil {
			return err
		}
		c.name = name
		return c.ok()
	case is(args[1], "lib-name") || is(args[1], "lib-ver"):
		return c.ok()
	default:
		return refusal(fmt.Sprintf("ERR Unrecognized option '%s'", clip(args[1])))
	}
	return nil
}

func unknownSubcommand(name string, sub []byte) error {
	return refusal(fmt.Sprintf("ERR unknown subcommand '%s'. Try %s HELP.", clip(sub), strings.ToUpper(name)))
}
