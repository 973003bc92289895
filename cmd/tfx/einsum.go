package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tfx/tfx/einsum"
	"github.com/tfx/tfx/network"
	"github.com/tfx/tfx/network/formats/netjson"
	"github.com/tfx/tfx/tensor"
)

type einsumFlags struct {
	backendFlags
	planFlags
	jobFlags
	resultFlags
	tables  tableSettings
	dtype   dtypeFlag
	emit    string
	scaled  bool
	grad    bool
	gradOf  []int
	explain bool
	assign  bool
}

func einsumCommand() *cobra.Command {
	var f einsumFlags
	cmd := &cobra.Command{
		Use:   "einsum [flags] [--] (EXPR | NETWORK) OPERAND...",
		Short: "Contract tensors",
		Long: `Contract tensors, and print the result or write it to a file.

EXPR is in NumPy's einsum notation, and NETWORK is a file as for tfx path. Put --
before EXPR if it or an operand starts with a dash. An OPERAND is one of:

  a.npy                 a NumPy file
  all.npz:NAME          an array of an archive
  all.npz               if alone, all the operands: arr_0, arr_1, ...
  a.csv, a.tsv, a.txt   a vector or matrix from NumPy, pandas or a spreadsheet
  -                     a .npy file or a table on standard input
  2.5, '[[1,2],[3,4]]'  a literal

A table's header, index, delimiter and decimal mark are found from its text. If it
can be read in two ways, the message gives the flag that settles it.`,
		Example: `  tfx einsum 'ij,jk->ik' '[[1,2],[3,4]]' '[[5,6],[7,8]]'
  tfx einsum -o out.npy 'abc,cd,de->abe' psi.npy gates.npz:u gates.npz:v
  tfx einsum -o y.csv --lines x.csv=2- 'ij,j->i' a.csv x.csv
  printf '1 2\n3 4\n' | tfx einsum --json 'ii->' -
  tfx einsum --time 10s --max-memory 4GiB network.json tensors.npz
  tfx einsum --semiring min-plus --assignment 'i,ij,j->' a.npy b.npy c.npy
  tfx einsum --explain --optimize optimal 'ab,bc,cd->ad' a.npy b.npy c.npy
  mpirun -n 8 --bind-to none tfx einsum --mpi --checkpoint run.tfx -o out.npy "$EXPR" t*.npy`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 || len(args) == 1 && !isNetworkFile(args[0]) {
				return errors.New("einsum needs an expression or a network file, and at least one operand")
			}
			return nil
		},
		ValidArgsFunction: files("npy", "npz", "csv", "tsv", "txt", "json"),
		RunE: func(cmd *cobra.Command, args []string) error {
			f.grad = f.grad || len(f.gradOf) > 0
			run := func() error { return f.run(cmd, args) }
			if f.mpi {
				return f.asRank(cmd, run)
			}
			return run()
		},
	}
	f.resultFlags.register(cmd)
	f.tables.register(cmd)
	cmd.Flags().Var(&f.dtype, "dtype", "convert every operand to `TYPE` first (default: promote them)")
	cmd.Flags().BoolVar(&f.explain, "explain", false, "print the plan, without running it; with --json, as tfx path does")
	cmd.Flags().StringVar(&f.emit, "emit", "", "write the plan in `FORMAT`, which is stablehlo, without running it")
	cmd.Flags().BoolVar(&f.scaled, "scaled", false, "give a mantissa and a power of two, for a result that would overflow")
	cmd.Flags().BoolVar(&f.grad, "grad", false, "also give the gradient, for each operand, of the sum of the result's real parts")
	cmd.Flags().IntSliceVar(&f.gradOf, "grad-of", nil, "like --grad, for only the `OPERANDS` with these numbers from 0, such as 0,2")
	cmd.Flags().BoolVar(&f.assign, "assignment", false, "also give a value for each label that attains the best element, in a max or min semiring")
	f.jobFlags.register(cmd)
	f.planFlags.register(cmd, "auto")
	f.registerSemiring(cmd)
	f.backendFlags.register(cmd)
	cmd.SetFlagErrorFunc(func(_ *cobra.Command, err error) error {
		if strings.HasPrefix(err.Error(), "unknown shorthand") {
			return fmt.Errorf("%w (if that is an expression or an operand, put -- before the expression)", err)
		}
		return err
	})
	return cmd
}

// check refuses what it can before any data is read.
func (f *einsumFlags) check(cmd *cobra.Command, args []string) error {
	err := cmp.Or(f.resultFlags.check(cmd), f.checkSemiring(cmd), atMostOne(cmd, "emit", "explain", "csv"), atMostOne(cmd, "emit", "json"))
	switch {
	case err != nil:
		return err
	case cmd.Flags().Changed("emit"):
		return f.checkEmit(cmd, args)
	case f.shard.n > 0 || !f.first():
		return nil
	}
	if err := f.checkHolds(f.scaled, f.grad); err != nil || f.explain {
		return err
	}
	// An array may be replaced by the result, but no description of the work.
	followed, _ := pathFile(f.path)
	return cmp.Or(f.checkFile(), checkSpares("--output", f.output, []string{args[0], f.plan, followed}))
}

