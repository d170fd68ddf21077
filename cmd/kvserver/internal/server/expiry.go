package server

import (
	"fmt"
	"math"

	"github.com/siftkv/siftkv/cmd/kvserver/internal/keyspace"
)

// timeUnit is one of the four ways in which commands give an expiry.
type timeUnit struct {
	millis   int64 // in one unit
	absolute bool  // it counts from 1970, and not from now
}

var (
	seconds     = timeUnit{1000, false}
	millis      = timeUnit{1, false}
	unixSeconds = timeUnit{1000, true}
	unixMillis  = timeUnit{1, true}
)

// origin returns the time from which the unit counts.
func (u timeUnit) origin(now keyspace.Time) int64 {
	if u.absolute {
		return 0
	}
	return int64(now)
}

// instant converts n units to a time. No result is keyspace.Never.
func (u timeUnit) instant(n int64, now keyspace.Time) (keyspace.Time, error) {
	origin := u.origin(now)
	if n > (math.MaxInt64-origin)/u.millis || n < math.MinInt64/u.millis {
		return 0, errExpireTime
	}
	return keyspace.Time(max(1, origin+n*u.millis)), nil
}

// expireConditions are the options of EXPIRE.
type expireConditions struct{ nx, xx, gt, lt bool }

func (o *expireConditions) parse(words [][]byte) error {
	for _, word := range words {
		switch {
		case isWord(word, "nx"):
			o.nx = true
		case isWord(word, "xx"):
			o.xx = true
		case isWord(word, "gt"):
			o.gt = true
		case isWord(word, "lt"):
			o.lt = true
		default:
			return replyError(fmt.Sprint("ERR Unsupported option ", quote(word)))
		}
	}
	switch {
	case o.nx && (o.xx || o.gt || o.lt):
		return replyError("ERR NX and XX, GT or LT options at the same time are not compatible")
	case o.gt && o.lt:
		return replyError("ERR GT and LT options at the same time are not compatible")
	}
	return nil
}

// allow reports whether an expiry may replace the old one. Never is later than any time.
func (o *expireConditions) allow(old, expires keyspace.Time) bool {
	if old == keyspace.Never {
		return !o.xx && !o.gt
	}
	return !o.nx && (!o.gt || expires > old) && (!o.lt || expires < old)
}

// expire implements EXPIRE and its three relatives.
func (u timeUnit) expire(c *conn, args [][]byte) error {
	var conditions expireConditions
	if err := conditions.parse(args[2:]); err != nil {
		return err
	}
	n, ok := parseInt(args[1])
	if !ok {
		return errNotInteger
	}
	expires, err := u.instant(n, c.tx.Now())
	if err != nil {
		return err
	}
	return c.changeExpiry(args[0], expires, conditions)
}

func (c *conn) persist(args [][]byte) error {
	return c.changeExpiry(args[0], keyspace.Never, expireConditions{xx: true})
}

func (c *conn) changeExpiry(key []byte, expires keyspace.Time, conditions expireConditions) error {
	e, err := c.tx.Lookup(key)
	if err != nil || !e.Exists() || !conditions.allow(e.Expires, expires) {
		c.out.Int(0)
		return err
	}
	c.out.Int(1)
	return c.tx.SetExpiry(key, expires)
}

// ttl implements TTL and its three relatives. They round to the nearest unit.
func (u timeUnit) ttl(c *conn, args [][]byte) error {
	e, err := c.tx.Lookup(args[0])
	switch {
	case !e.Exists():
		c.out.Int(-2)
	case e.Expires == keyspace.Never:
		c.out.Int(-1)
	default:
		left := max(0, int64(e.Expires)-u.origin(c.tx.Now()))
		c.out.Int(left/u.millis + left%u.millis*2/u.millis)
	}
	return err
}
