package scaled

import (
	"slices"

	"github.com/tfx/tfx/dotgeneral"
	"github.com/tfx/tfx/tensor"
)

// Tensor is an array whose axes have distinct labels. It never changes.
type Tensor struct {
	// If it is spread, array is compact and column-major, and its numbers are normal.
	array  Array
	labels []int
	shape  []int // the array has size 1 along the axes that repeat an element
	span   Span  // which may be wider than the elements are
}

// NewTensor returns t, of any built-in dtype, with a label on each axis. Its elements lie within extent.
func NewTensor(t *tensor.Tensor, labels []int, extent Extent) *Tensor {
	w := &Tensor{array: Array{Tensor: Distinct(t)}, labels: labels, shape: layout(t).Shape()}
	w.setExtent(extent)
	return w
}

// Distinct returns the view of t that has size 1 along the axes that repeat an element.
func Distinct(t *tensor.Tensor) *tensor.Tensor {
	strides := layout(t).Strides()
	if !slices.Contains(strides, 0) {
		return t
	}
	shape := slices.Clone(layout(t).Shape())
	for i, stride := range strides {
		if stride == 0 {
			shape[i] = 1
		}
	}
	return Reshaped(t, shape, strides)
}

func (t *Tensor) setExtent(extent Extent) {
	if t.span = extent.Span(t.array.Exponent); t.span.Empty() {
		t.array.Exponent = 0
	}
}

// Labels returns the label of each axis. The caller must not change them.
func (t *Tensor) Labels() []int { return t.labels }

// Span returns that of the elements, which is exact if t is the result of some arithmetic.
func (t *Tensor) Span() Span { return t.span }

func (t *Tensor) spread() bool { return t.array.Exponents != nil }

func (t *Tensor) dtype() tensor.DType { return t.array.Tensor.DType() }

func (t *Tensor) elements() int { return t.array.Tensor.Len() }

// with returns the same tensor in another array.
func (t *Tensor) with(a Array) *Tensor {
	other := *t
	other.array = a
	return &other
}

// stride is 0 for a label that t lacks.
func (t *Tensor) stride(label int) int {
	if axis := slices.Index(t.labels, label); axis >= 0 && layout(t.array.Tensor).Shape()[axis] > 1 {
		return layout(t.array.Tensor).Strides()[axis]
	}
	return 0
}

// along returns the array with the given axes, which repeats t along those that it lacks.
func (t *Tensor) along(labels, shape []int) Array {
	strides := make([]int, len(labels))
	for i, label := range labels {
		strides[i] = t.stride(label)
	}
	return t.array.view(func(x *tensor.Tensor) *tensor.Tensor { return Reshaped(x, shape, strides) })
}

// newProblem returns the loops of a contraction into a column-major result, and its shape.
func newProblem(a, b *Tensor, labels []int) (p dotgeneral.Problem, shape []int) {
	axis := func(label int) dotgeneral.Axis {
		t := a
		if !slices.Contains(a.labels, label) {
			t = b
		}
		return dotgeneral.Axis{Size: t.shape[slices.Index(t.labels, label)], A: a.stride(label), B: b.stride(label)}
	}
	p.Kept, shape = make([]dotgeneral.Axis, len(labels)), make([]int, len(labels))
	stride := 1
	for i, label := range labels {
		p.Kept[i] = axis(label)
		p.Kept[i].C, shape[i] = stride, p.Kept[i].Size
		stride *= shape[i]
	}
	for _, label := range a.labels {
		if !slices.Contains(labels, label) {
			p.Summed = append(p.Summed, axis(label))
		}
	}
	for _, label := range b.labels {
		if !slices.Contains(labels, label) && !slices.Contains(a.labels, label) {
			p.Summed = append(p.Summed, axis(label))
		}
	}
	return p, shape
}
