package server

import "strings"

// This file holds the commands that describe commands.

func (cmd *command) writeHelp(c *conn, _ [][]byte) error {
	c.out.Array(1 + 2*len(cmd.subcommands))
	c.out.Simple(strings.ToUpper(cmd.name) + " <subcommand> [<arg> ...]. Subcommands are:")
	for _, sub := range cmd.subcommands {
		_, name, _ := strings.Cut(sub.name, "|")
		args, purpose, _ := strings.Cut(sub.help, "\n")
		c.out.Simple(strings.TrimSpace(strings.ToUpper(name) + " " + args))
		c.out.Simple("    " + purpose)
	}
	return nil
}

func (c *conn) commandInfo(names [][]byte) error {
	set := c.server.commands
	if len(names) == 0 {
		c.describeAll(set.parents)
		return nil
	}
	c.out.Array(len(names))
	for _, name := range names {
		if cmd := named(set.all, lower(name)); cmd != nil {
			c.describe(cmd)
		} else {
			c.out.Null()
		}
		if !c.reserveReply(0) {
			break
		}
	}
	return nil
}

func (c *conn) describeAll(list []*command) {
	c.out.Array(len(list))
	for _, cmd := range list {
		c.describe(cmd)
	}
}

func (c *conn) describe(cmd *command) {
	c.out.Array(10)
	c.out.BulkString(cmd.name)
	c.out.Int(int64(cmd.arity))

	var flags []string
	switch {
	case cmd.access == writes:
		flags = append(flags, "write")
	case cmd.access >= reads && !cmd.immediate:
		flags = append(flags, "readonly")
	case cmd.public:
		flags = append(flags, "no_auth")
	}
	c.out.Set(len(flags))
	for _, flag := range flags {
		c.out.Simple(flag)
	}

	// These are positions among all the words of a request.
	first := 0
	last, step := cmd.keys.span()
	if step > 0 {
		first = 1 + strings.Count(cmd.name, "|")
	}
	if last >= 0 {
		last += first
	}
	for _, n := range []int{first, last, step} {
		c.out.Int(int64(n))
	}
	for range 3 { // ACL categories, tips and key specifications
		c.out.Set(0)
	}
	c.describeAll(cmd.subcommands)
}

func (c *conn) commandCount([][]byte) error { return c.integer(len(c.server.commands.parents)) }

func (c *conn) commandList(args [][]byte) error {
	if len(args) > 0 {
		return errSyntax
	}
	all := c.server.commands.all
	c.out.Array(len(all))
	for _, cmd := range all {
		c.out.BulkString(cmd.name)
	}
	return nil
}

func (c *conn) commandDocs([][]byte) error {
	c.out.Map(0)
	return nil
}
