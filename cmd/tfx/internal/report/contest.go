package report

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"strings"

	"github.com/tfx/tfx/cmd/tfx/internal/contest"
	"github.com/tfx/tfx/internal/base/jsonfile"
)

// runVersion is the version of the JSON and the CSV of a run.
const runVersion = 1

// WriteTable writes a row for each entry.
func WriteTable(w io.Writer, runs []contest.Run) error {
	var out strings.Builder
	out.WriteString("network\toptimizer\tbudget\tseeds\ttime\tlog2 cost\tbest\tworst\tlog2 size\n")
	for _, s := range contest.Summarize(runs) {
		budget := "-"
		if s.Budget > 0 {
			budget = s.Budget.String()
		}
		if fmt.Fprintf(&out, "%s\t%s\t%s\t%d\t", Printable(s.Network), s.Optimizer, budget, s.Runs); s.Runs == 0 {
			out.WriteString("-\ttoo large\t-\t-\t-\n")
			continue
		}
		fmt.Fprintf(&out, "%s\t%.2f\t%.2f\t%.2f\t%.1f\n", Duration(s.Seconds.Median), s.Log2Flops.Median, s.Log2Flops.Min, s.Log2Flops.Max, s.Log2Size.Median)
	}
	return writeAligned(w, out.String())
}

type figure = jsonfile.Figure

type runRecord struct {
	Version   int     `json:"version"`
	Network   string  `json:"network"`
	Optimizer string  `json:"optimizer"`
	Budget    figure  `json:"budget_seconds"`
	Seed      uint64  `json:"seed"`
	Seconds   float64 `json:"search_seconds"`
	Flops     figure  `json:"log2_flops"`
	Size      figure  `json:"log2_size"`
	Slices    figure  `json:"log2_slices"`
	Error     string  `json:"error,omitempty"`
}

var runColumns = []string{"version", "network", "optimizer", "budget_seconds", "seed", "search_seconds", "log2_flops", "log2_size", "log2_slices", "error"}

func record(r contest.Run) runRecord {
	missing := figure(math.NaN())
	rec := runRecord{runVersion, r.Network, r.Optimizer, missing, r.Seed, r.Seconds, figure(r.Log2Flops), figure(r.Log2Size), figure(r.Log2Slices), ""}
	if r.Budget > 0 {
		rec.Budget = figure(r.Budget.Seconds())
	}
	if r.Refusal != nil {
		rec.Flops, rec.Size, rec.Slices, rec.Error = missing, missing, missing, r.Refusal.Error()
	}
	return rec
}

// WriteJSON writes a line for each run.
func WriteJSON(w io.Writer, runs []contest.Run) error {
	for _, r := range runs {
		if err := json.NewEncoder(w).Encode(record(r)); err != nil {
			return err
		}
	}
	return nil
}

// WriteCSV writes a header, and a row for each run.
func WriteCSV(w io.Writer, runs []contest.Run) error {
	rows := [][]string{runColumns}
	for _, run := range runs {
		r := record(run)
		// A spreadsheet would take these for the start of a formula.
		if strings.IndexAny(r.Network, "=+-@\t\r") == 0 {
			r.Network = "'" + r.Network
		}
		rows = append(rows, []string{fmt.Sprint(r.Version), r.Network, r.Optimizer, r.Budget.String(), fmt.Sprint(r.Seed),
			fmt.Sprint(r.Seconds), r.Flops.String(), r.Size.String(), r.Slices.String(), r.Error})
	}
	return csv.NewWriter(w).WriteAll(rows)
}
