package ctl

import (
	"encoding/json"

	"github.com/siftkv/siftkv/cmd/kvctl/internal/rows"
	"github.com/siftkv/siftkv/kv"
)

// printJSON writes v on one line. Keys and values in it must have gone through
// textOrBinary, since encoding/json replaces invalid UTF-8 in a string.
func (a *app) printJSON(v any) error {
	encoder := json.NewEncoder(a.stdout)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(v)
}

// rangeJSON is a range of keys. One that is unbounded has no end.
type rangeJSON struct {
	Start       *string `json:"start,omitempty"`
	StartBase64 []byte  `json:"start_base64,omitempty"`
	End         *string `json:"end,omitempty"`
	EndBase64   []byte  `json:"end_base64,omitempty"`
}

func newRangeJSON(r kv.Range) (out rangeJSON) {
	out.Start, out.StartBase64 = textOrBinary(r.Start)
	if r.End != nil {
		out.End, out.EndBase64 = textOrBinary(r.End)
	}
	return out
}

// textOrBinary returns data for one of two fields, as export writes it: "name"
// for text or "name_base64" for anything else. The other result is nil.
func textOrBinary(data []byte) (text *string, binary []byte) {
	if rows.IsText(data) {
		return new(string(data)), nil
	}
	return nil, data
}
