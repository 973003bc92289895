package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tfx/tfx/cmd/tfx/internal/operand"
	"github.com/tfx/tfx/einsum"
	"github.com/tfx/tfx/internal/base/ints"
	"github.com/tfx/tfx/network"
	"github.com/tfx/tfx/network/formats"
	"github.com/tfx/tfx/network/generate"
	"github.com/tfx/tfx/tensor"
	"github.com/tfx/tfx/tensor/npy"
)

// isNetworkFile reports whether the first argument of tfx einsum is not meant as an expression.
func isNetworkFile(arg string) bool {
	_, err := einsum.Parse(arg)
	return err != nil && (extension(arg) == ".json" || extension(arg) == ".npz" || arg == operand.Stdin || exists(arg))
}

// open returns the contraction that the arguments of tfx einsum describe, and its operands,
// which the caller must close.
func (f *einsumFlags) open(cmd *cobra.Command, args []string) (n network.Contraction, list *operand.List, err error) {
	opts := operand.Options{DType: f.dtype.DType, Semiring: f.semiring, Table: f.tables.options(args[1:])}
	isFile := isNetworkFile(args[0])
	if !isFile {
		n.Expr, err = einsum.Parse(args[0])
		opts.Terms = n.Expr.Inputs()
	} else if n, err = openNetwork(args[0]); err == nil {
		for _, spec := range n.Specs {
			opts.Terms = append(opts.Terms, ints.Range(len(spec.Shape))) // only the rank matters
		}
	}
	switch {
	case err != nil:
		return n, nil, err
	case n.Tensors != nil && len(args) > 1:
		return n, nil, usagef("%s holds its tensors, so it takes no operands", args[0])
	case isFile && n.Tensors == nil && len(args) == 1:
		return n, nil, usagef("%s has no data: give its tensors after it, as one .npz or an operand for each", args[0])
	case n.Tensors != nil:
		list, err = operand.Hold(n.Tensors, opts)
	default:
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
	list.DType = cmp.Or(list.DType, dtypeFor(f.semiring, list.Specs()))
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
		} else if sized && !slices.Equal(spec.Shape, given[i].Shape) {
			return fmt.Errorf("operand %d is %s, but %s gives that tensor the shape %v", i, list.Describe(i), file, spec.Shape)
		}
	}
	return nil
}

// openNetwork reads an argument that is a file or a generator.
func openNetwork(arg string) (network.Contraction, error) {
	n, err := formats.Load(arg)
	name, _, colon := strings.Cut(arg, ":")
	switch _, unread := errors.AsType[*fs.PathError](err); {
	case !unread:
	case colon && !strings.ContainsAny(arg, `/\`):
		if n, err = generate.Parse(arg); !slices.Contains(generate.Names(), name) {
			err = fmt.Errorf("there is no such file, and %w", err)
		}
	case strings.Contains(arg, "->") || strings.Contains(arg, ","):
		err = fmt.Errorf("%w (an expression needs a shape for each operand, as in 'ij,jk->ik' 2x3 3x4)", err)
	}
	return n, err
}

// withShapes reads an expression, or a tree with no sizes, and the shapes of its operands.
func withShapes(text string, shapes []string) (n network.Contraction, err error) {
	if extension(text) != ".json" {
		n.Expr, err = einsum.Parse(text)
		n.Name = n.Expr.String()
	} else if n, err = openNetwork(text); err == nil && n.Sized() {
		err = errors.New("give one network file, or an expression and its shapes")
	}
	if err != nil {
		return n, err
	}
	n.Specs = slices.Repeat([]tensor.Spec{{DType: tensor.Float64}}, len(shapes))
	for i, arg := range shapes {
		if extension(arg) == ".npy" {
			n.Specs[i], err = npy.Stat(arg)
		} else {
			n.Specs[i].Shape, err = ints.ParseShape(arg)
		}
		if err != nil {
			return n, fmt.Errorf("operand %d: %w", i, err)
		}
	}
	return n, nil
}

func errUnsized(n network.Contraction) error {
	return fmt.Errorf("%s is a tree with no sizes; give tfx path --size N, or a shape for each tensor after the file", n.Name)
}
