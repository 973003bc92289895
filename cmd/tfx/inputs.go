package main

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/tfx/tfx/cmd/tfx/internal/operand"
	"github.com/tfx/tfx/einsum"
	"github.com/tfx/tfx/network"
)

// isNetworkFile reports whether the first argument of tfx einsum is not meant as an expression.
func isNetworkFile(arg string) bool {
	_, err := einsum.Parse(arg)
	return err != nil && (extension(arg) == ".json" || extension(arg) == ".npz" || arg == operand.Stdin || exists(arg))
}

// open returns the contraction that the arguments of tfx einsum describe, and its operands,
// which the caller must close.
func (f *einsumFlags) open(cmd *cobra.Command, args []string) (n network.Contraction, list *operand.List, err error) {
	opts := operand.Options{DType: f.dtype.DType, Table: f.tables.options(args[1:])}
	isFile := isNetworkFile(args[0])
	if isFile {
		if n, err = openNetwork(args[0]); err != nil {
			return n, nil, err
		}
		switch {
		case n.Tensors != nil && len(args) > 1:
			return n, nil, usagef("%s holds its tensors, so it takes no operands", args[0])
		case n.Tensors == nil && len(args) == 1:
			return n, nil, usagef("%s has no data: give its tensors after it, as one .npz or an operand for each", args[0])
		}
		for _, spec := range n.Specs {
			opts.Ranks = append(opts.Ranks, operand.Rank{Axes: len(spec.Shape)})
		}
	} else {
		if n.Expr, err = einsum.Parse(args[0]); err != nil {
			return n, nil, err
		}
		for _, term := range n.Expr.Inputs() {
			rank := operand.Rank{Axes: len(term), OrMore: slices.Contains(term, einsum.Ellipsis)}
			if rank.OrMore {
				rank.Axes--
			}
			opts.Ranks = append(opts.Ranks, rank)
		}
	}
	if n.Tensors != nil {
		list, err = operand.Hold(n.Tensors, opts)
	} else {
		list, err = operand.Open(args[1:], opts)
	}
	if err != nil {
		return n, nil, err
	}
	for _, note := range list.Notes() {
		cmd.PrintErrln("tfx:", note)
	}
	if err = f.tables.check(list.Tables()); err == nil && isFile {
		err = checkShapes(args[0], n, list)
	}
	if err != nil {
		list.Close()
		return n, nil, err
	}
	n.Specs = list.Specs()
	return n, list, nil
}

// checkShapes refuses operands that are not as the file describes them, even if they
// could be contracted: they may be in another order, or of another network.
func checkShapes(file string, n network.Contraction, list *operand.List) error {
	given, sized := list.Specs(), n.Sized()
	if len(given) != len(n.Specs) {
		return fmt.Errorf("the number of operands is %d, and of tensors in %s %d", len(given), file, len(n.Specs))
	}
	for i, spec := range n.Specs {
		if !sized && len(spec.Shape) != len(given[i].Shape) {
			return fmt.Errorf("operand %d is %s, but %s gives that tensor %d axes", i, list.Describe(i), file, len(spec.Shape))
		}
		if sized && !slices.Equal(spec.Shape, given[i].Shape) {
			return fmt.Errorf("operand %d is %s, but %s gives that tensor the shape %v", i, list.Describe(i), file, spec.Shape)
		}
	}
	return nil
}
