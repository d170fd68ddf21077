package result

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

const missing = "-"

// Markdown formats results as a table for each dataset.
func Markdown(results []Result) string {
	lines := []string{"Lower is better. A ratio is Sift's speed-up: the other figure divided by Sift's. Below 1, Sift is behind."}
	for _, t := range Tables(results) {
		lines = append(lines, "", "### "+t.Dataset.String(), "")
		lines = append(lines, t.figures()...)
		lines = append(lines, t.deviceReads()...)
	}
	return strings.Join(lines, "\n") + "\n"
}

// Summary formats results as one table, with a column for each dataset. A cell
// has Sift's figure, and the best LSM peer's over it.
func Summary(results []Result) string {
	tables, columns := Tables(results), []string{"Unit"}
	var works []Row
	for _, t := range tables {
		columns = append(columns, fmt.Sprintf("%s %s, %d B", number(float64(t.Dataset.Keys)), t.Dataset.Shape, t.Dataset.ValueSize))
		for _, row := range t.Rows {
			findOrAdd(&works, row, func(other Row) bool { return other.Work == row.Work })
		}
	}
	lines := header("Work", columns)
	for _, work := range works {
		cells := []string{work.Unit}
		for _, t := range tables {
			cell := missing
			if i := slices.IndexFunc(t.Rows, func(row Row) bool { return row.Work == work.Work }); i >= 0 {
				cell = number(t.Rows[i].Cells[sift].Value)
				if r, ok := t.Rows[i].VersusLSM(); ok {
					cell += " (" + ratio(r, ok) + ")"
				}
			}
			cells = append(cells, cell)
		}
		lines = append(lines, line(work.Title, cells))
	}
	return strings.Join(lines, "\n") + "\n"
}

func (t Table) figures() []string {
	columns := slices.Concat([]string{"Unit"}, t.Engines, []string{"Best LSM / Sift"})
	var singledOut []string
	for _, engine := range t.Engines {
		if engine == bbolt || isOtherSift(engine) {
			singledOut = append(singledOut, engine)
			columns = append(columns, engine+" / Sift")
		}
	}
	lines := header("Work", columns)
	var notes []string
	for _, row := range t.Rows {
		cells := t.cells(row, func(r Result) string {
			if r.Caveat == "" {
				return number(r.Value)
			}
			notes = append(notes, fmt.Sprintf("- %s: %s is in brackets and in no ratio, as %s.", row.Title, r.Engine, r.Caveat))
			return "(" + number(r.Value) + ")"
		})
		ratios := []string{ratio(row.VersusLSM())}
		for _, engine := range singledOut {
			ratios = append(ratios, ratio(row.Versus(engine)))
		}
		lines = append(lines, line(row.Title, slices.Concat([]string{row.Unit}, cells, ratios)))
	}
	if notes != nil {
		lines = append(append(lines, ""), notes...)
	}
	return lines
}

// deviceReads shows how much each engine really fetched in the works that read from the device.
func (t Table) deviceReads() []string {
	var lines []string
	for _, row := range t.Rows {
		if strings.HasPrefix(row.Work, "device") {
			lines = append(lines, line(row.Title, t.cells(row, func(r Result) string {
				return fmt.Sprintf("%.2f, %.1f", r.ReadCalls, r.DeviceBytes/1024)
			})))
		}
	}
	if lines == nil {
		return nil
	}
	return slices.Concat([]string{""}, header("Read calls, and KiB from the device, per key", t.Engines), lines)
}

func (t Table) cells(row Row, format func(Result) string) []string {
	cells := make([]string, len(t.Engines))
	for i, engine := range t.Engines {
		cells[i] = missing
		if r, ok := row.Cells[engine]; ok {
			cells[i] = format(r)
		}
	}
	return cells
}

func header(first string, rest []string) []string {
	return []string{line(first, rest), "|---|" + strings.Repeat("--:|", len(rest))}
}

func line(first string, rest []string) string {
	return "| " + first + " | " + strings.Join(rest, " | ") + " |"
}

func ratio(r float64, ok bool) string {
	switch {
	case !ok:
		return missing
	case r < 1:
		return fmt.Sprintf("**%.2f, behind**", r)
	default:
		return fmt.Sprintf("%.2f", r)
	}
}

func number(v float64) string {
	if v < 100 {
		return strconv.FormatFloat(v, 'f', 1, 64)
	}
	digits := strconv.FormatFloat(v, 'f', 0, 64)
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}
