package mps

import (
	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/linalg"
	"github.com/tfx/tfx/tensor"
)

// rankFloor tells singular values from rounding errors, relative to the largest.
const rankFloor = 1e-14

// An element is part of a sparse matrix. Those in one place add up.
type element struct {
	row, col int
	x        complex128
}

// A block is the elements of a matrix in some rows and columns, which have no others.
type block struct {
	rows, cols []int
	elements   []element // by their positions in those lists
}

// blocks returns the smallest blocks.
func blocks(matrix []element, rows, cols int) []block {
	// These are disjoint sets of lines: the rows, and then the columns.
	parent := make([]int, rows+cols)
	for line := range parent {
		parent[line] = line
	}
	root := func(line int) int {
		for ; parent[line] != line; line = parent[line] {
			parent[line] = parent[parent[line]]
		}
		return line
	}
	for _, e := range matrix {
		a, b := root(e.row), root(rows+e.col)
		parent[max(a, b)] = min(a, b)
	}
	var all []block
	owner, position := make([]int, len(parent)), make([]int, len(parent))
	for line := range parent {
		if root(line) == line {
			owner[line], all = len(all), append(all, block{})
		}
		owner[line] = owner[root(line)]
		if b := &all[owner[line]]; line < rows {
			position[line], b.rows = len(b.rows), append(b.rows, line)
		} else {
			position[line], b.cols = len(b.cols), append(b.cols, line-rows)
		}
	}
	for _, e := range matrix {
		b := &all[owner[e.row]]
		b.elements = append(b.elements, element{position[e.row], position[rows+e.col], e.x})
	}
	return all
}

// factorize returns a sparse matrix as the product of an isometry, with as many columns as
// the rank, and the rest. It takes each block by itself. That is faster, keeps the zeros of
// a symmetry exact, and lets a block be small beside another.
func factorize(matrix []element, rows, cols int, dtype tensor.DType) (basis, rest []element, rank int, err error) {
	for _, b := range blocks(matrix, rows, cols) {
		left, right, kept, err := b.factorize(dtype)
		if err != nil {
			return nil, nil, 0, err
		}
		for _, e := range left {
			basis = append(basis, element{b.rows[e.row], rank + e.col, e.x})
		}
		for _, e := range right {
			rest = append(rest, element{rank + e.row, b.cols[e.col], e.x})
		}
		rank += kept
	}
	return basis, rest, rank, nil
}

func (b block) factorize(dtype tensor.DType) (basis, rest []element, rank int, err error) {
	if len(b.rows) > 1 {
		dense, err := tensor.NewDense[complex128](len(b.rows), len(b.cols))
		if err != nil {
			return nil, nil, 0, err
		}
		elements := dense.ColMajor()
		for _, e := range b.elements {
			elements[e.row+e.col*len(b.rows)] += e.x
		}
		f := linalg.TruncatedSVD(graph.Eager(nil, dense.Tensor()).Cast(dtype), linalg.Truncation{Floor: rankFloor, Absorb: linalg.AbsorbRight})
		if rank, _ = f.Left.Dim(1).Int(); rank < len(b.rows) {
			if basis, err = sparse(f.Left); err == nil {
				rest, err = sparse(f.Right)
			}
			return basis, rest, rank, err
		}
	}
	// With no row to spare, the identity serves as well, and rounds nothing.
	for row := range b.rows {
		basis = append(basis, element{row, row, 1})
	}
	return basis, b.elements, len(b.rows), nil
}

func sparse(matrix value) ([]element, error) {
	all, err := graph.RowMajor[complex128](matrix)
	cols, _ := matrix.Dim(1).Int()
	elements := make([]element, len(all))
	for k, x := range all {
		elements[k] = element{k / cols, k % cols, x}
	}
	return elements, err
}
