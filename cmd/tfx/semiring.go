package main

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/tfx/tfx/cmd/tfx/internal/report"
	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/dotgeneral"
	"github.com/tfx/tfx/einsum"
	"github.com/tfx/tfx/network"
	"github.com/tfx/tfx/tensor"
)

// promoted returns the dtype of a contraction of operands.
func promoted(operands []tensor.Spec) tensor.DType {
	dtype := tensor.Bool
	for _, op := range operands {
		dtype = tensor.Promote(dtype, op.DType)
	}
	return dtype
}

// dtypeFor returns the dtype to which a semiring needs whole numbers converted, or 0.
func dtypeFor(s dotgeneral.Semiring, operands []tensor.Spec) tensor.DType {
	switch dtype := promoted(operands); {
	case s.Check(dtype) == nil, dtype != tensor.Bool && !dtype.IsInteger():
		return 0
	case s.Check(tensor.Int64) == nil:
		return tensor.Int64
	}
	return tensor.Float64
}

// checkSemiring refuses the flags that have no meaning in the semiring.
func (f *einsumFlags) checkSemiring(cmd *cobra.Command) error {
	s := f.semiring
	switch {
	case s != dotgeneral.Ordinary && (f.scaled || f.grad || cmd.Flags().Changed("emit")):
		return usagef("--semiring %v takes no --scaled, --grad or --emit", s)
	case !f.assign:
	case s != dotgeneral.MaxPlus && s != dotgeneral.MinPlus && s != dotgeneral.MaxTimes:
		return usagef("--assignment needs --semiring max-plus, min-plus or max-times")
	case f.mpi || f.shard.n > 0 || f.checkpoint != "":
		return usagef("--assignment is found in one run of one process, so it takes no --checkpoint, --shard or --mpi")
	case !f.holdsSeveral():
		return usagef("--assignment writes the value and the assignment, so name the output .npz, or use JSON")
	}
	return nil
}

// assignment returns that of --assignment, or nil without the flag.
func (f *einsumFlags) assignment(ctx context.Context, n network.Contraction, plan *einsum.Plan, operands []*tensor.Tensor) (*report.Assignment, error) {
	if !f.assign {
		return nil, nil
	}
	operands = slices.Clone(operands)
	there := map[*tensor.Tensor]*tensor.Tensor{}
	for i, t := range operands {
		if there[t] == nil {
			var err error
			if there[t], err = device.Upload(f.memory, t); err != nil {
				return nil, err
			}
		}
		operands[i] = there[t]
	}
	values, err := plan.Assignment(ctx, operands...)
	if err != nil {
		return nil, err
	}
	a := &report.Assignment{Values: values}
	for _, label := range plan.Labels() {
		a.Labels = append(a.Labels, n.Spell(label).Text)
	}
	return a, nil
}
