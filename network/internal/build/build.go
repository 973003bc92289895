// Package build puts contractions together from flat data, and takes results apart.
package build

import (
	"github.com/tfx/tfx/einsum"
	"github.com/tfx/tfx/internal/base/hostmem"
	"github.com/tfx/tfx/network"
	"github.com/tfx/tfx/tensor"
)

// Network gathers operands. It keeps the first error, and then takes no more.
type Network[T tensor.Element] struct {
	sizes    []int
	inputs   [][]int
	tensors  []*tensor.Tensor
	elements int // since memory was last checked
	err      error
}

// Label returns a new label. They count from 0.
func (n *Network[T]) Label(size int) int {
	n.sizes = append(n.sizes, size)
	return len(n.sizes) - 1
}

// Add adds an operand, whose last label varies fastest in data, and which shares that memory.
func (n *Network[T]) Add(data []T, labels ...int) {
	const perTensor, stretch = 32, 1 << 20 // in elements
	if n.elements += len(data) + perTensor; n.elements > stretch && n.err == nil {
		n.elements, n.err = 0, hostmem.Check(32*stretch)
	}
	if n.err != nil {
		return
	}
	shape := make([]int, len(labels))
	for axis, label := range labels {
		shape[axis] = n.sizes[label]
	}
	var t *tensor.Tensor
	t, n.err = tensor.FromRowMajor(data, shape...)
	n.inputs, n.tensors = append(n.inputs, labels), append(n.tensors, t)
}

// Len returns the number of operands.
func (n *Network[T]) Len() int { return len(n.tensors) }

// Contraction returns the operands, of which there must be one, with the given labels open.
func (n *Network[T]) Contraction(output ...int) (c network.Contraction, err error) {
	if n.err != nil {
		return c, n.err
	}
	c.Specs, c.Tensors = einsum.Specs(n.tensors...), n.tensors
	c.Expr, err = einsum.FromLabels(n.inputs, output)
	return c, err
}

// RowMajor returns the elements of a tensor on the host.
func RowMajor[T tensor.Element](t *tensor.Tensor) ([]T, error) {
	dense, err := tensor.As[T](t)
	if err != nil {
		return nil, err
	}
	return dense.RowMajor(), nil
}

// Item returns the element of a scalar on the host.
func Item[T tensor.Element](t *tensor.Tensor) (item T, err error) {
	dense, err := tensor.As[T](t)
	if err != nil {
		return item, err
	}
	return dense.At()
}
