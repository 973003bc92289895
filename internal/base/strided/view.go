package strided

import (
	"slices"
	"unsafe"
)

// view returns an array over a's memory that starts offset bytes further on.
func (a *Array) view(shape, strides []int, offset int) *Array {
	v := *a
	v.shape, v.strides = shape, strides
	switch {
	case slices.Contains(shape, 0): // it could point outside the allocation, which the collector forbids
	case !a.located:
		v.data = unsafe.Add(a.data, offset)
	case offset != 0:
		v.data = unsafe.Pointer(a.location().moved(offset))
	}
	return &v
}

func (a *Array) checkAxes(axes ...int) error {
	if !a.Valid() {
		return ErrNil
	}
	for _, axis := range axes {
		if uint(axis) >= uint(len(a.shape)) {
			return errorf(ErrIndex, "shape %v has no axis %d", a.shape, axis)
		}
	}
	return nil
}

// newLayout returns a shape and strides that share one allocation.
func newLayout(rank int) (shape, strides []int) {
	both := make([]int, 2*rank)
	return both[:rank:rank], both[rank:]
}

func without(s []int, i int) []int { return slices.Concat(s[:i], s[i+1:]) }

// Transpose returns the view whose axis i is a's axis axes[i].
func (a *Array) Transpose(axes []int) (*Array, error) {
	if err := a.checkAxes(axes...); err != nil {
		return nil, err
	}
	rank := len(a.shape)
	if len(axes) != rank {
		return nil, errorf(ErrIndex, "permutation %v does not name all %d axes once", axes, rank)
	}
	shape, strides := newLayout(rank)
	seen := make([]bool, rank)
	for i, axis := range axes {
		if seen[axis] {
			return nil, errorf(ErrIndex, "permutation %v repeats axis %d", axes, axis)
		}
		shape[i], strides[i], seen[axis] = a.shape[axis], a.strides[axis], true
	}
	return a.view(shape, strides, 0), nil
}

// Transposed returns the view with the axes in reverse order.
func (a *Array) Transposed() *Array {
	v := a.view(slices.Clone(a.shape), slices.Clone(a.strides), 0)
	slices.Reverse(v.shape)
	slices.Reverse(v.strides)
	return v
}

// Slice returns the view of positions start, start+step, ... before stop along axis.
func (a *Array) Slice(axis, start, stop, step, elemSize int) (*Array, error) {
	if err := a.checkAxes(axis); err != nil {
		return nil, err
	}
	var count int
	switch n := a.shape[axis]; {
	case step > 0 && 0 <= start && start <= stop && stop <= n:
		count = (stop-start-1)/step + 1
	case step < 0 && -1 <= stop && stop <= start && start < n:
		count = (stop-start+1)/step + 1
	default:
		return nil, errorf(ErrIndex, "cannot slice axis %d, of size %d, from %d to %d by %d",
			axis, n, start, stop, step)
	}
	if start == stop {
		count = 0
	}
	shape, strides := newLayout(len(a.shape))
	copy(shape, a.shape)
	copy(strides, a.strides)
	shape[axis] = count
	if count > 1 { // otherwise step may be large enough to overflow
		strides[axis] *= step
	}
	return a.view(shape, strides, start*a.strides[axis]*elemSize), nil
}

// Index returns the view at position i of axis, without that axis.
func (a *Array) Index(axis, i, elemSize int) (*Array, error) {
	if err := a.checkAxes(axis); err != nil {
		return nil, err
	}
	if uint(i) >= uint(a.shape[axis]) {
		return nil, a.outOfRange(axis, i)
	}
	return a.view(without(a.shape, axis), without(a.strides, axis), i*a.strides[axis]*elemSize), nil
}

