package server

import (
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"
)

// incrCommand implements INCR and INCRBY, or with a sign of -1, DECR and DECRBY.
func incrCommand(sign int64) func(*conn, [][]byte) error {
	return func(c *conn, args [][]byte) error {
		if len(args) == 1 {
			return c.incrBy(args[0], sign)
		}
		step, ok := parseInt(args[1])
		switch {
		case !ok:
			return errNotInteger
		case sign < 0 && step == math.MinInt64:
			return replyError("ERR decrement would overflow")
		}
		return c.incrBy(args[0], sign*step)
	}
}

func (c *conn) incrBy(key []byte, step int64) error {
	e, err := c.read(key)
	if err != nil {
		return err
	}
	n, ok := parseInt(c.value)
	if e.Exists() && !ok {
		return errNotInteger
	}
	sum := n + step
	if (sum < n) != (step < 0) {
		return replyError("ERR increment or decrement would overflow")
	}
	c.value = strconv.AppendInt(c.value[:0], sum, 10)
	c.tx.Set(key, c.value, e.Expires)
	c.out.Int(sum)
	return nil
}

// Redis on x86 adds in C's long double, and prints 17 decimals. A float64 would give
// other results: 0.1 and 0.2 would not make 0.3.
const (
	floatPrecision   = 64
	floatMaxExponent = 16384
	floatMinExponent = -16445
	floatDecimals    = 17
	maxFloatBytes    = 5<<10 - 1
)

// floatSyntax is what C's strtold accepts, apart from NaN.
var floatSyntax = regexp.MustCompile(`^[+-]?(?i:inf(inity)?|(\d+\.?\d*|\.\d+)(e[+-]?\d+)?|0x([\da-f]+\.?[\da-f]*|\.[\da-f]+)(p[+-]?\d+)?)$`)

func parseFloat(text []byte) (x *big.Float, ok bool) {
	if len(text) > maxFloatBytes || !floatSyntax.Match(text) {
		return nil, false
	}
	lowered := strings.ToLower(string(text))
	if strings.Contains(lowered, "inf") {
		return new(big.Float).SetInf(false), true // no sum with it is stored, so its sign does not matter
	}
	x, _, err := big.ParseFloat(lowered, 0, floatPrecision, big.ToNearestEven)
	return x, err == nil && isFinite(x) && x.MantExp(nil) >= floatMinExponent
}

func isFinite(x *big.Float) bool { return !x.IsInf() && x.MantExp(nil) <= floatMaxExponent }

func (c *conn) incrByFloat(args [][]byte) error {
	e, err := c.read(args[0])
	if err != nil {
		return err
	}
	if !e.Exists() {
		c.value = append(c.value, '0')
	}
	sum, sumOK := parseFloat(c.value)
	step, stepOK := parseFloat(args[1])
	if !sumOK || !stepOK {
		return replyError("ERR value is not a valid float")
	}
	if !isFinite(sum.Add(sum, step)) {
		return replyError("ERR increment would produce NaN or Infinity")
	}
	text := strings.TrimSuffix(strings.TrimRight(sum.Text('f', floatDecimals), "0"), ".")
	if text == "-0" {
		text = "0"
	}
	c.tx.Set(args[0], []byte(text), e.Expires)
	c.out.BulkString(text)
	return nil
}
