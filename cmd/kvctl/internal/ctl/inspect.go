package ctl

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/siftkv/siftkv/cmd/kvctl/internal/rows"
	"github.com/siftkv/siftkv/entry"
	"github.com/siftkv/siftkv/kv"
	"github.com/siftkv/siftkv/manifest"
	"github.com/siftkv/siftkv/vfs"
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
			unlisted := isUnlisted(name) // asked first, since a writer lists a table once it is whole
			err = in.table(name)
			if err == nil && in.corrupt && unlisted {
				err = fmt.Errorf("%s is incomplete, and not part of the store: a writer is still writing it, or a crash left it", name)
			}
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

// isUnlisted reports whether a table lies in a store whose manifest does not list it.
func isUnlisted(path string) bool {
	dir, name := filepath.Split(path)
	number, _, ok := manifest.ParseFileName(name)
	_, store, err := manifest.Load(vfs.OS, dir+".")
	return ok && err == nil && !slices.ContainsFunc(store.Added, func(t manifest.Table) bool { return t.Number == number })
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
	rows.Expiry
	rangeJSON
}

func newEntryJSON(e *entry.Entry) entryJSON {
	if e.Kind == entry.DeleteRange {
		return entryJSON{Op: "delete_range", Seq: e.Seq, rangeJSON: newRangeJSON(kv.Range(e.RangeTombstone().Range))}
	}
	out := entryJSON{Op: "delete", Seq: e.Seq}
	out.Key, out.KeyBase64 = textOrBinary(e.Key)
	if e.Kind == entry.Put {
		out.Op = "put"
		out.Value, out.ValueBase64 = textOrBinary(e.Value)
	}
	if e.Expires != 0 {
		out.Expiry = rows.NewExpiry(time.UnixMilli(e.Expires))
	}
	return out
}

func (in *inspector) printEntry(e *entry.Entry) {
	if in.json {
		in.printObject(newEntryJSON(e))
	} else {
		in.println(fmt.Sprintf("%23s#%d %s", "", e.Seq, in.describeEntry(e)))
	}
}

func (in *inspector) describeEntry(e *entry.Entry) string {
	switch {
	case e.Kind == entry.DeleteRange:
		return "delete the keys " + in.describeRange(kv.Range(e.RangeTombstone().Range))
	case e.Kind == entry.Delete:
		return "delete " + in.quote(e.Key)
	case e.Expires != 0:
		return fmt.Sprintf("put %s %q, %s", in.quote(e.Key), e.Value, describeExpiry(time.UnixMilli(e.Expires)))
	}
	return fmt.Sprintf("put %s %q", in.quote(e.Key), e.Value)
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