// ExtractDiag returns the view in which axis keep moves axis drop along with it.
func (a *Array) ExtractDiag(keep, drop int) (*Array, error) {
	if err := a.checkAxes(keep, drop); err != nil {
		return nil, err
	}
	if keep == drop {
		return nil, errorf(ErrIndex, "a diagonal needs two axes, but both are %d", keep)
	}
	if a.shape[keep] != a.shape[drop] {
		return nil, errorf(ErrShape, "axes %d and %d of %v differ in size and have no diagonal", keep, drop, a.shape)
	}
	strides := slices.Clone(a.strides)
	strides[keep] += strides[drop]
	return a.view(without(a.shape, drop), without(strides, drop), 0), nil
}

// Broadcast returns the read-only view of the given shape, matching last axes.
func (a *Array) Broadcast(shape []int, elemSize int) (*Array, error) {
	if !a.Valid() {
		return nil, ErrNil
	}
	if _, err := Count(shape, elemSize); err != nil {
		return nil, err
	}
	added := len(shape) - len(a.shape)
	strides := make([]int, len(shape))
	for axis, n := range a.shape {
		if added < 0 || n != 1 && n != shape[added+axis] {
			return nil, errorf(ErrShape, "cannot broadcast %v to %v", a.shape, shape)
		}
		if n != 1 {
			strides[added+axis] = a.strides[axis]
		}
	}
	v := a.view(slices.Clone(shape), strides, 0)
	v.readOnly = true
	return v, nil
}

// BroadcastInDim returns the read-only view of the given shape whose axis axes[i] is a's axis i.
func (a *Array) BroadcastInDim(shape, axes []int, elemSize int) (*Array, error) {
	if _, err := Count(shape, elemSize); err != nil {
		return nil, err
	}
	sizes, strides := newLayout(len(shape))
	copy(sizes, shape)
	fits := len(axes) == len(a.shape)
	for i := 0; fits && i < len(axes); i++ {
		to, n := axes[i], a.shape[i]
		if fits = uint(to) < uint(len(shape)) && !slices.Contains(axes[:i], to) && (n == 1 || n == shape[to]); fits && n != 1 {
			strides[to] = a.strides[i]
		}
	}
	if !fits {
		return nil, errorf(ErrShape, "cannot broadcast %v to the axes %v of %v", a.shape, axes, sizes)
	}
	v := a.view(sizes, strides, 0)
	v.readOnly = true
	return v, nil
}

// Reshape returns an array of the given shape with the same elements in
// column-major order. One size may be -1, to be inferred. If no view can do
// that, it reshapes clone(a), which must be compact and column-major.
func (a *Array) Reshape(shape []int, elemSize int, clone func(*Array) (*Array, error)) (*Array, error) {
	if !a.Valid() {
		return nil, ErrNil
	}
	sizes := slices.Clone(shape)
	free := slices.Index(sizes, -1)
	if free >= 0 {
		sizes[free] = 1
	}
	count, err := Count(sizes, elemSize)
	if err != nil {
		return nil, err
	}
	if free >= 0 && count > 0 {
		sizes[free] = a.Len() / count
		count *= sizes[free]
	}
	if count != a.Len() || free >= 0 && slices.Contains(shape, 0) {
		return nil, errorf(ErrShape, "cannot reshape %v to %v", a.shape, slices.Clone(shape))
	}
	if count > 0 && !a.IsColMajor() {
		if strides, ok := a.Fused().split(sizes); ok {
			return a.view(sizes, strides, 0), nil
		}
		if a, err = clone(a); err != nil {
			return nil, err
		}
	}
	return a.view(sizes, ColMajor(sizes), 0), nil
}

// split returns the strides that cut the axes of a fused array into shape,
// or false if some new axis would straddle two of them.
func (a *Array) split(shape []int) ([]int, bool) {
	strides := make([]int, len(shape))
	axis, left, step := 0, a.shape[0], a.strides[0]
	for i, n := range shape {
		if left == 1 && n > 1 {
			axis++
			left, step = a.shape[axis], a.strides[axis]
		}
		if left%n != 0 {
			return nil, false
		}
		strides[i] = step
		left, step = left/n, step*n
	}
	return strides, true
}
