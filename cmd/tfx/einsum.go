package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tfx/tfx/cmd/tfx/internal/network"
	"github.com/tfx/tfx/cmd/tfx/internal/operand"
	"github.com/tfx/tfx/cmd/tfx/internal/report"
	"github.com/tfx/tfx/einsum"
	"github.com/tfx/tfx/internal/hostmem"
	"github.com/tfx/tfx/tensor"
)

// longWait is the predicted time above which the user is told of it.
const longWait = time.Minute

type einsumFlags struct {
	backendFlags
	planFlags
	jobFlags
	output  string
	dtype   string
	emit    string
	scaled  bool
	grad    bool
	explain bool
}

func einsumCommand() *cobra.Command {
	var f einsumFlags
	cmd := &cobra.Command{
		Use:   "einsum [flags] [--] EXPR OPERAND...",
		Short: "Contract tensors",
		Long: `Contract tensors, and print the result or write it to a file.

EXPR is in NumPy's einsum notation. An OPERAND is a .npy file, FILE.npz:NAME, or
a literal such as 2.5 or '[[1,2],[3,4]]'. Put -- before EXPR if it or an operand
starts with a dash.`,
		Example: `  tfx einsum 'ij,jk->ik' '[[1,2],[3,4]]' '[[5,6],[7,8]]'
  tfx einsum -o out.npy 'abc,cd,de->abe' psi.npy gates.npz:u gates.npz:v
  tfx einsum --explain --optimize optimal 'ab,bc,cd->ad' a.npy b.npy c.npy
  mpirun -n 8 tfx einsum --mpi --memory 4GiB --checkpoint run.tfx -o out.npy "$EXPR" t*.npy`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) < 2 {
				return errors.New("einsum needs an expression and at least one operand")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			run := func() error { return f.run(cmd, args[0], args[1:]) }
			if f.mpi {
				return f.asRank(cmd, run)
			}
			return run()
		},
	}
	cmd.Flags().StringVarP(&f.output, "output", "o", "", "write the result to `FILE`, a .npy or .npz")
	cmd.Flags().StringVar(&f.dtype, "dtype", "", "convert every operand to `TYPE` first (default: promote them)")
	cmd.Flags().BoolVar(&f.explain, "explain", false, "print the plan, without running it")
	cmd.Flags().StringVar(&f.emit, "emit", "", "write the plan in `FORMAT`, which is stablehlo, without running it")
	cmd.Flags().BoolVar(&f.scaled, "scaled", false, "give a mantissa and a power of two, for a result that would overflow")
	cmd.Flags().BoolVar(&f.grad, "grad", false, "also give the gradient, for each operand, of the sum of the result's real parts")
	f.jobFlags.register(cmd)
	f.planFlags.register(cmd, "auto")
	f.backendFlags.register(cmd)
	cmd.SetFlagErrorFunc(func(_ *cobra.Command, err error) error {
		if strings.HasPrefix(err.Error(), "unknown shorthand") {
			return fmt.Errorf("%w (if that is an expression or an operand, put -- before the expression)", err)
		}
		return err
	})
	return cmd
}

