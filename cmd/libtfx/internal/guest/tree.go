package guest

import (
	"context"
	"errors"

	"github.com/tfx/tfx/einsum"
	"github.com/tfx/tfx/internal/base/lists"
	"github.com/tfx/tfx/pathopt"
)

// Tree has the contents of a tfx_tree.
type Tree struct {
	Path, Sliced, Labels            []int
	Log2Flops, Log2Size, PeakMemory float64
	Text                            string
}

// flatten takes the expression's label for each of the tree's.
func flatten(t *pathopt.Tree, labels []int) Tree {
	flat := Tree{Sliced: lists.At(labels, t.Sliced()), Log2Flops: t.Log2Flops(), Log2Size: t.Log2Size()}
	for _, step := range t.Path() {
		flat.Path = append(append(flat.Path, step...), endOfStep)
	}
	return flat
}

// Search finds a path and slices, and prepares nothing.
func Search(poll Poll, text string, operands []Array, o Options) (found Tree, err error) {
	if o.Path != nil || len(o.Sliced) > 0 || o.MaxMemory != 0 || o.Semiring != "" {
		return found, errors.New("a path, sliced labels, a limit in bytes and a semiring are for a plan, not a search")
	}
	optimizer, err := o.optimizer(pathopt.Limit{Size: o.MaxSize}, pathopt.Flops)
	if err != nil {
		return found, err
	}
	all, err := specs(operands)
	if err != nil {
		return found, err
	}
	err = watch(poll, func(ctx context.Context) error {
		expr, err := einsum.Parse(text)
		if err != nil {
			return err
		}
		net, labels, err := expr.Network(all)
		if err != nil {
			return err
		}
		tree, err := optimizer.Optimize(ctx, net)
		if err == nil && ctx.Err() == nil {
			found = flatten(tree, labels)
		}
		return err
	})
	if err != nil {
		return Tree{}, err
	}
	return found, nil
}

// Describe returns the plan's tree.
func (p *Plan) Describe() Tree {
	labels := p.plan.Labels()
	t := flatten(p.plan.Tree(), labels)
	t.Labels, t.PeakMemory, t.Text = labels, p.plan.PeakMemory(), p.plan.String()
	return t
}
