package rows

import (
	"bytes"
	"strconv"
	"time"
)

const (
	expiresField = "expires"
	// millisSuffix is added to the name of a field that holds Unix milliseconds. RFC 3339
	// ends with the year 9999, and a store's times do not.
	millisSuffix = "_unix_ms"
	timeLayout   = "2006-01-02T15:04:05.999Z07:00"
)

// Expiry is an expiry time as members of a JSON object, of which at most one is set.
type Expiry struct {
	Time   string `json:"expires,omitempty"`
	Millis int64  `json:"expires_unix_ms,omitempty"`
}

// NewExpiry returns the members that AppendJSON writes for a time.
func NewExpiry(t time.Time) Expiry {
	switch {
	case t.IsZero():
		return Expiry{}
	case t.UTC().Year() > 9999:
		return Expiry{Millis: t.UnixMilli()}
	}
	return Expiry{Time: FormatTime(t)}
}

// FormatTime writes an expiry in UTC, to the millisecond.
func FormatTime(t time.Time) string { return t.UTC().Format(timeLayout) }

func appendExpiry(dst []byte, t time.Time) []byte {
	switch e := NewExpiry(t); {
	case e.Time != "":
		return append(append(append(dst, `,"`+expiresField+`":"`...), e.Time...), '"')
	case e.Millis != 0:
		return strconv.AppendInt(append(dst, `,"`+expiresField+millisSuffix+`":`...), e.Millis, 10)
	}
	return dst
}

// readLayouts are RFC 3339, and the same with a zone as strftime or PostgreSQL writes it.
var readLayouts = []string{time.RFC3339, "2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05Z07"}

// parseExpiry reads a time in one of readLayouts, with a T or a space. Blank means never.
// Other forms would need a guess at their time zone, their unit or the order of their parts.
func (p *parser) parseExpiry(text []byte) (time.Time, error) {
	text = bytes.TrimSpace(text)
	if len(text) == 0 {
		return time.Time{}, nil
	}
	normal := string(bytes.Replace(bytes.ToUpper(text), []byte(" "), []byte("T"), 1))
	for _, layout := range readLayouts {
		if t, err := time.Parse(layout, normal); err == nil {
			return t, nil
		}
	}
	return time.Time{}, p.errorf("the expiry is %.40q; want a time with its zone, such as 2030-01-31T09:00:00Z or 2030-01-31 10:00:00+01:00", text)
}

// noteUnusedExpiry says once that a field or column is taken for data, though it is named
// as an export names the expiry.
func (p *parser) noteUnusedExpiry() {
	if !p.notedExpiry {
		p.notedExpiry = true
		p.notef("%q does not make the keys expire; for that, add --expires %[1]s", expiresField)
	}
}
