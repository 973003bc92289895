package main

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tfx/tfx/cmd/tfx/internal/chart"
	"github.com/tfx/tfx/cmd/tfx/internal/contest"
	"github.com/tfx/tfx/cmd/tfx/internal/report"
	"github.com/tfx/tfx/network/generate"
	"github.com/tfx/tfx/pathopt"
)

type benchPathsFlags struct {
	backendFlags
	search     pathopt.Search
	optimizers []string
	budgets    []time.Duration
	seeds      uint16
	json, csv  bool
	plot       string
}

func benchPathsCommand() *cobra.Command {
	var f benchPathsFlags
	cmd := &cobra.Command{
		Use:   "paths [flags] (NETWORK | GENERATOR)...",
		Short: "Compare path optimizers",
		Long: `Run each optimizer on each network, with each budget and seed, and compare the
costs of their paths. Ctrl-C reports the runs that have ended.

The generators, with their default settings, are:

` + generate.Usage(),
		Example: `  tfx bench paths lattice:24x24 regular:200 circuit:6x6 --plot paths.svg
  tfx bench paths *.json --optimize anneal,search --time 1s,10s --seeds 5 --csv`,
		Args:              cobra.MinimumNArgs(1),
		ValidArgsFunction: networks,
		RunE:              f.run,
	}
	flags := cmd.Flags()
	flags.StringSliceVar(&f.optimizers, "optimize", []string{"greedy", "random-greedy", "auto", "search"}, "compare these `NAMES`, from "+strings.Join(pathopt.Names(), ", "))
	flags.DurationSliceVar(&f.budgets, "time", []time.Duration{100 * time.Millisecond, time.Second}, "give each search these `BUDGETS`")
	flags.Uint16Var(&f.seeds, "seeds", 3, "repeat with seeds 1 to `N`")
	flags.BoolVar(&f.json, "json", false, "print a line of JSON for each run")
	flags.BoolVar(&f.csv, "csv", false, "print a row of CSV for each run")
	flags.StringVar(&f.plot, "plot", "", "draw cost against search time in `FILE`, a .svg or .png")
	registerGoal(cmd, &f.search)
	f.registerThreads(cmd)
	return cmd
}

func (f *benchPathsFlags) run(cmd *cobra.Command, args []string) error {
	if err := atMostOne(cmd, "json", "csv"); err != nil {
		return err
	}
	if cmd.Flags().Changed("plot") {
		if err := checkPlot(f.plot, args); err != nil {
			return err
		}
		if len(args) > chart.MaxPanels {
			return usagef("--plot has room for %d networks, not %d", chart.MaxPanels, len(args))
		}
	}
	entries, err := f.entries(args)
	if err != nil {
		return err
	}
	runs, err := f.race(entries)
	if len(runs) == 0 {
		return err
	}
	write := report.WriteTable
	if f.json {
		write = report.WriteJSON
	} else if f.csv {
		write = report.WriteCSV
	}
	if err = errors.Join(err, write(cmd.OutOrStdout(), runs)); f.plot != "" {
		err = errors.Join(err, writeFile(f.plot, func(w io.Writer) error { return chart.Contest(w, extension(f.plot), contest.Summarize(runs)) }))
	}
	return err
}

// entries finds whatever can be wrong, before any search starts.
func (f *benchPathsFlags) entries(args []string) (entries []contest.Entry, err error) {
	f.search.Threads = f.threads
	slices.Sort(f.budgets)
	switch f.budgets = slices.Compact(f.budgets); {
	case f.seeds == 0 || len(f.optimizers) == 0:
		return nil, usagef("there must be at least one seed and one optimizer")
	case f.budgets[0] <= 0:
		return nil, usagef("--time must be positive, not %v", f.budgets[0])
	}
	for i, name := range f.optimizers {
		if _, err := pathopt.ByName(name, f.search); err != nil {
			return nil, usageError{err}
		}
		if slices.Contains(f.optimizers[:i], name) {
			return nil, usagef("--optimize has %s twice", name)
		}
	}
	taken := map[string]bool{}
	for i, arg := range args {
		if slices.Contains(args[:i], arg) {
			return nil, usagef("%s is given twice", arg)
		}
		n, err := openNetwork(arg)
		if err != nil {
			return nil, err
		} else if !n.Sized() {
			return nil, errUnsized(n)
		}
		net, _, err := n.Expr.Network(n.Specs)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", arg, err)
		}
		// Files in different folders may have the same name.
		if taken[n.Name] {
			n.Name = arg
		}
		taken[n.Name] = true
		entries = append(entries, contest.Entries(n.Name, net, f.optimizers, f.budgets)...)
	}
	return entries, nil
}

// race returns the runs that ended before any error.
func (f *benchPathsFlags) race(entries []contest.Entry) (runs []contest.Run, err error) {
	var expected time.Duration
	for _, e := range entries {
		expected += e.Budget * time.Duration(f.seeds)
	}
	ctx, stop := interruptible()
	defer stop()
	bar := startProgress(expected)
	defer bar.stop()
	for _, e := range entries {
		for f.search.Seed = 1; f.search.Seed <= uint64(f.seeds); f.search.Seed++ {
			bar.describe(fmt.Sprintf("%d/%d %s on %.20s", len(runs)+1, len(entries)*int(f.seeds), e.Optimizer, report.Printable(e.Network)))
			r, err := e.Run(ctx, f.search)
			if err != nil {
				return runs, err
			}
			runs = append(runs, r)
		}
	}
	return runs, nil
}
