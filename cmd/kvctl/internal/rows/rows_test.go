package rows

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"
)

// readAll returns "key=value" for each row, then the notes, then the error.
func readAll(r io.Reader, opts Options) (rows, messages string) {
	opts.Note = func(note string) { messages += note + "\n" }
	err := Read(r, opts, func(key, value []byte, expires time.Time) error {
		if !expires.IsZero() {
			value = fmt.Appendf(nil, "%s@%d", value, expires.UnixMilli())
		}
		rows += fmt.Sprintf("%s=%s ", key, value)
		return nil
	})
	if err != nil {
		return "rejected", err.Error()
	}
	return strings.TrimSuffix(rows, " "), messages
}

func TestRead(t *testing.T) {
	const clean, want, rejected = "id,name\n1,Zoë\n2,Al\n", "1=Zoë 2=Al", "rejected"
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	csv, whole := Options{Format: CSV, Key: "id", Value: "name"}, Options{Format: CSV, Key: "id"}
	timed := Options{Format: CSV, Key: "id", Value: "v", Expires: "end"}
	jsonl, lines := Options{Format: JSONL}, Options{Format: Lines}
	for name, c := range map[string]struct {
		opts                Options
		file, rows, message string
	}{
		"clean":            {csv, clean, want, ""},
		"mark and CRLF":    {csv, "\ufeffid,name\r\n1,Zoë\r\n2,Al", want, ""},
		"CR":               {csv, "id,name\r1,Zoë\r2,Al\r", want, ""},
		"UTF-16":           {csv, utf16, want, ""},
		"semicolons":       {csv, "ID;Name;;\n1;Zoë;;\n;;;\n\n2;Al\n", want, ""},
		"title":            {csv, "Staff, as of \"May\";\n\nid;name\n1;Zoë\n2;Al\n", want, "line 3: this is the header"},
		"title is key":     {csv, "id\nid;name\n1;Zoë\n2;Al\n", want, "line 2: this is the header"},
		"spaced":           {csv, "id, name\n1, \"Zoë\"\n2, Al\n", want, "line 1: a space follows"},
		"padded":           {csv, "id,name\n1 ,Zoë\n", "1 =Zoë", `line 2: "1 " has spaces`},
		"trimmed":          {Options{Format: CSV, Key: "id", Value: "name", Trim: true}, "id,name\n1 , Zoë\n", "1=Zoë", ""},
		"total":            {csv, clean + "Total,\n", want + " Total=", "line 4: the last row"},
		"whole row":        {whole, "id,a\n1,\"\"\"\n\x1b\"\n", `1={"id":"1","a":"\"\n\u001b"}`, ""},
		"one column":       {whole, "id\n1\n", `1={"id":"1"}`, ""},
		"no header":        {Options{Format: TSV, Key: "2", Value: "1", NoHeader: true, NoQuotes: true}, "\"5\tdisk\n", `disk="5`, ""},
		"header line":      {Options{Format: CSV, Key: "id", Value: "name", HeaderLine: 2}, "a,b\n" + clean, want, ""},
		"number as key":    {Options{Format: CSV, Key: "1"}, "1,ann\n2,bob\n", rejected, "--key 1 may be a column's number"},
		"number as name":   {Options{Format: CSV, Key: "2024", Value: "n", HeaderLine: 1}, "2024,n\n1,a\n", "1=a", ""},
		"JSON as CSV":      {csv, `{"id":1}`, rejected, `line 1: no column is named "id" in "{\"id\":1}"; for JSON Lines`},
		"row above":        {csv, "a,b\n" + clean, rejected, "line 1: \"a,b\" looks like a row"},
		"two splits":       {csv, "id,name;id\n", rejected, "line 1: the header can be split"},
		"no column":        {csv, "\nkey,name\n", rejected, `line 2: no column is named "id"`},
		"title only":       {csv, "Staff;\n\nkey;name\n", rejected, `line 3: no column is named "id" in "key;name"`},
		"gzip":             {csv, "\x1f\x8b\x08\x00", rejected, "the file is compressed with gzip"},
		"workbook":         {jsonl, "PK\x03\x04\x14\x00", rejected, "the file is a ZIP archive"},
		"same name":        {whole, "id,a,a\n", rejected, `line 1: two columns are named "a"`},
		"long row":         {csv, "T\nid,name\n1,\"a\nb\"\n2,1,5\n", rejected, "line 5: want 2 cells"},
		"short row":        {csv, clean + "3\n", rejected, "line 4: want 2 cells"},
		"empty key":        {csv, clean + ",Bo\n", rejected, "line 4: the key's column"},
		"joined files":     {csv, clean + "\ufeff" + clean, rejected, "line 4: the header is repeated"},
		"open quote":       {csv, clean + "3,\"Bo\n4,Cy\n", rejected, "line 4: a quoted cell is not closed"},
		"bare quote":       {csv, clean + "3,5\" disk\n", rejected, "line 4: a quote stands inside"},
		"Latin-1":          {csv, clean + "3,Zo\xeb\n", rejected, "line 4: the text is not UTF-8"},
		"empty":            {csv, "", rejected, "the file ends before any header"},
		"lines":            {lines, "\ufeffa b\r\n\nc", "a b= c=", ""},
		"long key":         {lines, "a\n" + strings.Repeat("k", 64<<10+1), rejected, "line 2: the key has 65537 bytes"},
		"JSON":             {jsonl, "\n { \"value\" : [1, {}] , \"key\": 7 }\r\n" + `{"key":"\ud83d\ude00\/","value_base64":"YQ=="}`, "7=[1, {}] 😀/=a", ""},
		"JSON by field":    {Options{Format: JSONL, Key: "id"}, `{"a":{"id":1},"id":"x"}`, `x={"a":{"id":1},"id":"x"}`, ""},
		"half a pair":      {jsonl, `{"key":"\ud83d","value":""}`, rejected, "line 1: bad JSON at byte 9"},
		"cut short":        {jsonl, `{"key":"a","value":"b`, rejected, "line 1: bad JSON"},
		"key twice":        {jsonl, `{"key":"a","key_base64":"","value":""}`, rejected, `line 1: the object gives "key" twice`},
		"no value":         {jsonl, `{"key":"a"}`, rejected, `line 1: the object has no field "value"`},
		"null key":         {jsonl, `{"key":null,"value":""}`, rejected, "line 1: the key is null"},
		"field left over":  {jsonl, `{"key":"a","value":"","ttl":1}`, rejected, `line 1: the field "ttl" would be lost`},
		"nested half":      {jsonl, `{"key":"a","value":["\ud83d"]}`, rejected, "line 1: bad JSON at byte 22"},
		"no name":          {jsonl, `{"key":"a",1:2}`, rejected, "line 1: bad JSON at byte 12"},
		"wrong bracket":    {jsonl, `{"key":"a","value":1]`, rejected, "line 1: bad JSON at byte 21"},
		"base64 number":    {jsonl, `{"key":"a","value_base64":1234}`, rejected, `line 1: "value_base64" is not a string of base64`},
		"other name twice": {Options{Format: JSONL, Key: "id", Value: "id"}, `{"a":1,"a":2,"i\u0064":"x"}`, "x=x", ""},
		"expiry":           {jsonl, `{"key":"a","value":"","expires":"1970-01-01T01:00:01.5+01:00"}` + "\n" + `{"key":"b","value":""}`, "a=@1500 b=", ""},
		"expiry in millis": {jsonl, `{"key":"a","value":"","expires_unix_ms":9223372036854775807}`, "a=@9223372036854775807", ""},
		"null expiry":      {jsonl, `{"key":"a","value":"","expires":null}`, "a=", ""},
		"bare number":      {jsonl, `{"key":"a","value":"","expires":1900000000}`, rejected, `line 1: the expiry is "1900000000"`},
		"zero millis":      {jsonl, `{"key":"a","value":"","expires_unix_ms":0}`, rejected, `line 1: the expiry is "0"`},
		"expiry twice":     {jsonl, `{"key":"a","value":"","expires":null,"expires_unix_ms":1}`, rejected, `line 1: the object gives "expires" twice`},
		"expires as data":  {Options{Format: JSONL, Key: "id"}, `{"id":1,"expires":"May"}`, `1={"id":1,"expires":"May"}`, `line 1: "expires" does not make the keys expire`},
		"expiry by field":  {Options{Format: JSONL, Key: "id", Value: "id", Expires: "end"}, `{"id":1,"end":"1970-01-01T00:00:02Z"}`, "1=1@2000", ""},
		"misspelt field":   {Options{Format: JSONL, Key: "id", Expires: "ned"}, `{"id":1,"end":null}`, rejected, `no object has the field "ned"`},
		"expiry column":    {timed, "id,v,End\n1,a,1970-01-01 00:00:02z\n2,b,\n", "1=a@2000 2=b", ""},
		"no time zone":     {timed, "id,v,end\n1,a,2030-01-02 03:04:05\n", rejected, `line 2: the expiry is "2030-01-02 03:04:05"`},
		"no expiry column": {timed, "id,v\n", rejected, `line 1: no column is named "end"`},
		"unused column":    {csv, "id,name,Expires\n1,a,May\n", "1=a", `line 1: "expires" does not make the keys expire`},
		"two objects":      {jsonl, `{"key":"a","value":""}{}`, rejected, "line 1: \"{}\" follows"},
	} {
		rows, message := readAll(strings.NewReader(c.file), c.opts)
		if rows != c.rows || !strings.HasPrefix(message, c.message) || c.message == "" && message != "" {
			t.Errorf("%s: got %q and %q, want %q and %q", name, rows, message, c.rows, c.message)
		}
	}
}

