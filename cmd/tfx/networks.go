package main

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/tfx/tfx/einsum"
	"github.com/tfx/tfx/internal/ints"
	"github.com/tfx/tfx/network"
	"github.com/tfx/tfx/network/formats"
	"github.com/tfx/tfx/network/generate"
	"github.com/tfx/tfx/tensor"
	"github.com/tfx/tfx/tensor/npy"
)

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
