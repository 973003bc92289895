package main

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/tfx/tfx/cmd/tfx/internal/network"
	"github.com/tfx/tfx/cmd/tfx/internal/operand"
	"github.com/tfx/tfx/einsum"
)

// isNetworkFile reports whether the first argument of tfx einsum is not meant as an expression.
func isNetworkFile(arg string) bool {
	_, err := einsum.Parse(arg)
	return err != nil && (extension(arg) == ".json" || extension(arg) == ".npz" || arg == operand.Stdin || exists(arg))
}

// open returns the contraction that the arguments of tfx einsum describe, and its operands,
// which the caller must close.
func (f *einsumFlags) open(cmd *cobra.Command, args []string) (n *network.Network, list *operand.List, err error) {
	opts := operand.Options{DType: f.dtype.DType, Table: f.tables.options(args[1:])}
	if isNetworkFile(args[0]) {
		if n, err = network.Open(args[0]); err != nil {
			return nil, nil, err
		}
		switch {
		case n.Tensors != nil && len(args) > 1:
			return nil, nil, usagef("%s holds its tensors, so it takes no operands", args[0])
		case n.Tensors == nil && len(args) == 1:
			return nil, nil, usagef("%s has no data: give its tensors after it, as one .npz or an operand for each", args[0])
		}
		for _, spec := range n.Specs {
			opts.Ranks = append(opts.Ranks, operand.Rank{Axes: len(spec.Shape)})
		}
	} else {
		n = new(network.Network)
		if n.Expr, err = einsum.Parse(args[0]); err != nil {
			return nil, nil, err
		}
		n.Name, opts.Ranks = n.Expr.String(), ranks(n.Expr)
	}
	if n.Tensors != nil {
		list, err = operand.Hold(n.Tensors, opts)
	} else {
		list, err = operand.Open(args[1:], opts)
	}
	if err != nil {
		return nil, nil, err
	}
	for _, note := range list.Notes() {
		cmd.PrintErrln("tfx:", note)
	}
	if err = f.tables.check(list.Tables()); err == nil && n.Specs != nil {
		err = checkShapes(args[0], n, list)
	}
	if err != nil {
		list.Close()
		return nil, nil, err
	}
	n.Specs, n.Unsized = list.Specs(), false
	return n, list, nil
}

// ranks returns what a parsed expression asks of each operand.
func ranks(e *einsum.Expr) (all []operand.Rank) {
	inputs, _, _ := strings.Cut(e.String(), "->")
	for term := range strings.SplitSeq(inputs, ",") {
		labels := strings.Replace(term, "...", "", 1)
		all = append(all, operand.Rank{Axes: utf8.RuneCountInString(labels), OrMore: labels != term})
	}
	return all
}

// checkShapes refuses operands that are not as the file describes them, even if they
// could be contracted: they may be in another order, or of another network.
func checkShapes(file string, n *network.Network, list *operand.List) error {
	given := list.Specs()
	if len(given) != len(n.Specs) {
		return fmt.Errorf("the number of operands is %d, and of tensors in %s %d", len(given), file, len(n.Specs))
	}
	for i, spec := range n.Specs {
		if n.Unsized && len(spec.Shape) != len(given[i].Shape) {
			return fmt.Errorf("operand %d is %s, but %s gives that tensor %d axes", i, list.Describe(i), file, len(spec.Shape))
		}
		if !n.Unsized && !slices.Equal(spec.Shape, given[i].Shape) {
			return fmt.Errorf("operand %d is %s, but %s gives that tensor the shape %v", i, list.Describe(i), file, spec.Shape)
		}
	}
	return nil
}