func (f *einsumFlags) run(cmd *cobra.Command, args []string) error {
	if err := f.check(cmd, args); err != nil {
		return err
	}
	if err := f.apply(); err != nil {
		return err
	}
	if f.world != nil && f.memory != nil && f.rank == f.localRank {
		// The ranks of the first machine show how its GPUs are shared out.
		fmt.Fprintf(os.Stderr, "tfx: rank %d uses %v\n", f.rank, f.memory)
	}
	job, err := f.job(cmd, args)
	if err != nil {
		return err
	}
	n, list, err := f.open(cmd, args)
	if err != nil {
		return err
	}
	defer list.Close()
	f.search.Threads = f.threads
	limit := f.maxMemory
	if f.grad && limit > 0 {
		share, heap := einsum.GradientLimits(float64(limit), n.Specs)
		f.maxMemory = byteCount(share)
		debug.SetMemoryLimit(min(debug.SetMemoryLimit(-1), int64(min(heap, 1<<62))))
	}
	opts, err := f.options(cmd, n)
	if err != nil {
		return err
	}
	if f.memory != nil {
		opts.Backend = f.memory
	}

	// Until there is work to save, an interrupt may simply end the process.
	start := time.Now()
	plan, err := job.Plan(context.Background(), n.Expr, n.Specs, opts)
	if clash, ok := errors.AsType[*einsum.SizeError](err); ok {
		for i, k := range clash.Operands {
			if i == 0 || k != clash.Operands[0] {
				err = fmt.Errorf("%w\n    operand %d is %v", err, k, list.Describe(k))
			}
		}
	}
	switch {
	case f.maxMemory < limit && errors.Is(err, tensor.ErrNoMemory):
		return fmt.Errorf("%w, which with --grad is 1/%.0f of --max-memory", err, limit/f.maxMemory)
	case err != nil:
		return err
	case f.emit != "":
		return f.writeModule(cmd, plan, n.Specs)
	case f.explain && f.json:
		return netjson.WritePath(cmd.OutOrStdout(), n, plan, time.Since(start), false)
	case f.explain:
		_, err := fmt.Fprintln(cmd.OutOrStdout(), plan)
		return err
	}
	if err := f.checkShape(plan.Result()); err != nil {
		return err
	}
	if job.Wanted = f.gradOf; f.grad {
		if job.Cotangent, err = ones(plan.Result()); err != nil {
			return err
		}
	}
	if plan, err = f.fit(cmd, job, plan, list.Bytes()); err != nil {
		return err
	}
	operands, err := list.Load()
	if err != nil {
		return err
	}
	return f.contract(cmd, job, n, plan, operands)
}

func (f *einsumFlags) contract(cmd *cobra.Command, job einsum.Job, n network.Contraction, plan *einsum.Plan, operands []*tensor.Tensor) error {
	ctx, stop := interruptible()
	defer stop()
	job.SaveOn = saveRequests()
	watch := &sliceWatch{cmd: cmd}
	if f.first() {
		job.Progress = watch.report
	}
	job.SaveFailed = watch.saveFailed
	outcome, err := f.runInRange(ctx, cmd, job, n.Expr, plan, operands)
	if watch.stop(); errors.Is(err, context.Canceled) && job.Checkpoint != "" && watch.last.Slices > 0 {
		cmd.PrintErrf("tfx: %s holds %d of %d slices; the same command goes on from there\n", job.Checkpoint, watch.last.Done, watch.last.Slices)
	}
	if err == nil && f.first() {
		noteOverflow(cmd, outcome, operands)
	}
	switch {
	case err != nil || !f.first():
		return err
	case outcome.Unsaved != nil:
		defer cmd.PrintErrf("tfx: %v; the contraction finished, but the checkpoint does not hold its result\n", outcome.Unsaved)
		f.checkpoint = ""
	}
	if job.Shards > 0 {
		ctx, stop := interruptible()
		defer stop()
		return f.rescue(outcome.SaveShard(ctx, f.output), ".tfx", func(path string) error { return outcome.SaveShard(ctx, path) })
	}
	assignment, err := f.assignment(ctx, n, plan, operands)
	if err != nil {
		return err
	}
	return f.rescue(f.deliver(cmd, outcome, assignment), ".npz", func(path string) error { return saveArchive(path, outcome, assignment) })
}

// rescue keeps a result that could not be written to its file, since it may have taken
// days, and adds to the failure where it is.
func (f *einsumFlags) rescue(failure error, extension string, save func(path string) error) error {
	switch {
	case failure == nil || errors.Is(failure, context.Canceled) || f.output == "" || f.output == stdout:
		return failure
	case f.checkpoint != "":
		return fmt.Errorf("%w; %s holds the result, so the same command has only to write it", failure, f.checkpoint)
	}
	spare, err := os.CreateTemp("", "tfx-*"+extension)
	if err != nil {
		return failure
	}
	if cmp.Or(spare.Close(), save(spare.Name())) != nil {
		_ = os.Remove(spare.Name()) // the first failure matters more
		return failure
	}
	return fmt.Errorf("%w; the result is in %s instead", failure, spare.Name())
}

func ones(spec tensor.Spec) (*tensor.Tensor, error) {
	one, err := tensor.Scalar(1.0).Cast(spec.DType)
	if err != nil {
		return nil, err
	}
	return one.Broadcast(spec.Shape...)
}
