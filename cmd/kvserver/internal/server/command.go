package server

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/siftkv/siftkv/cmd/kvserver/internal/keyspace"
)

// Short names for the command table.
const (
	reads        = keyspace.Read
	readsFilters = keyspace.ReadFilters
	writes       = keyspace.Write
)

// keyLayout says which of a command's arguments are keys.
type keyLayout int

const (
	noKeys    keyLayout = iota
	firstKey            // the first
	filterKey           // the first, which names a filter
	twoKeys             // the first two
	keyValues           // every other one, starting with the first
	keyList             // all
	allKeys             // none, but the command may use any key
)

// span returns the arguments that are keys: every step-th from the first, up to
// and including last. A last of -1 means the last argument.
func (l keyLayout) span() (last, step int) {
	switch l {
	case firstKey, filterKey:
		return 0, 1
	case twoKeys:
		return 1, 1
	case keyValues:
		return -1, 2
	case keyList:
		return -1, 1
	}
	return 0, 0
}

// command describes one command or subcommand.
type command struct {
	name string // a subcommand's is like "client|id", and follows its parent in the table
	// arity counts the words of a request, as in Redis: exactly n, or for -n at least n.
	arity  int
	access keyspace.Access
	keys   keyLayout

	// run gets the arguments after the name. It either writes one reply, or returns
	// the error that is to be the reply. It may reorder the arguments only if that
	// keeps their meaning, since it runs again if its reply had no room.
	run func(c *conn, args [][]byte) error
	// check, if set, returns an error for arguments that Redis accepts but kvserver
	// does not. MULTI calls it, so that EXEC is not half applied.
	check func(c *conn, args [][]byte) error
	// returnsValues, if set, reports whether the reply may be large.
	returnsValues func(args [][]byte) bool

	help string // a subcommand's arguments and purpose, on two lines

	public    bool          // it needs no password
	immediate bool          // MULTI does not queue it
	slow      bool          // it may take long even with few arguments
	blind     bool          // it writes its keys without reading them
	lookup    keyspace.Kind // its last argument is a string's key, or an item in that kind of filter

	// These are set by newCommandSet.
	upperName   string // empty for a subcommand
	subcommands []*command
	stats       *commandStats
}

func always([][]byte) bool { return true }

// commandSet is a server's copy of commandTable, with its own statistics.
type commandSet struct {
	parents []*command          // the commands that are not subcommands
	all     []*command          // and their subcommands
	byName  map[string]*command // in upper and lower case, since clients send one or the other
}

func newCommandSet() *commandSet {
	set := &commandSet{byName: map[string]*command{}}
	for _, cmd := range commandTable {
		set.add(cmd)
	}
	for _, cmd := range set.parents {
		if cmd.subcommands != nil {
			set.add(command{name: cmd.name + "|help", arity: 2, run: cmd.writeHelp, help: "\nPrint this help."})
		}
	}
	return set
}

func (set *commandSet) add(cmd command) {
	cmd.stats = new(commandStats)
	set.all = append(set.all, &cmd)
	if name, _, isSub := strings.Cut(cmd.name, "|"); isSub {
		parent := set.byName[name]
		parent.subcommands = append(parent.subcommands, &cmd)
		return
	}
	set.parents = append(set.parents, &cmd)
	set.byName[cmd.name] = &cmd
	cmd.upperName = strings.ToUpper(cmd.name)
	set.byName[cmd.upperName] = &cmd
}

// isCalled reports whether byName has the command under a name.
func (cmd *command) isCalled(name []byte) bool {
	return cmd.upperName != "" && (string(name) == cmd.upperName || string(name) == cmd.name)
}

// named returns the command in a list that has a name, or nil.
func named(list []*command, name string) *command {
	if i := slices.IndexFunc(list, func(cmd *command) bool { return cmd.name == name }); i >= 0 {
		return list[i]
	}
	return nil
}

// find returns the command that a request names, and its arguments. It first tries the
// client's last command, which may be nil, since a pipeline often repeats one.
func (set *commandSet) find(words [][]byte, last *command) (*command, [][]byte, error) {
	cmd, args := last, words[1:]
	if last == nil || !last.isCalled(words[0]) {
		cmd = set.byName[string(words[0])]
	}
	if cmd == nil {
		cmd = set.byName[lower(words[0])]
	}
	if cmd == nil {
		return nil, nil, unknownCommand(words)
	}
	if cmd.subcommands != nil && len(args) > 0 {
		sub := named(cmd.subcommands, cmd.name+"|"+lower(args[0]))
		if sub == nil {
			return nil, nil, fmt.Errorf("unknown subcommand '%s'. Try %s HELP.", quote(args[0]), strings.ToUpper(cmd.name)) //nolint:revive,staticcheck // Redis's text
		}
		cmd = sub
		args = args[1:]
	}
	if len(words) != cmd.arity && (cmd.arity > 0 || len(words) < -cmd.arity) {
		return nil, nil, cmd.nameIn(errArity)
	}
	return cmd, args, nil
}

// unknownCommand's errors all start alike, because clients recognize them by that.
func unknownCommand(words [][]byte) error {
	text := fmt.Sprintf("unknown command '%s'", quote(words[0]))
	name := lower(words[0])
	for feature, patterns := range missingFeatures {
		for pattern := range strings.FieldsSeq(patterns) {
			if match(pattern, name) {
				return errors.New(text + ": kvserver does not support " + feature)
			}
		}
	}
	if len(words) > 1 {
		text += ", with args beginning with: "
	}
	for _, arg := range words[1:] {
		if len(text) > 256 {
			break
		}
		text += fmt.Sprintf("'%s' ", quote(arg))
	}
	return errors.New(text)
}

// commandError is an error whose reply ends with the name of the command.
type commandError string

func (e commandError) Error() string { return string(e) }

const (
	errArity      = commandError("wrong number of arguments for")
	errExpireTime = commandError("invalid expire time in")
)

func (cmd *command) nameIn(err commandError) error {
	return fmt.Errorf("%s '%s' command", string(err), cmd.name)
}

// eachKey yields the arguments that are keys.
func (cmd *command) eachKey(args [][]byte) func(yield func([]byte) bool) {
	return func(yield func([]byte) bool) {
		last, step := cmd.keys.span()
		if last < 0 {
			last = len(args) - 1
		}
		for i := 0; step > 0 && i <= last && yield(args[i]); {
			i += step
		}
	}
}

// checkKeys returns an error if the command would write a key that is not allowed.
func (cmd *command) checkKeys(args [][]byte) error {
	switch {
	case cmd.access != writes || cmd.keys == keyList: // DEL writes only keys that exist
		return nil
	case cmd.keys == firstKey:
		return keyspace.CheckKey(args[0])
	case cmd.keys == filterKey:
		return keyspace.CheckFilterKey(args[0])
	}
	for key := range cmd.eachKey(args) {
		if err := keyspace.CheckKey(key); err != nil {
			return err
		}
	}
	return nil
}