type endless struct{}

func (endless) Read(buf []byte) (int, error) { return copy(buf, strings.Repeat("x", len(buf))), nil }

func TestOpenQuoteIsNotReadForever(t *testing.T) {
	_, message := readAll(io.MultiReader(strings.NewReader("id,a\n1,\""), endless{}), Options{Format: CSV, Key: "id"})
	if want := "line 2: " + longRow; message != want {
		t.Errorf("got %q, want %q", message, want)
	}
}

// Every byte at every position, in ASCII text and inside a multi-byte character.
func TestEveryByteComesBack(t *testing.T) {
	var file []byte
	var values [][]byte
	for i := range 256 * 19 {
		value := []byte("0123456789abcdef!#]é")
		value[i/256] = byte(i)
		line := AppendJSON(nil, value, value, time.Time{})
		var row struct {
			Value  string
			Binary []byte `json:"value_base64"`
		}
		if err := json.Unmarshal(line, &row); err != nil || row.Value+string(row.Binary) != string(value) {
			t.Fatalf("encoding/json reads %s as %q, %v", line, row, err)
		}
		file, values = append(file, line...), append(values, value)
	}
	err := Read(bytes.NewReader(file), Options{Format: JSONL}, func(key, value []byte, _ time.Time) error {
		if !bytes.Equal(key, values[0]) || !bytes.Equal(value, values[0]) {
			t.Errorf("%q came back as %q and %q", values[0], key, value)
		}
		values = values[1:]
		return nil
	})
	if err != nil || len(values) > 0 {
		t.Errorf("%d rows are left: %v", len(values), err)
	}
}

// The parser must accept nothing that encoding/json refuses or reads otherwise.
func FuzzJSONLine(f *testing.F) {
	f.Add(`{"key":"a\u00e9\n","value":{"b":[1,"}"]}}`)
	f.Add(`{"key":-1e3,"value":"\ud83d\ude00"}`)
	f.Fuzz(func(t *testing.T, line string) {
		if strings.ContainsAny(line, "\r\n") {
			return
		}
		_ = Read(strings.NewReader(line), Options{Format: JSONL, Key: "key"}, func(key, object []byte, _ time.Time) error {
			var fields map[string]any
			decoder := json.NewDecoder(bytes.NewReader(object))
			decoder.UseNumber()
			if err := decoder.Decode(&fields); err != nil || fields["key"] != nil && fmt.Sprint(fields["key"]) != string(key) {
				t.Errorf("got the key %q, but encoding/json got %v, %v", key, fields, err)
			}
			return nil
		})
	})
}
