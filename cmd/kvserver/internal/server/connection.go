package server

import (
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
)

// redisVersion is the version reported to clients, which choose their commands by it.
// It is the first version that has CLIENT SETINFO.
const redisVersion = "7.2.0"

func (c *conn) ping(args [][]byte) error {
	switch len(args) {
	case 0:
		c.out.Simple("PONG")
	case 1:
		c.bulk(args[0])
	default:
		return errArity
	}
	return nil
}

// checkSelect refuses every database but 0. Some clients carry on after that error,
// and would overwrite the keys of database 0, so their data commands fail from then on.
func (c *conn) checkSelect(args [][]byte) error {
	_, err := intIn(args[0], 0, 0, errNotInteger, "ERR DB index is out of range")
	if err != nil {
		c.wrongDB = true
	} else if c.multi != nil {
		c.multi.hasSelect = true
	}
	return err
}

func (c *conn) selectCommand(args [][]byte) error {
	if err := c.checkSelect(args); err != nil {
		return err
	}
	c.wrongDB = false
	return c.ok()
}

func (c *conn) quit([][]byte) error {
	c.closing = true
	return c.ok()
}

func (c *conn) auth(args [][]byte) error {
	user := []byte("default")
	switch {
	case len(args) > 2:
		return errSyntax
	case len(args) == 2:
		user = args[0]
	case c.server.Password == "": // clients recognize this error by its text
		return replyError("ERR AUTH <password> called without any password configured for the default user. " +
			"Are you sure your configuration is correct?")
	}
	if err := c.logIn(user, args[len(args)-1]); err != nil {
		return err
	}
	return c.ok()
}

func (c *conn) logIn(user, password []byte) error {
	// Comparing hashes keeps the timing from revealing even the password's length.
	got, want := sha256.Sum256(password), sha256.Sum256([]byte(c.server.Password))
	if string(user) != "default" || c.server.Password != "" && subtle.ConstantTimeCompare(got[:], want[:]) == 0 {
		return replyError("WRONGPASS invalid username-password pair or user is disabled.")
	}
	c.setAuthenticated()
	return nil
}

func (c *conn) hello(args [][]byte) (err error) {
	protocol, name := int64(2), c.details.name.get()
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
		case isWord(args[0], "auth") && len(args) >= 3:
			err = c.logIn(args[1], args[2])
			args = args[3:]
		case isWord(args[0], "setname") && len(args) >= 2:
			name, err = string(args[1]), checkLabel("Client names", args[1])
			args = args[2:]
		default:
			err = replyError(fmt.Sprintf("ERR Syntax error in HELLO option '%s'", quote(args[0])))
		}
	}
	if err != nil {
		return err
	}
	if !c.authenticated {
		return errNoAuth
	}
	c.details.name.text.Store(name)
	c.out.RESP3 = protocol == 3
	c.details.resp3.Store(c.out.RESP3)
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
