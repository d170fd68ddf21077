package main_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/siftkv/siftkv/cmd/kvctl/internal/ctl"
	"github.com/siftkv/siftkv/kv"
)

func must(t testing.TB, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

// run runs kvctl in this process.
func run(t testing.TB, stdin io.Reader, stdout io.Writer, args ...string) {
	t.Helper()
	var stderr strings.Builder
	if code := ctl.Main(args, stdin, stdout, &stderr); code != 0 {
		t.Fatalf("kvctl %s: exit %d: %s", args[0], code, &stderr)
	}
}

func TestExportComesBackByteForByte(t *testing.T) {
	from, to, random := t.TempDir(), t.TempDir(), rand.New(rand.NewPCG(1, 2))
	want := map[string]string{"": "", "\ufeff": "\r\n", strings.Repeat("\xff", kv.MaxKeySize): strings.Repeat("\"\n", 300<<10)}
	pieces := []string{"a", "plain text", `"`, `\`, "\n", "é", "😀", "\u2028", "\ufffd", " ", "\x00", "\xc3"}
	text := func() (s string) {
		for range random.IntN(8) {
			s += pieces[random.IntN(len(pieces))]
		}
		return s
	}
	for i := range 20000 {
		want[fmt.Sprint(text(), i)] = text()
	}
	var batch kv.Batch
	for key, value := range want {
		batch.Put([]byte(key), []byte(value))
	}
	db, err := kv.Open(from, nil)
	must(t, err)
	must(t, db.Write(&batch), db.Close())

	var file bytes.Buffer
	run(t, nil, &file, "export", from)
	run(t, &file, io.Discard, "import", to, "-")

	db, err = kv.Open(to, nil)
	must(t, err)
	it := db.NewIterator(kv.Range{})
	for key, value := range it.All() {
		if wanted, ok := want[string(key)]; !ok || wanted != string(value) {
			t.Fatalf("%.50q is %.50q, want %.50q", key, value, wanted)
		}
		delete(want, string(key))
	}
	if must(t, it.Close(), db.Close()); len(want) > 0 {
		t.Errorf("%d keys are lost", len(want))
	}
}

func TestShortCommandsKeepTheTreeInShape(t *testing.T) {
	dir := t.TempDir()
	for i := range 60 {
		run(t, nil, io.Discard, "put", dir, fmt.Sprint(i*37%50), strings.Repeat("v", 600), "--memtable-size", "1KiB")
	}
	var out bytes.Buffer
	var stats kv.Stats
	run(t, nil, &out, "stats", dir, "--json")
	must(t, json.Unmarshal(out.Bytes(), &stats))
	if stats.Tables == 0 || stats.Levels[0].Tables > 0 || stats.MemtableBytes > 1<<10 {
		t.Errorf("work is left over:\n%v", stats)
	}
}
