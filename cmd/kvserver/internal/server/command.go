package server

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/siftkv/siftkv/cmd/kvserver/internal/keyspace"
)

// Short names for the command tables.
const (
	reads        = keyspace.Read
	readsFilters = keyspace.ReadFilters
	writes       = keyspace.Write

	unlimited = 1 << 30 // arguments
)

// keyLayout says which of a command's arguments are keys.
type keyLayout int

const (
	noKeys    keyLayout = iota
	stringKey           // the first
	filterKey           // the first
	keyValues           // every other one, starting with the first
	keyList             // all
)

// command describes one command or subcommand.
type command struct {
	name             string // a subcommand's is like "client|id"
	minArgs, maxArgs int
	access           keyspace.Access
	keys             keyLayout

	// run gets the arguments after the name. It either writes one reply, or returns
	// the error that is to be the reply. It may reorder the arguments only if that
	// keeps their meaning, since it runs again if its reply had no room.
	run func(c *conn, args [][]byte) error
	// check, if set, returns an error for arguments that ask for something that
	// kvserver does not offer. MULTI calls it, so that EXEC is not half applied.
	check func(c *conn, args [][]byte) error
	// returnsValues, if set, reports whether the reply may be large.
	returnsValues func(args [][]byte) bool

	subcommands []command
	help        string // a subcommand's arguments and purpose, on two lines

	public    bool          // it needs no password
	immediate bool          // MULTI does not queue it
	slow      bool          // it may take long even with few arguments
	lookup    keyspace.Kind // it looks up one string, or one item in that kind of filter
}

func always([][]byte) bool { return true }

var commands = indexCommands(connectionCommands, transactionCommands, infoCommands,
	keyCommands, scanCommands, bloomCommands, cuckooCommands, dumpCommands)

// indexCommands lists each command in upper and lower case, since clients send one
// or the other. It adds HELP to each command that has subcommands.
func indexCommands(lists ...[]command) map[string]*command {
	byName := map[string]*command{}
	for _, cmd := range slices.Concat(lists...) {
		if cmd.subcommands != nil {
			cmd.subcommands = append(cmd.subcommands, command{name: cmd.name + "|help", run: cmd.writeHelp, help: "\nPrint this help."})
		}
		byName[cmd.name] = &cmd
		byName[strings.ToUpper(cmd.name)] = &cmd
	}
	return byName
}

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

// findCommand returns the command that a request names, and its arguments.
func findCommand(words [][]byte) (*command, [][]byte, error) {
	cmd, args := commands[string(words[0])], words[1:]
	if cmd == nil {
		cmd = commands[lower(words[0])]
	}
	if cmd == nil {
		return nil, nil, unknownCommand(words)
	}
	if cmd.subcommands != nil && len(args) > 0 {
		name := cmd.name + "|" + lower(args[0])
		i := slices.IndexFunc(cmd.subcommands, func(sub command) bool { return sub.name == name })
		if i < 0 {
			return nil, nil, replyError(fmt.Sprintf("ERR unknown subcommand '%s'. Try %s HELP.", truncate(args[0]), strings.ToUpper(cmd.name)))
		}
		cmd = &cmd.subcommands[i]
		args = args[1:]
	}
	if len(args) < cmd.minArgs || len(args) > cmd.maxArgs {
		return nil, nil, cmd.arityError()
	}
	return cmd, args, nil
}

func unknownCommand(words [][]byte) error {
	text := fmt.Sprintf("unknown command '%s'", truncate(words[0]))
	if len(words) > 1 {
		text += ", with args beginning with: "
	}
	for _, arg := range words[1:] {
		if len(text) > 256 {
			break
		}
		text += fmt.Sprintf("'%s' ", truncate(arg))
	}
	return errors.New(text)
}

// errArity, when a command returns it, becomes the usual reply that names the command.
var errArity = errors.New("wrong number of arguments")

func (cmd *command) arityError() error { return fmt.Errorf("%w for '%s' command", errArity, cmd.name) }

// appendKeys appends the arguments that are keys.
func (cmd *command) appendKeys(keys, args [][]byte) [][]byte {
	switch cmd.keys {
	case stringKey, filterKey:
		keys = append(keys, args[0])
	case keyValues:
		for pair := range slices.Chunk(args, 2) {
			keys = append(keys, pair[0])
		}
	case keyList:
		keys = append(keys, args...)
	}
	return keys
}

// checkKeys returns an error if the command would create a key that is not allowed.
func (cmd *command) checkKeys(args [][]byte) error {
	switch {
	case cmd.access != writes:
	case cmd.keys == stringKey:
		return keyspace.CheckKey(args[0])
	case cmd.keys == filterKey:
		return keyspace.CheckFilterKey(args[0])
	case cmd.keys == keyValues:
		for pair := range slices.Chunk(args, 2) {
			if err := keyspace.CheckKey(pair[0]); err != nil {
				return err
			}
		}
	}
	return nil
}
