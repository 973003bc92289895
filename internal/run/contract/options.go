package contract

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/pathopt"
)

// Options are those of package einsum, which describes them.
type Options struct {
	Optimizer          pathopt.Optimizer
	Path               pathopt.Path
	Saved              *SavedPlan
	Sliced             []int
	MaxSize, MaxMemory float64
	Backend            device.Backend
}

func (o Options) isDefault() bool { return o.Optimizer == nil && o.Path == nil && o.Saved == nil }

// tree returns the path and the slices that the options give or find.
func (o Options) tree(ctx context.Context, b *Binding, net *pathopt.Network) (*pathopt.Tree, error) {
	switch {
	case o.Path != nil && o.Optimizer != nil, o.Saved != nil && (o.Path != nil || o.Optimizer != nil):
		return nil, errors.New("einsum: give only one of Optimizer, Path and Saved")
	case !(o.MaxSize >= 0 && o.MaxMemory >= 0):
		return nil, fmt.Errorf("einsum: MaxSize is %v and MaxMemory %v, but a limit cannot be negative or NaN", o.MaxSize, o.MaxMemory)
	case o.MaxMemory > 0 && b.ResultBytes() > o.MaxMemory:
		return nil, overLimit("the result alone takes", b.ResultBytes(), o.MaxMemory)
	}
	var sliced []int
	for _, written := range o.Sliced {
		label := slices.Index(b.Written, written)
		if label < 0 {
			return nil, fmt.Errorf("%w: it has no label '%s' to slice", ErrExpr, b.Notation.Name(written))
		}
		sliced = append(sliced, label)
	}
	path, more, err := o.Path, []int(nil), error(nil)
	if o.Saved != nil {
		path, more, err = o.Saved.Apply(b)
	} else if path == nil {
		if sliced == nil && o.isDefault() && o.MaxSize == 0 && o.MaxMemory == 0 {
			return o.optimizer(b).Optimize(ctx, net)
		}
		path, more, err = o.search(ctx, b, b.Without(Distinct(sliced)).Network())
	}
	if err != nil {
		return nil, err
	}
	// The steps address raw memory, so a tree for some other network must not pass.
	tree, err := pathopt.NewTree(net, path)
	if sliced = slices.DeleteFunc(append(sliced, more...), b.trivial); err != nil || len(sliced) == 0 {
		return tree, err
	}
	return tree.WithSlices(sliced)
}

// trivial reports whether slicing a label would change nothing.
func (b *Binding) trivial(label int) bool {
	return b.Empty() || label < len(b.Sizes) && b.Sizes[label] == 1
}

func (o Options) search(ctx context.Context, b *Binding, net *pathopt.Network) (path pathopt.Path, sliced []int, err error) {
	tree, err := o.optimizer(b).Optimize(ctx, net)
	if err != nil {
		return nil, nil, err
	}
	if tree == nil {
		return nil, nil, fmt.Errorf("einsum: optimizer %T returned no tree", o.Optimizer)
	}
	return tree.Path(), tree.Sliced(), nil
}

func (o Options) optimizer(b *Binding) pathopt.Optimizer {
	if b.Empty() && o.Optimizer == nil {
		return pathopt.Greedy{}
	}
	limit := pathopt.Limit{Size: o.MaxSize, Peak: math.Ceil(o.MaxMemory / float64(max(b.Result.DType.Size(), 1)))}
	switch opt := o.Optimizer.(type) {
	case nil:
		return pathopt.Auto{Limit: limit}
	case pathopt.Auto:
		opt.Limit = cmp.Or(opt.Limit, limit)
		return opt
	case pathopt.Search:
		opt.Limit = cmp.Or(opt.Limit, limit)
		return opt
	}
	return o.Optimizer
}
