package server

import (
	"bytes"
	"errors"

	"github.com/siftkv/siftkv/cmd/kvserver/internal/keyspace"
)

// replyError is an error whose text is the whole reply. Other errors get "ERR " in front.
type replyError string

func (e replyError) Error() string { return string(e) }

const (
	errSyntax     = replyError("ERR syntax error")
	errNotInteger = replyError("ERR value is not an integer or out of range")
	errNoAuth     = replyError("NOAUTH Authentication required.")
	errWrongType  = replyError("WRONGTYPE Operation against a key holding the wrong kind of value")
	errWrongDB    = replyError("ERR SELECT failed on this connection, and only database 0 exists: send SELECT 0 to use it")
)

// request is a request that has been read but not yet answered. The zero value is none.
type request struct {
	words [][]byte // nil after a protocol error
	cmd   *command // nil after any error
	args  [][]byte // the words after the command's name
	err   error
}

func (r *request) arrived() bool { return r.words != nil || r.err != nil }

// readRequest parses the next request, and makes the checks that come before it
// is run or queued.
func (c *conn) readRequest(r *request) {
	r.words, r.err = c.in.Next()
	if r.words == nil {
		return
	}
	cmd, args, err := c.server.commands.find(r.words, c.details.lastCommand.Load())
	switch {
	case err != nil:
		r.err = err
	case !c.authenticated && !cmd.public:
		r.err = errNoAuth
	case c.wrongDB && cmd.access != keyspace.NoAccess && !c.multi.selectsDB0():
		r.err = errWrongDB
	default:
		r.cmd = cmd
		r.args = args
	}
}

// dispatch answers a request. It returns false if the request must be tried again,
// either after awaitMemory or outside the event loop.
func (c *conn) dispatch(r *request) bool {
	switch {
	case r.err != nil && r.words != nil && c.in.Inline() && isHTTP(r.words):
		c.closing = true
		c.dropReason = "it sent an HTTP request"
		return true
	case !c.reserveReply(1): // a short reply is never refused after its command has run
		return false
	case r.err != nil && r.words != nil && isWord(r.words[0], "exec") && c.authenticated:
		c.endTransaction()
		c.fail(replyError("EXECABORT Transaction discarded because of: " + r.err.Error()))
	case r.err != nil:
		c.multi.abort()
		c.fail(r.err)
		c.closing = r.words == nil
	case c.multi != nil && !r.cmd.immediate:
		c.enqueue(r.cmd, r.args)
	default:
		return c.execute(r.cmd, r.args)
	}
	return c.endReply(false)
}

// isHTTP recognizes a refused inline request as a line of HTTP. A web page can make a
// browser post to a local port, and the lines of the body would run as commands.
func isHTTP(words [][]byte) bool {
	return len(words) == 3 && bytes.HasPrefix(words[2], []byte("HTTP/")) || isWord(words[0], "post") || isWord(words[0], "host:")
}

// call runs a command in the current Tx, and writes its reply or its error.
func (c *conn) call(cmd *command, args [][]byte) {
	start := len(c.out.Buf)
	c.meterCommand(cmd)
	c.meter.calls++
	err := cmd.checkKeys(args)
	if err == nil {
		err = c.begin(cmd.access)
	}
	if err == nil {
		err = cmd.run(c, args)
	}
	if err == nil {
		return
	}
	if unnamed, ok := errors.AsType[commandError](err); ok {
		err = cmd.nameIn(unnamed)
	}
	c.out.Buf = c.out.Buf[:start]
	c.fail(err)
}

func (c *conn) begin(access keyspace.Access) error {
	switch access {
	case keyspace.NoAccess:
		return nil
	case writes:
		return c.tx.Write()
	}
	return c.tx.Read()
}

func (c *conn) fail(err error) {
	var reply replyError
	switch {
	case errors.As(err, &reply):
	case errors.Is(err, keyspace.ErrWrongType):
		reply = errWrongType
	default:
		reply = replyError("ERR " + err.Error())
	}
	c.out.Error(string(reply))
}

func (c *conn) integer(n int) error {
	c.out.Int(int64(n))
	return nil
}

func (c *conn) ok() error {
	c.out.Simple("OK")
	return nil
}
