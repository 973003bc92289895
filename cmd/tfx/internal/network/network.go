// Package network turns command-line arguments into contractions:
// from network files, from an expression with shapes, or from a generator.
package network

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/tfx/tfx/einsum"
	"github.com/tfx/tfx/internal/base/hostmem"
	"github.com/tfx/tfx/internal/base/textfile"
	"github.com/tfx/tfx/pathopt"
	"github.com/tfx/tfx/tensor"
	"github.com/tfx/tfx/tensor/npy"
)

// maxAxes bounds a network, since a short text can describe a large one.
const maxAxes = 1 << 22

var errTooLarge = fmt.Errorf("the network is over the limit of %d axes in all", maxAxes)

// Network is an expression with the shapes of its operands.
type Network struct {
	Name  string
	Expr  *einsum.Expr
	Specs []tensor.Spec
	// Tensors is the operands, if the file holds them too.
	Tensors []*tensor.Tensor
	// Unsized says that the file gives no sizes, so that Specs have only the right ranks.
	Unsized bool
	// names spells the integer labels of Expr. It is nil if they are code points.
	names []Label
}

// Label is a label as its source spells it.
type Label struct {
	Text   string
	Number bool // whether JSON has it without quotes
}

// Open returns the network of one argument, which is a file or a generator, or
// of an expression and its shapes.
func Open(args ...string) (*Network, error) {
	if len(args) > 1 {
		return fromShapes(args[0], args[1:])
	}
	if strings.EqualFold(filepath.Ext(args[0]), ".npz") {
		return loadSaved(args[0])
	}
	text, err := textfile.Load(args[0])
	if errors.Is(err, tensor.ErrNoMemory) {
		return nil, err
	} else if err != nil {
		if name, params, ok := strings.Cut(args[0], ":"); ok && !strings.ContainsAny(args[0], `/\`) {
			return generate(name, params)
		}
		if strings.Contains(args[0], "->") || strings.Contains(args[0], ",") {
			err = fmt.Errorf("%w (an expression needs a shape for each operand, as in 'ij,jk->ik' 2x3 3x4)", err)
		}
		return nil, err
	}
	n, err := decode(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", args[0], err)
	}
	n.Name = strings.TrimSuffix(filepath.Base(args[0]), ".json")
	return n, nil
}

// CheckSized refuses a network that has no sizes.
func (n *Network) CheckSized() error {
	if n.Unsized {
		return fmt.Errorf("%s is a tree with no sizes; give tfx path --size N, or a shape for each tensor after the file", n.Name)
	}
	return nil
}

// Resize gives every axis of an unsized network one size.
func (n *Network) Resize(size int) {
	for _, spec := range n.Specs {
		for axis := range spec.Shape {
			spec.Shape[axis] = size
		}
	}
	n.Unsized = false
}

func fromShapes(text string, args []string) (n *Network, err error) {
	if strings.EqualFold(filepath.Ext(text), ".json") {
		if n, err = Open(text); err != nil {
			return nil, err
		} else if !n.Unsized {
			return nil, errors.New("give one network file, or an expression and its shapes")
		}
	} else {
		n = new(Network)
		if n.Expr, err = einsum.Parse(text); err != nil {
			return nil, err
		}
		n.Name = n.Expr.String()
	}
	n.Specs, n.Unsized = make([]tensor.Spec, len(args)), false
	for i, arg := range args {
		if strings.EqualFold(filepath.Ext(arg), ".npy") {
			n.Specs[i], err = npy.Stat(arg)
		} else {
			n.Specs[i].DType = tensor.Float64
			n.Specs[i].Shape, err = parseShape(arg)
		}
		if err != nil {
			return nil, fmt.Errorf("operand %d: %w", i, err)
		}
	}
	return n, nil
}

var shapeSeparator = regexp.MustCompile(`\s*[x×,]\s*`)

// parseShape reads 2x3, 2,3 or Python's (2, 3).
func parseShape(text string) ([]int, error) {
	inner := strings.TrimSuffix(strings.Trim(text, "()[] "), ",")
	if inner == "" {
		return nil, nil
	}
	var shape []int
	for _, word := range shapeSeparator.Split(inner, -1) {
		size, err := strconv.Atoi(word)
		// A leading zero is most likely the tail of a number such as 1,000.
		if err != nil || size < 0 || word != strconv.Itoa(size) {
			return nil, fmt.Errorf("%q is not a shape such as 2x3, or () for a scalar", text)
		}
		shape = append(shape, size)
	}
	return shape, nil
}

// CheckRoom refuses a network that there is too little memory to plan. The figure is
// that of chains and ladders, whose intermediates have the fewest labels.
func (n *Network) CheckRoom() error {
	const bytesPerTensor = 4 << 10
	if err := hostmem.Check(bytesPerTensor * float64(len(n.Specs))); err != nil {
		return fmt.Errorf("planning for %d tensors: %w", len(n.Specs), err)
	}
	return nil
}

// Structure checks the shapes, and returns the network as an optimizer sees it.
func (n *Network) Structure() (*pathopt.Network, error) {
	var seen witness
	if _, err := einsum.NewPlan(context.Background(), n.Expr, n.Specs, einsum.Options{Optimizer: &seen}); seen.net == nil {
		return nil, err
	}
	return seen.net, nil
}

// witness is an optimizer that keeps the network it is asked about, and declines.
type witness struct{ net *pathopt.Network }

func (w *witness) Optimize(_ context.Context, net *pathopt.Network) (*pathopt.Tree, error) {
	w.net = net
	return nil, errors.ErrUnsupported
}

// Spell returns a label of Expr as the network's source has it. The axes under
// an ellipsis are "...-1", "...-2" and so on, from the last.
func (n *Network) Spell(label int) Label {
	if n.names != nil {
		return n.names[label]
	}
	if label < einsum.Ellipsis {
		return Label{Text: fmt.Sprint("...", label-einsum.Ellipsis)}
	}
	return Label{Text: string(rune(label))}
}

// Lookup is the inverse of Spell.
func (n *Network) Lookup(names ...string) (labels []int, err error) {
	known := make(map[string]int, len(n.names))
	for label, name := range n.names {
		known[name.Text] = label
	}
	for _, name := range names {
		label, found := known[name]
		if runes := []rune(name); n.names == nil && len(runes) == 1 {
			label, found = int(runes[0]), true
		} else if back, ok := strings.CutPrefix(name, "..."); n.names == nil && ok {
			label, err = strconv.Atoi(back)
			label, found = label+einsum.Ellipsis, err == nil && label < 0
		}
		if !found {
			return nil, fmt.Errorf("there is no label %q", name)
		}
		labels = append(labels, label)
	}
	return labels, nil
}
