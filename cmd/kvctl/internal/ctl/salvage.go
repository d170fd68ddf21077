package ctl

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/siftkv/siftkv/cmd/kvctl/internal/salvage"
	"github.com/siftkv/siftkv/vfs"
)

func (a *app) salvageCommand() *cobra.Command {
	cmd := command("salvage DIR NEWDIR", "Copy what is readable in a damaged store into a new one", 2, 2, func(args []string) error {
		var report *salvage.Report
		err := a.whenUnlocked(func() (err error) {
			report, err = salvageInto(args[0], filepath.Clean(args[1]))
			return err
		})
		if err != nil {
			return err
		}
		show := a.printReport
		if a.json {
			show = a.printReportJSON
		}
		if err := show(report); err != nil {
			return err
		}
		for _, p := range report.Problems {
			if p.Doubt != nil {
				return damageFound(args[1] + " is a sound store, but some keys may be missing, out of date or back from deletion")
			}
		}
		return nil
	})
	a.hexFlag(cmd)
	a.jsonFlag(cmd)
	return cmd
}

// salvageInto leaves no half-made store in newDir, which could pass for a whole one.
func salvageInto(dir, newDir string) (*salvage.Report, error) {
	names, err := vfs.OS.List(newDir)
	existed := err == nil
	switch {
	case isWithin(newDir, dir):
		return nil, fmt.Errorf("%s is within %s, which must stay as it is", newDir, dir)
	case len(names) > 0:
		return nil, fmt.Errorf("%s is not empty", newDir)
	case !existed && !errors.Is(err, fs.ErrNotExist):
		return nil, err
	}
	ctx, stop := trapSignals()
	defer stop()
	report, err := salvage.Run(ctx, vfs.OS, dir, newDir)
	// If newDir is locked, the files in it are another process's.
	if err != nil && !errors.Is(err, vfs.ErrLocked) {
		names, _ = vfs.OS.List(newDir) // it may not have been made
		for _, name := range names {
			err = errors.Join(err, os.Remove(filepath.Join(newDir, name)))
		}
		if !existed {
			_ = os.Remove(newDir) // likewise
		}
	}
	return report, interruption(err)
}

func isWithin(path, dir string) bool {
	outer, _ := os.Stat(dir) // SameFile is false for a missing one
	for path, _ = filepath.Abs(path); path != filepath.Dir(path); path = filepath.Dir(path) {
		if info, err := os.Stat(path); err == nil && os.SameFile(info, outer) {
			return true
		}
	}
	return false
}

func (a *app) printReport(r *salvage.Report) error {
	var b strings.Builder
	for _, p := range r.Problems {
		fmt.Fprintf(&b, "%s: %s\n", p.File, p.Reason)
		switch {
		case p.Doubt == nil:
			b.WriteString("  no keys are affected\n")
		case p.Doubt.All:
			b.WriteString("  any key may be missing or out of date\n")
		default:
			fmt.Fprintf(&b, "  keys from %s to %s may be missing or out of date\n", a.quote(p.Doubt.First), a.quote(p.Doubt.Last))
		}
	}
	return a.printf("%ssalvaged %s; found %s\n", &b, count(r.Keys, "key"), count(int64(len(r.Problems)), "problem"))
}

func (a *app) printReportJSON(r *salvage.Report) error {
	problems := []json.RawMessage{}
	for _, p := range r.Problems {
		object := []byte(`{"doubt":"none"}`)
		if p.Doubt != nil && p.Doubt.All {
			object = []byte(`{"doubt":"all"}`)
		} else if p.Doubt != nil {
			object = appendField(appendField([]byte(`{"doubt":"range"}`), "first", p.Doubt.First), "last", p.Doubt.Last)
		}
		object = appendField(object, "file", []byte(p.File))
		problems = append(problems, appendField(object, "reason", []byte(p.Reason)))
	}
	return a.printJSON(map[string]any{"keys": r.Keys, "problems": problems})
}
