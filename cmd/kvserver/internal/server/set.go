package server

import (
	"bytes"
	"errors"

	"github.com/siftkv/siftkv/cmd/kvserver/internal/keyspace"
)

// This file holds SET and the commands that share its options.

// setFlag is a set of options.
type setFlag uint16

const (
	optNX setFlag = 1 << iota
	optXX
	optIfEq
	optIfNe
	optGet
	optKeepTTL
	optPersist
	optEX
	optPX
	optEXAT
	optPXAT

	comparisons = optIfEq | optIfNe
	conditions  = optNX | optXX | comparisons
	expiryTimes = optEX | optPX | optEXAT | optPXAT
	expiries    = expiryTimes | optKeepTTL | optPersist
)

// An option is refused after another one of those that it excludes, but may be repeated.
var setOptionTable = []struct {
	word           string
	flag, excludes setFlag
	unit           timeUnit
}{
	{"ex", optEX, expiries, seconds},
	{"px", optPX, expiries, millis},
	{"nx", optNX, optXX, timeUnit{}},
	{"xx", optXX, optNX, timeUnit{}},
	{"get", optGet, 0, timeUnit{}},
	{"exat", optEXAT, expiries, unixSeconds},
	{"pxat", optPXAT, expiries, unixMillis},
	{"keepttl", optKeepTTL, expiries, timeUnit{}},
	{"persist", optPersist, expiries, timeUnit{}},
	{"ifeq", optIfEq, conditions, timeUnit{}},
	{"ifne", optIfNe, conditions, timeUnit{}},
}

const errDigest = replyError("ERR kvserver does not support IFDEQ or IFDNE: use IFEQ or IFNE")

type setOptions struct {
	flags      setFlag
	comparand  []byte // of IFEQ or IFNE
	expiryTime []byte
	unit       timeUnit // of expiryTime
}

func (o *setOptions) has(flags setFlag) bool { return o.flags&flags != 0 }

func (o *setOptions) parse(words [][]byte, allowed setFlag) error {
next:
	for len(words) > 0 {
		word := words[0]
		words = words[1:]
		for _, option := range setOptionTable {
			if !isWord(word, option.word) || option.flag&allowed == 0 || o.has(option.excludes&^option.flag) {
				continue
			}
			o.flags |= option.flag
			switch {
			case option.flag&(expiryTimes|comparisons) == 0:
				continue next
			case len(words) == 0:
				return errSyntax
			case option.flag&comparisons != 0:
				o.comparand = words[0]
			default:
				o.expiryTime = words[0]
				o.unit = option.unit
			}
			words = words[1:]
			continue next
		}
		if allowed&comparisons != 0 && isDigestOption(word) {
			return errDigest
		}
		return errSyntax
	}
	return nil
}

func isDigestOption(word []byte) bool { return isWord(word, "ifdeq") || isWord(word, "ifdne") }

// expires returns the expiry that the options give, which must be a positive number.
func (o *setOptions) expires(now keyspace.Time) (keyspace.Time, error) {
	if !o.has(expiryTimes) {
		return keyspace.Never, nil
	}
	n, ok := parseInt(o.expiryTime)
	switch {
	case !ok:
		return 0, errNotInteger
	case n <= 0:
		return 0, errExpireTime
	}
	return o.unit.instant(n, now)
}

// allows reports whether the conditions hold for a key, which has that value if it exists.
func (o *setOptions) allows(exists bool, value []byte) bool {
	equal := exists && o.has(comparisons) && bytes.Equal(value, o.comparand)
	return (!o.has(optNX) || !exists) && (!o.has(optXX) || exists) &&
		(!o.has(optIfEq) || equal) && (!o.has(optIfNe) || !equal)
}

func checkSet(_ *conn, args [][]byte) error {
	if err := new(setOptions).parse(args[2:], ^optPersist); errors.Is(err, errDigest) {
		return err
	}
	return nil
}

func setReturnsValue(args [][]byte) bool { return indexOf(args[2:], "get") >= 0 }

func (c *conn) set(args [][]byte) error {
	var o setOptions
	if err := o.parse(args[2:], ^optPersist); err != nil {
		return err
	}
	return c.setWith(args[0], args[1], &o)
}

// set implements SETEX and PSETEX.
func (u timeUnit) set(c *conn, args [][]byte) error {
	return c.setWith(args[0], args[2], &setOptions{flags: optEX, expiryTime: args[1], unit: u})
}

func (c *conn) getSet(args [][]byte) error {
	return c.setWith(args[0], args[1], &setOptions{flags: optGet})
}

func (c *conn) setWith(key, value []byte, o *setOptions) error {
	expires, err := o.expires(c.tx.Now())
	if err != nil {
		return err
	}
	var old keyspace.Entry
	mayWrite, expired := true, expires.Passed(c.tx.Now())
	switch { // a plain SET reads nothing
	case o.has(optGet):
		old, mayWrite, err = c.replyWithValue(key)
	case o.has(comparisons) && !o.has(optNX): // NX refuses a key of any kind
		old, err = c.read(key)
	case o.has(conditions|optKeepTTL) || expired:
		old, err = c.tx.Lookup(key)
	}
	if err != nil || !mayWrite {
		return err
	}
	allowed := o.allows(old.Exists(), c.value)
	switch {
	case !allowed:
	case o.has(optKeepTTL):
		c.tx.Set(key, value, old.Expires)
	case !expired:
		c.tx.Set(key, value, expires)
	case old.Exists():
		c.tx.Delete(key)
	}
	switch {
	case o.has(optGet):
	case allowed:
		c.out.Simple("OK")
	default:
		c.out.Null()
	}
	return nil
}

func (c *conn) getEx(args [][]byte) error {
	var o setOptions
	if err := o.parse(args[1:], expiryTimes|optPersist); err != nil {
		return err
	}
	e, sent, err := c.replyWithValue(args[0])
	if !sent || !e.Exists() || o.flags == 0 || o.has(optPersist) && e.Expires == keyspace.Never {
		return err
	}
	expires, err := o.expires(c.tx.Now())
	if err != nil {
		return err
	}
	return c.tx.SetExpiry(args[0], expires)
}

func checkDelEx(_ *conn, args [][]byte) error {
	if len(args) == 3 && isDigestOption(args[1]) {
		return errDigest
	}
	return nil
}

func (c *conn) delEx(args [][]byte) error {
	switch len(args) {
	case 1:
		return c.del(args)
	case 3:
	default:
		return errArity
	}
	if err := checkDelEx(c, args); err != nil {
		return err
	}
	var o setOptions
	switch e, err := c.read(args[0]); {
	case errors.Is(err, keyspace.ErrWrongType):
		return replyError("ERR Key should be of string type if conditions are specified")
	case err != nil || !e.Exists():
		c.out.Int(0)
		return err
	case o.parse(args[1:], comparisons) != nil:
		return replyError("ERR Invalid condition. Use IFEQ, IFNE, IFDEQ, or IFDNE")
	case !o.allows(true, c.value):
		return c.integer(0)
	}
	c.tx.Delete(args[0])
	return c.integer(1)
}
