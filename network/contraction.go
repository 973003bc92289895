package network

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/tfx/tfx/einsum"
	"github.com/tfx/tfx/internal/base/hostmem"
	"github.com/tfx/tfx/pathopt"
	"github.com/tfx/tfx/tensor"
)

// Contraction is an einsum with the shapes of its operands, and perhaps their data: what the
// packages formats and generate make. Its open labels are the output of Expr, and a scale is an
// operand with no labels. A copy shares its slices with the original.
type Contraction struct {
	Name    string // for reports
	Expr    *einsum.Expr
	Specs   []tensor.Spec    // of the operands; a size that the source does not give is AnyDim
	Tensors []*tensor.Tensor // the operands, or nil if the source has no data
	Labels  []Label          // the source's name for each integer label of Expr, or nil if they are the same
}

// Label is a label as a file spells it.
type Label struct {
	Text   string
	Number bool // whether it is an integer, which JSON has without quotes
}

// Contraction returns what [Network.Einsum] does, with the tensors' data, which they must have.
func (n *Network) Contraction(keep ...Index) (c Contraction, err error) {
	expr, values, _, err := n.Einsum(keep...)
	tensors := make([]*tensor.Tensor, len(values))
	for k := 0; k < len(values) && err == nil; k++ {
		tensors[k], err = values[k].Tensor()
	}
	if err != nil {
		return c, err
	}
	return Contraction{Expr: expr, Specs: einsum.Specs(tensors...), Tensors: tensors}, nil
}

// Sized reports whether no size is [AnyDim].
func (c Contraction) Sized() bool {
	return !slices.ContainsFunc(c.Specs, func(s tensor.Spec) bool { return slices.Contains(s.Shape, AnyDim) })
}

// Check refuses a contraction that lacks sizes, or that there is too little memory to plan.
func (c Contraction) Check() error {
	const bytesPerTensor = 4 << 10 // as for chains and ladders, whose intermediates have the fewest labels
	if !c.Sized() {
		return fmt.Errorf("%w: the contraction has no sizes yet; set its Specs", tensor.ErrShape)
	}
	if err := hostmem.Check(bytesPerTensor * float64(len(c.Specs))); err != nil {
		return fmt.Errorf("planning for %d tensors: %w", len(c.Specs), err)
	}
	return nil
}

// Plan is [Contraction.Check] and then [einsum.NewPlan].
func (c Contraction) Plan(ctx context.Context, opts einsum.Options) (*einsum.Plan, error) {
	if err := c.Check(); err != nil {
		return nil, err
	}
	return einsum.NewPlan(ctx, c.Expr, c.Specs, opts)
}

// Optimize is like Plan, but only finds a tree, whose labels are those of [einsum.Expr.Network].
// A nil optimizer is pathopt.Auto{}.
func (c Contraction) Optimize(ctx context.Context, optimizer pathopt.Optimizer) (*pathopt.Tree, error) {
	if err := c.Check(); err != nil {
		return nil, err
	}
	net, _, err := c.Expr.Network(c.Specs)
	if err != nil {
		return nil, err
	}
	return cmp.Or[pathopt.Optimizer](optimizer, pathopt.Auto{}).Optimize(ctx, net)
}

// Spell returns a label of Expr as the source has it. The axes under an ellipsis are
// "...-1", "...-2" and so on, from the last.
func (c Contraction) Spell(label int) Label {
	switch {
	case label < 0:
		return Label{Text: fmt.Sprint("...", label-einsum.Ellipsis)}
	case label < len(c.Labels):
		return c.Labels[label]
	case c.Expr.Letters():
		return Label{Text: string(rune(label))}
	}
	return Label{strconv.Itoa(label), true}
}

// Lookup is the inverse of Spell. It gives labels as [einsum.Options] takes them for slicing.
func (c Contraction) Lookup(names ...string) (labels []int, err error) {
	if len(names) == 0 {
		return nil, nil
	}
	inputs, _, err := c.Expr.Expand(c.Specs)
	if err != nil {
		return nil, err
	}
	known := map[string]int{}
	for _, label := range slices.Concat(inputs...) {
		known[c.Spell(label).Text] = label
	}
	for _, name := range names {
		label, found := known[name]
		if !found {
			return nil, fmt.Errorf("there is no label %.40q", name)
		}
		labels = append(labels, label)
	}
	return labels, nil
}
