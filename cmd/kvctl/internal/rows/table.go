package rows

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/siftkv/siftkv/cmd/internal/textfile"
)

// tableParser reads CSV and TSV.
type tableParser struct {
	*parser
	names          []string // of the columns; nil until the first row
	keyAt, valueAt int
	expiresAt      int
	labels         [][]byte // what comes before each cell in the row as JSON

	key, value, cell []byte
}

// totals is what spreadsheets call a final row of sums.
var totals = []string{"total", "totals", "grand total", "sum"}

func (p *parser) readTable() error {
	if !p.NoHeader {
		if err := p.findHeader(); err != nil {
			return err
		}
	}
	t := &tableParser{parser: p}
	err := p.eachRow(t.parseRow)
	if last := strings.ToLower(strings.Trim(string(t.key), " :")); err == nil && slices.Contains(totals, last) {
		t.notef("the last row has the key %q; it is imported like any other, so delete it if it is a sum", t.key)
	}
	return err
}

func (t *tableParser) parseRow(cells []string) error {
	if countFilled(cells) == 0 {
		return nil
	}
	if t.names == nil {
		if err := t.nameColumns(cells); err != nil || !t.NoHeader {
			return err
		}
	}
	if n := len(t.names); len(cells) < n || countFilled(cells[n:]) > 0 {
		return t.errorf("want %d cells split at %q, but found %d in %.80q", n, t.delimiter(), len(cells), strings.Join(cells, string(t.delimiter())))
	}
	if strings.TrimSpace(cells[t.keyAt]) == "" {
		return t.errorf("the key's column %q is empty", t.names[t.keyAt])
	}
	// In a single column, the column's name may well be a key. A byte-order mark
	// before it shows that another file starts here.
	if !t.NoHeader && (len(t.names) > 1 || t.startsWithBOM) && t.isHeader(cells) {
		return t.errorf("the header is repeated here; remove it, or import the parts one by one")
	}
	t.key = t.trim(append(t.key[:0], cells[t.keyAt]...))
	if err := textfile.CheckKey(t.key); err != nil {
		return t.errorf("%v", err)
	}
	expires, err := t.expiry(cells)
	if err != nil {
		return err
	}
	if t.Value != "" {
		t.value = append(t.value[:0], cells[t.valueAt]...)
		return t.emit(t.key, t.trim(t.value), expires)
	}
	t.value = t.value[:0]
	for i, label := range t.labels {
		t.cell = append(t.cell[:0], cells[i]...)
		t.value = appendString(append(t.value, label...), t.trim(t.cell))
	}
	t.value = append(t.value, '}')
	return t.emit(t.key, t.value, expires)
}

func (t *tableParser) expiry(cells []string) (time.Time, error) {
	if t.Expires == "" {
		return time.Time{}, nil
	}
	return t.parseExpiry([]byte(cells[t.expiresAt]))
}

func (t *tableParser) isHeader(cells []string) bool {
	return slices.EqualFunc(t.names, cells[:len(t.names)], func(name, cell string) bool {
		return name == strings.TrimSpace(cell)
	})
}

func (t *tableParser) nameColumns(cells []string) (err error) {
	for i, cell := range cells {
		if t.NoHeader {
			cell = strconv.Itoa(i + 1)
		}
		t.names = append(t.names, strings.TrimSpace(cell))
	}
	// Spreadsheets save empty columns to the right of the data.
	for t.names[len(t.names)-1] == "" {
		t.names = t.names[:len(t.names)-1]
	}
	t.keyAt, err = t.column(t.Key)
	if err == nil && t.Expires != "" {
		t.expiresAt, err = t.column(t.Expires)
	}
	if err != nil {
		return err
	}
	if t.Expires == "" && len(columnsNamed(t.names, expiresField)) > 0 {
		t.noteUnusedExpiry()
	}
	if t.Value != "" {
		t.valueAt, err = t.column(t.Value)
		return err
	}
	for i, name := range t.names {
		if slices.Contains(t.names[:i], name) {
			return t.errorf("two columns are named %q, so the row cannot be a JSON object; rename one, or use --value", name)
		}
		t.labels = append(t.labels, append(appendString([]byte{','}, []byte(name)), ':'))
	}
	t.labels[0][0] = '{'
	return nil
}

func (t *tableParser) column(name string) (int, error) {
	switch at := columnsNamed(t.names, name); len(at) {
	case 0:
		return 0, t.errorf("no column is named %q; split at %q, the columns are %.40q", name, t.delimiter(), t.names)
	case 1:
		return at[0], nil
	default:
		return 0, t.errorf("columns %d and %d are both named %q", at[0]+1, at[1]+1, name)
	}
}
