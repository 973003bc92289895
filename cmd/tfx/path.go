package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/tfx/tfx/cmd/tfx/internal/chart"
	"github.com/tfx/tfx/cmd/tfx/internal/report"
	"github.com/tfx/tfx/einsum"
	"github.com/tfx/tfx/internal/base/atomicfile"
	"github.com/tfx/tfx/network"
	"github.com/tfx/tfx/network/formats/netjson"
	"github.com/tfx/tfx/network/generate"
	"github.com/tfx/tfx/network/simplify"
	"github.com/tfx/tfx/pathopt"
	"github.com/tfx/tfx/tensor"
)

type pathFlags struct {
	backendFlags
	planFlags
	dtype dtypeFlag
	save  string
	tree  string
	plot  string
	size  uint32
	steps uint
	json  bool

	noSimplify bool
}

func pathCommand() *cobra.Command {
	var f pathFlags
	cmd := &cobra.Command{
		Use:   "path [flags] (NETWORK | GENERATOR | EXPR SHAPE...)",
		Short: "Find or score a contraction path",
		Long: `Find a contraction path, or score a given one, with no data. Ctrl-C ends a
search with the best path so far.

NETWORK is JSON in the format of tfx, cotengra, OMEinsum, omeco or the einsum
benchmark, or a .npz saved by package network. It can also be a .qasm, .qsim, .uai
or .cnf file, which is simplified first. A SHAPE is such as 2x3, or () for a
scalar, or a .npy file. A tree from OMEinsum's writejson has no sizes, so it takes
shapes as an expression does, or --size. The generators, with their default
settings, are:

` + generate.Usage(),
		Example: `  tfx path 'ij,jk,kl->il' 100x2 2x100 100x4
  tfx path circuit:7x7,depth=20 --time 10s --max-size 2^24
  tfx path network.json --time 1m --max-memory 8GiB --save plan.json
  tfx path tree.json --size 2 --path tree.json`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return errors.New("path needs a network file, a generator, or an expression and its shapes")
			}
			return nil
		},
		ValidArgsFunction: networks,
		RunE:              f.run,
	}
	f.planFlags.register(cmd, "search")
	f.registerSemiring(cmd)
	f.registerThreads(cmd)
	registerNoSimplify(cmd, &f.noSimplify)
	cmd.Flags().Var(&f.dtype, "dtype", "reckon memory and time for `TYPE` (default: the file's, or float64)")
	cmd.Flags().StringVar(&f.save, "save", "", "write the plan to `FILE`, for --plan")
	cmd.Flags().StringVar(&f.tree, "save-tree", "", "write the tree to `FILE`, for readjson of OMEinsum in Julia")
	cmd.Flags().Uint32Var(&f.size, "size", 0, "give every label the size `N`, if the network is a tree with no sizes")
	cmd.Flags().StringVar(&f.plot, "plot", "", "draw the tree, and the cost and memory by step, in `FILE`, a .svg or .png")
	cmd.Flags().UintVar(&f.steps, "steps", 5, "show the `N` dearest steps")
	cmd.Flags().BoolVar(&f.json, "json", false, "print the path and its figures as JSON")
	return cmd
}

