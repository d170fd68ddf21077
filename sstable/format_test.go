package sstable

import (
	"bytes"
	"encoding/hex"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/siftkv/siftkv/entry"
	"github.com/siftkv/siftkv/vfs"
)

// The worked example in the manual is a table's first and last bytes.
func TestManualShowsTheRealBytes(t *testing.T) {
	file, err := vfs.NewMem().Create("example.sst")
	if err != nil {
		t.Fatal(err)
	}
	w := NewWriter(file, WriterOptions{})
	for _, e := range []entry.Entry{
		{Key: []byte("apple"), Value: []byte("red"), Seq: 1, Kind: entry.Put},
		{Key: []byte("lime"), Seq: 2, Kind: entry.Delete},
	} {
		if err := w.Add(&e); err != nil {
			t.Fatal(err)
		}
	}
	if err := w.Finish(); err != nil {
		t.Fatal(err)
	}
	table := make([]byte, w.out.written)
	if _, err := file.ReadAt(table, 0); err != nil {
		t.Fatal(err)
	}

	manual, err := os.ReadFile("../docs/formats.md")
	if err != nil {
		t.Fatal(err)
	}
	_, example, _ := strings.Cut(string(manual), "### A worked example")
	start, end, _ := strings.Cut(example, "\n...")
	dump := func(text string) []byte {
		digits := strings.Join(regexp.MustCompile(`(?m)^([0-9a-f]{2} )+`).FindAllString(text, -1), "")
		data, err := hex.DecodeString(strings.ReplaceAll(digits, " ", ""))
		if err != nil {
			t.Fatal(err)
		}
		return data
	}
	if want := table[:w.props.Blocks[indexBlock].Offset]; !bytes.Equal(dump(start), want) {
		t.Errorf("the data block is % x", want)
	}
	if want := table[len(table)-footerBytes:]; !bytes.Equal(dump(end), want) {
		t.Errorf("the footer is % x", want)
	}
}
