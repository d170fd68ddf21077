package bench

import (
	"fmt"
	"strings"
)

func (s *sweep) screen() string {
	return s.headline() + "\n  " + strings.Join(s.setup(), "\n  ") + "\n\n" +
		fmt.Sprintf("%23s%22s   %s\n", "", "False positives", "Reads avoided, by % absent keys") +
		columns(s.trialRows(), -12, 10, 10, 10, 7) + targetNote + "\n\n" +
		columns(s.noBenefitRows(), -54, 11)
}

const targetNote = "* meets the target. False positives are unnecessary reads per absent key."

func (s *sweep) headline() string {
	t := s.featured()
	if !t.MeetsTarget {
		return fmt.Sprintf("No setting tried meets the target of %s false positives.\nThe closest is %v, at %s. Try more --bits.",
			exactPercent(s.Target), t.Policy, rate(max(t.Expected, t.Measured)))
	}
	text := fmt.Sprintf("Cheapest setting tried for at most %s false positives: %v (%s).",
		exactPercent(s.Target), t.Policy, byteSize(t.FilterBytes))
	for _, kind := range s.kinds {
		if other := cheapest(s.trialsOf(kind)); other == nil {
			text += fmt.Sprintf("\nNo %s setting tried meets that target.", title(string(kind)))
		} else if other != t {
			text += fmt.Sprintf("\nThe cheapest %s setting is %v (%s).", title(string(kind)), other.Policy, byteSize(other.FilterBytes))
		}
	}
	return text
}

func (s *sweep) setup() []string {
	c := s.Settings
	lookups := plural(c.Ops, "absent key")
	if c.LookupFile != "" {
		lookups = plural(c.Ops, "replayed key")
	}
	return append(c.inputs(),
		fmt.Sprintf("Store:   %s of %s + %s, on %s", plural(c.Keys, "key"), byteSize(c.KeySize), byteSize(c.ValueSize),
			plural(int64(len(s.featured().levels)), "level")),
		fmt.Sprintf("Lookups: %s per setting, no block cache, every answer checked", lookups))
}

func (s *sweep) shareNames() (names []string) {
	if s.Settings.LookupFile != "" {
		return []string{percent(s.Settings.AbsentShare)}
	}
	for _, share := range s.AbsentShares {
		names = append(names, exactPercent(share))
	}
	return names
}

func (s *sweep) trialRows() [][]string {
	rows := [][]string{{"Setting", "Memory", "expected", "measured"}}
	rows[0] = append(rows[0], s.shareNames()...)
	for _, t := range s.Trials {
		measured := "-"
		if s.absent.ops > 0 {
			measured = rate(t.Measured)
		}
		row := []string{t.Policy.String(), byteSize(t.FilterBytes), rate(t.Expected), measured}
		if t.MeetsTarget {
			row[0] += " *"
		}
		for _, share := range t.Avoided {
			row = append(row, percent(share))
		}
		rows = append(rows, row)
	}
	return rows
}

func (s *sweep) noBenefitRows() [][]string {
	rows := [][]string{{"Where filters do not help, in reads per operation", "filters off", "filters on"}}
	for _, l := range s.NoHelp {
		rows = append(rows, []string{l.Case, fmt.Sprintf("%.2f", l.Off), fmt.Sprintf("%.2f", l.On)})
	}
	return rows
}
