package einsum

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

// Options configure a [Plan]. The zero value gives the defaults. At most one of
// Optimizer, Path and Saved may be set.
type Options struct {
	// Optimizer finds the path, and perhaps slices. The default is pathopt.Auto{}.
	Optimizer pathopt.Optimizer
	// Path, if not nil, is the path to follow.
	Path pathopt.Path
	// Saved, if not nil, gives the path and the slices.
	Saved *SavedPlan

	// Sliced lists labels to slice, besides any others: code points for an
	// expression from Parse, as in []int{'j'}. The last axis under an ellipsis is
	// Ellipsis-1, the one before it Ellipsis-2, and so on.
	Sliced []int
	// MaxSize, if not 0, is the most elements in the result of any step, and
	// MaxMemory the most bytes of [Plan.PeakMemory]. They are met by slicing. A
	// pathopt.Auto or pathopt.Search with no Limit of its own searches within them.
	MaxSize, MaxMemory float64

	// Backend runs the steps. The default is cpu.Default().
	Backend device.Backend

	_ [0]func() // bars unkeyed literals and ==, so that any field can be added
}

func (o Options) isDefault() bool { return o.Optimizer == nil && o.Path == nil && o.Saved == nil }

// tree returns the path and the slices that the options give or find.
func (o Options) tree(ctx context.Context, e *Expr, b *binding, net *pathopt.Network) (*pathopt.Tree, error) {
	switch {
	case o.Path != nil && o.Optimizer != nil, o.Saved != nil && (o.Path != nil || o.Optimizer != nil):
		return nil, errors.New("einsum: give only one of Optimizer, Path and Saved")
	case !(o.MaxSize >= 0 && o.MaxMemory >= 0):
		return nil, fmt.Errorf("einsum: MaxSize is %v and MaxMemory %v, but a limit cannot be negative or NaN", o.MaxSize, o.MaxMemory)
	case o.MaxMemory > 0 && b.resultBytes() > o.MaxMemory:
		return nil, overLimit("the result alone takes", b.resultBytes(), o.MaxMemory)
	}
	var sliced []int
	for _, written := range o.Sliced {
		label := slices.Index(b.written, written)
		if label < 0 {
			return nil, fmt.Errorf("%w: it has no label '%s' to slice", ErrExpr, e.name(written))
		}
		sliced = append(sliced, label)
	}
	path, more, err := o.Path, []int(nil), error(nil)
	if o.Saved != nil {
		path, more, err = o.Saved.apply(e, b)
	} else if path == nil {
		if sliced == nil && o.isDefault() && o.MaxSize == 0 && o.MaxMemory == 0 {
			return o.optimizer(b).Optimize(ctx, net)
		}
		path, more, err = o.search(ctx, b, b.without(distinct(sliced)).network())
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
func (b *binding) trivial(label int) bool {
	return b.empty() || label < len(b.sizes) && b.sizes[label] == 1
}

func (o Options) search(ctx context.Context, b *binding, net *pathopt.Network) (path pathopt.Path, sliced []int, err error) {
	tree, err := o.optimizer(b).Optimize(ctx, net)
	if err != nil {
		return nil, nil, err
	}
	if tree == nil {
		return nil, nil, fmt.Errorf("einsum: optimizer %T returned no tree", o.Optimizer)
	}
	return tree.Path(), tree.Sliced(), nil
}

func (o Options) optimizer(b *binding) pathopt.Optimizer {
	if b.empty() && o.Optimizer == nil {
		return pathopt.Greedy{}
	}
	limit := pathopt.Limit{Size: o.MaxSize, Peak: math.Ceil(o.MaxMemory / float64(max(b.result.DType.Size(), 1)))}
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
