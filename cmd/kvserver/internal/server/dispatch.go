package server

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"github.com/siftkv/siftkv/cmd/kvserver/internal/keyspace"
)

// access is what a command needs of the keyspace.
type access int

const (
	none access = iota
	reads
	writes
)

// many stands for no limit on a command's arguments.
const many = 1 << 30

// command describes one command. Its function gets the arguments after the name,
// and either writes one reply or returns the error that is to be the reply.
type command struct {
	name        string
	least, most int
	access      access
	run         func(c *conn, args [][]byte) error

	public    bool          // it needs no password
	immediate bool          // MULTI does not queue it
	lookup    keyspace.Kind // it asks for one string, or that kind of filter about one item
}

var commands = index(connectionCommands, transactionCommands, infoCommands, keyCommands, scanCommands, bloomCommands, cuckooCommands, dumpCommands)

// index files commands in upper and lower case, since clients send one or the other.
func index(lists ...[]command) map[string]*command {
	byName := map[string]*command{}
	for _, list := range lists {
		for i := range list {
			byName[list[i].name], byName[strings.ToUpper(list[i].name)] = &list[i], &list[i]
		}
	}
	return byName
}

// refusal is an error whose text is the whole reply. Other errors get "ERR ".
type refusal string

func (r refusal) Error() string { return string(r) }

const (
	errSyntax     = refusal("ERR syntax error")
	errNotInteger = refusal("ERR value is not an integer or out of range")
	errNoAuth     = refusal("NOAUTH Authentication required.")
	errWrongType  = refusal("WRONGTYPE Operation against a key holding the wrong kind of value")
)

// errArity from a command becomes the usual reply, which names it.
var errArity = errors.New("wrong number of arguments")

func (cmd *command) arityError() error { return fmt.Errorf("%w for '%s' command", errArity, cmd.name) }

// request is one that has been read and not yet run. The zero value is none.
type request struct {
	args [][]byte
	cmd  *command // nil if there is an error
	err  error    // without args, a protocol error
}

func (r *request) arrived() bool { return r.args != nil || r.err != nil }

func (c *conn) readRequest(r *request) {
	if r.args, r.err = c.in.Next(); r.args != nil {
		r.cmd, r.err = c.resolve(r.args)
	}
}

func (c *conn) dispatch(r *request) {
	switch args, cmd, err := r.args, r.cmd, r.err; {
	case args == nil:
		c.fail(err)
		c.endReply(false)
		c.closing = true
	case err != nil && c.in.Inline() && isHTTP(args):
		c.server.Logger.Warn("dropped a client that speaks HTTP", "client", c.box.RemoteAddr())
		c.closing = true
	case err != nil:
		if c.multi != nil {
			c.multi.abort()
		}
		c.fail(err)
		c.endReply(false)
	case c.multi != nil && !cmd.immediate:
		c.enqueue(cmd, args[1:])
		c.endReply(false)
	default:
		stored := cmd.access != none || c.multi != nil && cmd.name == "exec"
		c.call(cmd, args[1:])
		c.endReply(stored)
	}
}

// resolve makes the checks that come before a command is run or queued.
func (c *conn) resolve(args [][]byte) (*command, error) {
	cmd := commands[string(args[0])]
	if cmd == nil {
		if cmd = commands[lower(args[0])]; cmd == nil {
			return nil, unknownCommand(args)
		}
	}
	if n := len(args) - 1; n < cmd.least || n > cmd.most {
		return nil, cmd.arityError()
	}
	if !c.authenticated && !cmd.public {
		return nil, errNoAuth
	}
	return cmd, nil
}

func unknownCommand(args [][]byte) error {
	text := fmt.Sprintf("unknown command '%s'", clip(args[0]))
	if len(args) > 1 {
		text += ", with args beginning with: "
	}
	for _, arg := range args[1:] {
		if len(text) > 256 {
			break
		}
		text += fmt.Sprintf("'%s' ", clip(arg))
	}
	return errors.New(text)
}

// isHTTP recognises a refused inline request as a line of HTTP. A web page can make a
// browser post to a local port, and the lines of the body would run as commands.
func isHTTP(args [][]byte) bool {
	return len(args) == 3 && bytes.HasPrefix(args[2], []byte("HTTP/")) || is(args[0], "post") || is(args[0], "host:")
}

func (c *conn) call(cmd *command, args [][]byte) {
	start := len(c.out.Buf)
	err := c.begin(cmd.access)
	if err == nil {
		err = cmd.run(c, args)
	}
	if err == nil {
		return
	}
	if errors.Is(err, errArity) {
		err = cmd.arityError()
	}
	c.out.Buf = c.out.Buf[:start]
	c.fail(err)
}

func (c *conn) begin(a access) error {
	switch a {
	case reads:
		return c.tx.Read()
	case writes:
		return c.tx.Write()
	}
	return nil
}

func (c *conn) fail(err error) {
	var r refusal
	switch {
	case errors.As(err, &r):
	case errors.Is(err, keyspace.ErrWrongType):
		r = errWrongType
	default:
		r = refusal("ERR " + err.Error())
	}
	c.out.Error(string(r))
}

func (c *conn) ok() error {
	c.out.Simple("OK")
	return nil
}
