package ctl

import (
	"encoding/json"

	"github.com/siftkv/siftkv/cmd/kvctl/internal/rows"
)

// printJSON writes v on one line. Keys and values in it must have gone through
// textOrBinary, since encoding/json replaces invalid UTF-8 in a string.
func (a *app) printJSON(v any) error {
	encoder := json.NewEncoder(a.stdout)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(v)
}

// textOrBinary returns data for one of two fields, as export writes it: "name"
// for text or "name_base64" for anything else. The other result is nil.
func textOrBinary(data []byte) (text *string, binary []byte) {
	if rows.IsText(data) {
		return new(string(data)), nil
	}
	return nil, data
}