func (f *einsumFlags) run(cmd *cobra.Command, text string, args []string) error {
	// Whatever can be wrong is found before any data is read.
	expr, err := einsum.Parse(text)
	if err != nil {
		return err
	}
	var dtype tensor.DType
	if f.dtype != "" {
		if dtype, err = tensor.ParseDType(f.dtype); err != nil {
			return fmt.Errorf("--dtype: %w", err)
		}
	}
	emits := cmd.Flags().Changed("emit")
	if emits {
		if err := f.checkEmit(cmd, args); err != nil {
			return err
		}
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
	if cmd.Flags().Changed("output") && !emits && job.Shards == 0 && f.first() {
		if err = checkHolds(f.output, f.scaled, f.grad); err == nil && !f.explain {
			err = checkOutput(f.output)
		}
		if err != nil {
			return err
		}
	}
	list, err := operand.Open(args, dtype)
	if err != nil {
		return err
	}
	defer list.Close()
	f.search.Threads = f.threads
	opts, err := f.options(cmd, &network.Network{Expr: expr, Specs: list.Specs()})
	if err != nil {
		return err
	}
	if f.memory != nil {
		opts.Backend = f.memory
	}

	// Until there is work to save, an interrupt may simply end the process.
	plan, err := job.Plan(context.Background(), expr, list.Specs(), opts)
	if clash, ok := errors.AsType[*einsum.SizeError](err); ok {
		for i, n := range clash.Operands {
			if i == 0 || n != clash.Operands[0] {
				err = fmt.Errorf("%w\n    operand %d is %v", err, n, list.Describe(n))
			}
		}
	}
	if err != nil {
		return err
	}
	if emits {
		return f.writeModule(cmd, plan, list.Specs())
	}
	if f.explain {
		_, err := fmt.Fprintln(cmd.OutOrStdout(), plan)
		return err
	}
	if plan, err = f.fit(cmd, job, plan, list.Bytes()); err != nil {
		return err
	}
	operands, err := list.Load()
	if err != nil {
		return err
	}
	return f.contract(cmd, job, plan, operands)
}

// fit returns a plan that there is memory for, besides that of the operands.
func (f *einsumFlags) fit(cmd *cobra.Command, job einsum.Job, plan *einsum.Plan, operandBytes float64) (*einsum.Plan, error) {
	processes := float64(max(job.Shards, 1))
	if f.world != nil {
		processes *= float64(f.world.Size())
	}
	if f.world != nil || job.Shards > 0 || exists(job.Checkpoint) {
		if err := f.checkRoom(plan, operandBytes); err != nil {
			return nil, err
		}
	} else if fitted, err := plan.Fit(context.Background(), operandBytes); err != nil {
		return nil, err
	} else if fitted != plan {
		cmd.PrintErrf("tfx: %s is not available, so this runs in %.0f slices\n", hostmem.FormatBytes(plan.PeakMemory()), math.Exp2(fitted.Tree().Log2Slices()))
		plan = fitted
	}
	slices := math.Round(math.Exp2(plan.Tree().Log2Slices()))
	if slices < processes {
		cmd.PrintErrf("tfx: the plan has work for only %.0f of %.0f processes; --slice or --max-size gives it more slices\n", slices, processes)
	}
	if seconds := plan.Seconds() / min(processes, slices); seconds > longWait.Seconds() && f.memory == nil && !exists(job.Checkpoint) {
		cmd.PrintErrf("tfx: this will take about %s\n", report.Duration(seconds))
	}
	return plan, nil
}

func (f *einsumFlags) contract(cmd *cobra.Command, job einsum.Job, plan *einsum.Plan, operands []*tensor.Tensor) (err error) {
	if f.grad {
		if job.Cotangent, err = ones(plan.Result()); err != nil {
			return err
		}
	}
	ctx, stop := interruptible()
	defer stop()
	watch := &sliceWatch{cmd: cmd}
	if f.first() {
		job.Progress = watch.report
	}
	outcome, err := job.Run(ctx, plan, operands...)
	if watch.stop(); errors.Is(err, context.Canceled) && job.Checkpoint != "" && watch.last.Slices > 0 {
		cmd.PrintErrf("tfx: %s holds %d of %d slices; the same command goes on from there\n", job.Checkpoint, watch.last.Done, watch.last.Slices)
	}
	switch {
	case err != nil || !f.first():
		return err
	case job.Shards > 0:
		ctx, stop := interruptible()
		defer stop()
		return outcome.SaveShard(ctx, f.output)
	}
	return deliver(cmd, outcome, f.output)
}

func ones(spec tensor.Spec) (*tensor.Tensor, error) {
	one, err := tensor.Scalar(1.0).Cast(spec.DType)
	if err != nil {
		return nil, err
	}
	return one.Broadcast(spec.Shape...)
}
