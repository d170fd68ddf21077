package ctl

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/siftkv/siftkv/cmd/kvctl/internal/salvage"
)

func (a *app) salvageCommand() *cobra.Command {
	cmd := command("salvage DIR NEWDIR", "Copy what is readable in a corrupt store into a new one", 2, 2, func(args []string) error {
		var report *salvage.Report
		err := a.retryWhileLocked(func() (err error) {
			ctx, stop := trapSignals()
			defer stop()
			report, err = salvage.Run(ctx, args[0], args[1])
			return asInterrupted(err)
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
			if p.Affected != nil {
				return corruptionFound(args[1] + " is a valid store, but some keys may be missing or out of date, and deleted keys may have returned")
			}
		}
		return nil
	})
	a.hexFlag(cmd)
	a.jsonFlag(cmd)
	return cmd
}

func (a *app) printReport(r *salvage.Report) error {
	var b strings.Builder
	for _, p := range r.Problems {
		fmt.Fprintf(&b, "%s: %s\n", p.File, p.Reason)
		switch {
		case p.Affected == nil:
			b.WriteString("  no keys are affected\n")
		case p.Affected.All:
			b.WriteString("  any key may be missing or out of date\n")
		default:
			fmt.Fprintf(&b, "  keys from %s to %s may be missing or out of date\n", a.quote(p.Affected.First), a.quote(p.Affected.Last))
		}
	}
	return a.printf("%ssalvaged %s; found %s\n", &b, count(r.Keys, "key"), count(int64(len(r.Problems)), "problem"))
}

type problemJSON struct {
	Doubt       string  `json:"doubt"` // which keys are affected: none, range or all
	First       *string `json:"first,omitempty"`
	FirstBase64 []byte  `json:"first_base64,omitempty"`
	Last        *string `json:"last,omitempty"`
	LastBase64  []byte  `json:"last_base64,omitempty"`
	File        string  `json:"file"`
	Reason      string  `json:"reason"`
}

func (a *app) printReportJSON(r *salvage.Report) error {
	problems := []problemJSON{}
	for _, p := range r.Problems {
		out := problemJSON{File: p.File, Reason: p.Reason}
		switch {
		case p.Affected == nil:
			out.Doubt = "none"
		case p.Affected.All:
			out.Doubt = "all"
		default:
			out.Doubt = "range"
			out.First, out.FirstBase64 = textOrBinary(p.Affected.First)
			out.Last, out.LastBase64 = textOrBinary(p.Affected.Last)
		}
		problems = append(problems, out)
	}
	return a.printJSON(map[string]any{"keys": r.Keys, "problems": problems})
}
