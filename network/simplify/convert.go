package simplify

import (
	"slices"

	"github.com/tfx/tfx/einsum"
	"github.com/tfx/tfx/internal/base/hostmem"
	"github.com/tfx/tfx/network"
	"github.com/tfx/tfx/tensor"
)

// A source is a contraction that has been checked.
type source struct {
	network.Contraction
	inputs   [][]int
	output   []int
	sizes    map[int]int
	dtype    tensor.DType
	empty    bool // whether an axis is
	mixed    bool // whether the operands differ in dtype
	elements float64
}

func newSource(c network.Contraction) (in *source, err error) {
	c.Specs = einsum.Specs(c.Tensors...)
	if _, _, err := c.Expr.Network(c.Specs); err != nil {
		return nil, err
	}
	in = &source{Contraction: c, sizes: map[int]int{}, dtype: c.Specs[0].DType}
	if in.inputs, in.output, err = c.Expr.Expand(c.Specs); err != nil {
		return nil, err
	}
	for k, spec := range c.Specs {
		in.dtype, in.elements = tensor.Promote(in.dtype, spec.DType), in.elements+float64(c.Tensors[k].Len())
		in.mixed = in.mixed || spec.DType != c.Specs[0].DType
		for axis, l := range in.inputs[k] {
			in.sizes[l], in.empty = max(in.sizes[l], spec.Shape[axis]), in.empty || spec.Shape[axis] == 0
		}
	}
	const bytesPerElement, bytesPerTensor = 64, 1 << 10 // with copies and offsets
	return in, hostmem.Check(bytesPerElement*in.elements + bytesPerTensor*float64(len(c.Specs)))
}

func (in *source) unchanged() Result {
	traces := map[int]trace{}
	for l, size := range in.sizes {
		traces[l] = trace{l, upTo(size)}
	}
	return Result{in.Contraction, traces}
}

// load copies the tensors, and reports whether the rules hold for their elements.
func (n *net[T]) load(in *source) (bool, error) {
	n.original = map[int]*label[T]{}
	for name, size := range in.sizes {
		n.original[name] = &label[T]{size: size}
	}
	for _, name := range in.output {
		n.original[name].open = true
	}
	for k, t := range in.Tensors {
		all, err := elements[T](t, in.dtype)
		if err != nil {
			return false, err
		}
		var labels []*label[T]
		strides, stride := map[*label[T]]int{}, 1
		for axis, size := range in.Specs[k].Shape {
			if l := n.original[in.inputs[k][axis]]; size > 1 {
				if strides[l] == 0 {
					labels = append(labels, l)
				}
				strides[l] += stride
			}
			stride *= size
		}
		data := make([]T, volume(labels))
		for i, offset := range offsets(labels, func(l *label[T], value int) int { return value * strides[l] }) {
			var ok bool
			if data[i], ok = n.admit(all[offset]); !ok {
				return false, nil
			}
		}
		n.insert(labels, data)
	}
	return true, nil
}

// elements returns those of t, promoted to dtype, in column-major order.
func elements[T number](t *tensor.Tensor, dtype tensor.DType) (all []T, err error) {
	if t, err = t.Cast(dtype); err == nil {
		t, err = t.Cast(tensor.Scalar(T(0)).DType())
	}
	if err != nil {
		return nil, err
	}
	dense, err := tensor.As[T](t)
	if err != nil {
		return nil, err
	}
	return dense.ColMajor(), nil
}

// A builder gathers the operands of a result.
type builder[T number] struct {
	dtype   tensor.DType
	names   map[*label[T]]int
	inputs  [][]int
	tensors []*tensor.Tensor
	err     error
}

func (b *builder[T]) name(l *label[T]) int {
	if _, ok := b.names[l]; !ok {
		b.names[l] = len(b.names)
	}
	return b.names[l]
}

func (b *builder[T]) add(data []T, labels ...*label[T]) {
	var names, shape []int
	for _, l := range labels {
		names, shape = append(names, b.name(l)), append(shape, l.size)
	}
	t, err := tensor.FromColMajor(data, shape...)
	if err == nil {
		t, err = t.Cast(b.dtype)
	}
	if err != nil {
		b.err = err
	}
	b.inputs, b.tensors = append(b.inputs, names), append(b.tensors, t)
}

// result returns the network as it stands.
func (n *net[T]) result(in *source) (Result, error) {
	b := &builder[T]{dtype: in.dtype, names: map[*label[T]]int{}}
	resolve := (*label[T]).resolve
	if n.vanishes {
		resolve = func(*label[T]) (*label[T], []int) { return &label[T]{size: 1}, []int{0} }
		b.add([]T{n.zero})
	} else {
		n.addNodes(b)
	}
	var output []int
	outer, taken := map[int]*label[T]{}, map[*label[T]]bool{}
	for _, name := range in.output {
		if l := n.original[name]; outer[name] == nil {
			root, values := resolve(l)
			if outer[name] = root; root.size == 1 || taken[root] || !slices.Equal(values, upTo(l.size)) {
				outer[name] = &label[T]{size: l.size}
				if err := n.restore(b, outer[name], root, values); err != nil {
					return Result{}, err
				}
			}
			taken[outer[name]] = true
		}
		output = append(output, b.name(outer[name]))
	}
	traces := map[int]trace{}
	for name, l := range n.original {
		if root, values := resolve(l); root.size == 1 {
			traces[name] = trace{-1, values}
		} else if !root.summed {
			traces[name] = trace{b.names[root], values}
		}
	}
	if b.err != nil {
		return Result{}, b.err
	}
	expr, err := einsum.FromLabels(b.inputs, output)
	return Result{network.Contraction{Name: in.Name, Expr: expr, Specs: einsum.Specs(b.tensors...), Tensors: b.tensors}, traces}, err
}

// addNodes adds the nodes and the scale.
func (n *net[T]) addNodes(b *builder[T]) {
	exponent := n.exponent
	for _, t := range n.nodes {
		data := slices.Clone(t.data)
		if len(t.labels) == 0 && exponent != 0 {
			e := max(-n.room-t.lo, min(exponent, n.room-t.hi))
			data[0], exponent = n.ldexp(data[0], e), exponent-e
		}
		if len(t.labels) > 0 || data[0] != n.one || len(n.nodes) == 1 {
			b.add(data, t.labels...)
		}
	}
	for exponent != 0 {
		e := max(-n.room, min(exponent, n.room))
		b.add([]T{n.ldexp(1, e)})
		exponent -= e
	}
	if len(b.tensors) == 0 {
		b.add([]T{n.one})
	}
}

// restore adds the tensor that gives an open label the value values[i] where root has i.
func (n *net[T]) restore(b *builder[T], open, root *label[T], values []int) error {
	if err := hostmem.Check(32 * float64(open.size) * float64(root.size)); err != nil {
		return err
	}
	data := slices.Repeat([]T{n.zero}, open.size*root.size)
	for i, value := range values {
		data[value+i*open.size] = n.one
	}
	if root.size == 1 {
		b.add(data, open)
	} else {
		b.add(data, open, root)
	}
	return nil
}