func (f *pathFlags) run(cmd *cobra.Command, args []string) error {
	if err := f.apply(); err != nil {
		return err
	}
	followed, _ := pathFile(f.path)
	if cmd.Flags().Changed("save") {
		if err := checkTarget("--save", f.save, append(args, followed)); err != nil {
			return err
		}
	}
	if cmd.Flags().Changed("save-tree") {
		if err := checkTarget("--save-tree", f.tree, append(args, followed, f.plan)); err != nil {
			return err
		}
		if f.save != "" && atomicfile.Same(f.save, f.tree) {
			return usagef("--save and --save-tree must be different files")
		}
	}
	if cmd.Flags().Changed("plot") {
		if err := checkPlot(f.plot, args); err != nil {
			return err
		}
	}
	n, err := f.open(cmd, args)
	if err != nil {
		return err
	}
	r, err := f.find(cmd, n)
	if err != nil {
		return err
	}
	if r.Interrupted {
		cmd.PrintErrln("tfx: interrupted; this is the best path so far")
	}
	// The path is printed first, so that a failure to write a file does not lose it.
	if f.json {
		err = netjson.WritePath(cmd.OutOrStdout(), n, r.Plan, r.Took, r.Interrupted)
	} else {
		err = r.WriteText(cmd.OutOrStdout(), f.steps)
	}
	if f.save != "" {
		err = errors.Join(err, writeFile(f.save, func(w io.Writer) error { return einsum.WritePlan(w, r.Plan) }))
	}
	if f.tree != "" {
		err = errors.Join(err, writeFile(f.tree, func(w io.Writer) error { return netjson.WriteTree(w, n, r.Plan) }))
	}
	if f.plot != "" {
		err = errors.Join(err, writeFile(f.plot, func(w io.Writer) error {
			return chart.Path(w, extension(f.plot), n.Name, len(n.Specs), r.Plan.Tree())
		}))
	}
	return err
}

// open returns the network, with the dtype and the size that the flags give it.
func (f *pathFlags) open(cmd *cobra.Command, args []string) (n network.Contraction, err error) {
	if len(args) == 1 {
		n, err = openNetwork(args[0])
	} else {
		n, err = withShapes(args[0], args[1:])
	}
	if err == nil && !f.noSimplify && n.Tensors != nil && extension(args[0]) != ".npz" {
		var simple simplify.Result
		simple, err = simplify.Network(context.Background(), n, simplify.Options{})
		n = simple.Contraction
	}
	resize := cmd.Flags().Changed("size")
	switch {
	case err != nil:
		return n, err
	case resize && n.Sized():
		return n, usagef("--size is for a tree with no sizes, and this network has them")
	case !resize && !n.Sized():
		return n, errUnsized(n)
	}
	dtype := cmp.Or(f.dtype.DType, dtypeFor(f.semiring, n.Specs))
	if dtype == 0 && f.semiring.Modulus() > 0 && promoted(n.Specs) == tensor.Float64 {
		dtype = tensor.Int64 // Float64 is what a network with no dtype gets.
	}
	for i, spec := range n.Specs {
		if n.Specs[i].DType = cmp.Or(dtype, spec.DType); resize {
			n.Specs[i].Shape = slices.Repeat([]int{int(f.size)}, len(spec.Shape))
		}
	}
	if f.tree != "" {
		err = netjson.CheckTree(n)
	}
	return n, err
}

func (f *pathFlags) find(cmd *cobra.Command, n network.Contraction) (*report.Path, error) {
	s := &watchedSearch{budget: f.search.Time}
	f.search.Threads, f.search.Progress = f.threads, s.improve
	opts, err := f.options(cmd, n)
	if err != nil {
		return nil, err
	}
	if _, auto := opts.Optimizer.(pathopt.Auto); opts.Optimizer != nil && !auto {
		s.Optimizer, opts.Optimizer = opts.Optimizer, s
	}
	start := time.Now()
	plan, err := n.Plan(context.Background(), opts)
	return &report.Path{Network: n, Plan: plan, Took: time.Since(start), Interrupted: s.interrupted}, err
}

// watchedSearch shows the progress of an optimizer, which a signal stops without
// stopping the rest of the planning.
type watchedSearch struct {
	pathopt.Optimizer
	budget      time.Duration
	bar         *progress
	interrupted bool
}

func (s *watchedSearch) Optimize(_ context.Context, net *pathopt.Network) (*pathopt.Tree, error) {
	ctx, stop := interruptible()
	defer stop()
	s.bar = startProgress(s.budget)
	defer s.bar.stop()
	tree, err := s.Optimizer.Optimize(ctx, net)
	s.interrupted = ctx.Err() != nil
	return tree, err
}

func (s *watchedSearch) improve(best *pathopt.Tree) {
	s.bar.describe(fmt.Sprintf("best so far: cost 2^%.2f, size 2^%.4g", best.Log2Flops(), best.Log2Size()))
}
