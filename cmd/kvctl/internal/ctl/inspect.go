package ctl

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/siftkv/siftkv/entry"
	"github.com/siftkv/siftkv/manifest"
	"github.com/siftkv/siftkv/vfs"
	"github.com/siftkv/siftkv/wal"
)

// inspector prints the layout of one file. After a write error it prints nothing
// more, and keeps the error in err.
type inspector struct {
	*app
	showBlocks, showEntries bool
	printedHeading          bool
	corrupt                 bool
	err                     error
}

// part is one line of the layout.
type part struct {
	Kind    string `json:"part"`
	Offset  int64  `json:"offset"`
	Length  int64  `json:"length"`
	Entries int64  `json:"entries,omitempty"`
	Detail  string `json:"detail,omitempty"`
}

func (a *app) inspectCommand() *cobra.Command {
	in := &inspector{app: a}
	cmd := command("inspect FILE", "Show the layout of an SSTable, a write-ahead log or a manifest, even a corrupt one", 1, 1, func(args []string) error {
		name := args[0]
		info, err := os.Stat(name)
		switch base := filepath.Base(name); {
		case err != nil:
		case info.IsDir():
			err = fmt.Errorf("%s is a directory; name one of the files in it", name)
		case strings.Contains(base, manifest.TableExt):
			err = in.table(name)
		case strings.Contains(base, manifest.LogExt):
			err = in.log(name, false)
		case strings.Contains(base, manifest.Name):
			err = in.log(name, true)
		default:
			err = fmt.Errorf("%s is not named like a table (.sst), a log (.wal) or a MANIFEST", name)
		}
		err = errors.Join(err, in.err)
		if err == nil && in.corrupt {
			return corruptionFound(name + " is corrupt or truncated")
		}
		return err
	})
	cmd.Flags().BoolVar(&in.showBlocks, "blocks", false, "list a table's data blocks one by one")
	cmd.Flags().BoolVar(&in.showEntries, "entries", false, "list every entry, old versions and tombstones included")
	a.hexFlag(cmd)
	a.jsonFlag(cmd)
	return cmd
}

func (in *inspector) log(name string, isManifest bool) error {
	return wal.Walk(vfs.OS, name, func(w wal.Part) error {
		p := part{Kind: string(w.Kind), Offset: w.Offset, Length: w.Length}
		in.corrupt = in.corrupt || w.Kind == wal.Damaged
		if w.Kind != wal.Record || isManifest {
			p.Detail = string(w.Payload)
			if w.Kind == wal.Record && p.Detail == "" {
				p.Detail = "closed cleanly"
			}
			in.printPart(p)
			return in.err
		}
		var last uint64
		err := entry.ReadRecord(name, w.Offset, w.Payload, func(e *entry.Entry) {
			p.Entries++
			last = e.Seq
		})
		if err != nil {
			return err
		}
		p.Detail = fmt.Sprintf("sequence numbers %d to %d", last+1-uint64(p.Entries), last)
		in.printPart(p)
		if in.showEntries {
			return entry.ReadRecord(name, w.Offset, w.Payload, in.printEntry)
		}
		return nil
	})
}

func (in *inspector) printPart(p part) {
	if in.json {
		in.printObject(p)
		return
	}
	const row = "%10v %10v  %-13s %8v  %s"
	if !in.printedHeading {
		in.printedHeading = true
		in.println(fmt.Sprintf(row, "offset", "bytes", "part", "entries", "detail"))
	}
	var entries any = ""
	if p.Entries > 0 {
		entries = p.Entries
	}
	in.println(strings.TrimRight(fmt.Sprintf(row, p.Offset, p.Length, p.Kind, entries, p.Detail), " "))
}

type entryJSON struct {
	Op          string  `json:"op"`
	Seq         uint64  `json:"seq"`
	Key         *string `json:"key,omitempty"`
	KeyBase64   []byte  `json:"key_base64,omitempty"`
	Value       *string `json:"value,omitempty"`
	ValueBase64 []byte  `json:"value_base64,omitempty"`
}

func newEntryJSON(e *entry.Entry) entryJSON {
	out := entryJSON{Op: "delete", Seq: e.Seq}
	out.Key, out.KeyBase64 = textOrBinary(e.Key)
	if e.Kind != entry.Delete {
		out.Op = "put"
		out.Value, out.ValueBase64 = textOrBinary(e.Value)
	}
	return out
}

func (in *inspector) printEntry(e *entry.Entry) {
	switch {
	case in.json:
		in.printObject(newEntryJSON(e))
	case e.Kind == entry.Delete:
		in.println(fmt.Sprintf("%23s#%d delete %s", "", e.Seq, in.quote(e.Key)))
	default:
		in.println(fmt.Sprintf("%23s#%d put %s %q", "", e.Seq, in.quote(e.Key), e.Value))
	}
}

func (in *inspector) printObject(v any) {
	if in.err == nil {
		in.err = in.printJSON(v)
	}
}

func (in *inspector) println(line string) {
	if in.err == nil {
		in.err = in.printf("%s\n", line)
	}
}
