package main

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/tfx/tfx/cmd/tfx/internal/report"
	"github.com/tfx/tfx/einsum"
	"github.com/tfx/tfx/network"
	"github.com/tfx/tfx/network/solve"
)

// problemFlags are those that tfx circuit, tfx infer and tfx count share.
type problemFlags struct {
	backendFlags
	planFlags
	jobFlags
	noSimplify bool
	explain    bool
	json       bool
}

func (f *problemFlags) register(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&f.json, "json", false, "print the result as JSON")
	cmd.Flags().BoolVar(&f.explain, "explain", false, "print the cost before and after simplification, without running")
	registerNoSimplify(cmd, &f.noSimplify)
	f.registerCheckpoint(cmd)
	f.planFlags.register(cmd, "auto")
	f.backendFlags.register(cmd)
}

func registerNoSimplify(cmd *cobra.Command, flag *bool) {
	cmd.Flags().BoolVar(flag, "no-simplify", false, "do not simplify a circuit, a model or a formula by the values in it")
}

func oneFile(what string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) != 1 {
			return fmt.Errorf("%s needs one file, with %s", cmd.Name(), what)
		}
		return nil
	}
}

// errExplained stops a task once its cost has been printed.
var errExplained = errors.New("explained")

// A task computes an answer, and returns the function that prints it.
type task func(ctx context.Context, opts solve.Options) (print func(io.Writer) error, err error)

// solve runs a task as the flags ask.
func (f *problemFlags) solve(cmd *cobra.Command, run task) error {
	if err := cmp.Or(f.checkCheckpoint(cmd), f.apply()); err != nil {
		return err
	}
	f.search.Threads = f.threads
	ctx, stop := interruptible()
	defer stop()
	watch := &sliceWatch{cmd: cmd}
	opts := solve.Options{NoSimplify: f.noSimplify}
	opts.Job = einsum.Job{Checkpoint: f.checkpoint, Interval: f.every, SaveOn: saveRequests(), Progress: watch.report, SaveFailed: watch.saveFailed}
	opts.Simplified = func(before, after network.Contraction, opts *einsum.Options) (err error) {
		semiring := opts.Semiring
		if *opts, err = f.options(cmd, after); err != nil {
			return err
		}
		if opts.Semiring = semiring; f.memory != nil {
			opts.Backend = f.memory
		}
		if f.explain {
			return cmp.Or(f.writeCosts(ctx, cmd.OutOrStdout(), before, after, *opts), errExplained)
		}
		return nil
	}
	opts.Planned = func(plan *einsum.Plan) {
		watch.stop()
		*watch = sliceWatch{cmd: cmd}
		if plan.Seconds() > longWait.Seconds() && f.memory == nil {
			cmd.PrintErrf("tfx: a contraction of about %s is starting\n", report.Duration(plan.Seconds()))
		}
	}
	print, err := run(ctx, opts)
	watch.stop()
	if errors.Is(err, context.Canceled) && f.checkpoint != "" && watch.last.Slices > 0 {
		cmd.PrintErrf("tfx: %d of %d slices are saved; the same command goes on from there\n", watch.last.Done, watch.last.Slices)
	}
	if errors.Is(err, errExplained) {
		return nil
	} else if err != nil {
		return err
	}
	out := bufio.NewWriter(untilDone{ctx, cmd.OutOrStdout()})
	return cmp.Or(print(out), out.Flush())
}

// untilDone lets a signal stop a long listing.
type untilDone struct {
	ctx context.Context
	io.Writer
}

func (w untilDone) Write(p []byte) (int, error) {
	if err := w.ctx.Err(); err != nil {
		return 0, err
	}
	return w.Writer.Write(p)
}

func (f *problemFlags) writeCosts(ctx context.Context, w io.Writer, before, after network.Contraction, opts einsum.Options) error {
	// A given path and given slices are those of the simplified network.
	tree, err := before.Optimize(ctx, opts.Optimizer)
	if err != nil {
		return err
	}
	plan, err := after.Plan(ctx, opts)
	if err != nil {
		return err
	}
	costs := report.Simplification{Version: report.ProblemVersion, Before: report.NewCost(before, tree), After: report.NewCost(after, plan.Tree())}
	if f.json {
		return writeJSON(w, costs)
	}
	return costs.WriteText(w, plan)
}

func writeJSON(w io.Writer, v any) error { return json.NewEncoder(w).Encode(v) }

// answer prints an object with --json, and otherwise the text.
func (f *problemFlags) answer(object map[string]any, text string) func(io.Writer) error {
	return func(w io.Writer) error {
		if f.json {
			object["version"] = report.ProblemVersion
			return writeJSON(w, object)
		}
		_, err := io.WriteString(w, text)
		return err
	}
}

// atMostOneStdin refuses inputs that would both be standard input.
func atMostOneStdin(a, b string) error {
	if a == "-" && b == "-" {
		return usagef("only one file can be standard input")
	}
	return nil
}
