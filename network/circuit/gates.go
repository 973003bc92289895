package circuit

import (
	"math"
	"math/cmplx"
	"slices"
)

// A matrix is square and row-major. The first qubit is the most significant.
type matrix []complex128

func (a matrix) dim() int { return int(math.Sqrt(float64(len(a)))) }

func identity(n int) matrix {
	a := make(matrix, n*n)
	for i := range n {
		a[i*n+i] = 1
	}
	return a
}

func (a matrix) mul(b matrix) matrix {
	n, c := a.dim(), make(matrix, len(a))
	for i := range c {
		for k := range n {
			c[i] += a[i-i%n+k] * b[k*n+i%n]
		}
	}
	return c
}

func (a matrix) conj() matrix {
	c := make(matrix, len(a))
	for i, x := range a {
		c[i] = cmplx.Conj(x)
	}
	return c
}

// kron returns a⊗b for matrices on one qubit.
func kron(a, b matrix) matrix {
	c := make(matrix, 16)
	for i := range c {
		row, col := i/4, i%4
		c[i] = a[row/2*2+col/2] * b[row%2*2+col%2]
	}
	return c
}

// A factor is exp(i·rate·θ·m), where θ is one of the gate's angles and the eigenvalues of m are
// among 0, 1 and -1. That is 1 - m² + m² cos + i m sin. If the rate is 0, the factor is m.
type factor struct {
	m     matrix
	rate  float64
	angle int
}

func (f factor) at(angles []float64) matrix {
	if f.rate == 0 {
		return f.m
	}
	sin, cos := sincos(f.rate * angles[f.angle])
	a, square := identity(f.m.dim()), f.m.mul(f.m)
	for i := range a {
		a[i] = a[i] - square[i] + square[i]*complex(cos, 0) + f.m[i]*complex(0, sin)
	}
	return a
}

// sincos is exact at the floats that stand for small multiples of π/2, so that a gate such as
// u(π, 0, π) has the zeros that simplification looks for.
func sincos(x float64) (sin, cos float64) {
	sin, cos = math.Sincos(x)
	if k := math.Round(x / (math.Pi / 2)); math.Abs(k) <= 16 && math.Abs(x-k*(math.Pi/2)) <= 0x1p-51*math.Abs(x) {
		return math.Round(sin), math.Round(cos)
	}
	return sin, cos
}

// A kind of gate is a product of factors.
type kind struct {
	qubits, angles int
	diagonal       bool
	factors        []factor
}

func product(factors ...factor) kind {
	n := factors[0].m.dim()
	k := kind{qubits: n / 2, diagonal: true, factors: factors}
	for _, f := range factors {
		if f.rate != 0 {
			k.angles = max(k.angles, f.angle+1)
		}
		for i, x := range f.m {
			k.diagonal = k.diagonal && (x == 0 || i/n == i%n)
		}
	}
	return k
}

func fixed(m ...complex128) kind { return product(factor{m: m}) }
func rotation(m matrix) kind     { return product(factor{m, -0.5, 0}) }

const (
	root = 1 / math.Sqrt2
	up   = 0.5 + 0.5i
	down = 0.5 - 0.5i
)

var (
	pauliX, pauliY, pauliZ = matrix{0, 1, 1, 0}, matrix{0, -1i, 1i, 0}, matrix{1, 0, 0, -1}
	excited                = matrix{0, 0, 0, 1}
)

var kinds = map[string]kind{
	"id":    fixed(1, 0, 0, 1),
	"x":     fixed(pauliX...),
	"y":     fixed(pauliY...),
	"z":     fixed(pauliZ...),
	"h":     fixed(root, root, root, -root),
	"s":     fixed(1, 0, 0, 1i),
	"sdg":   fixed(1, 0, 0, -1i),
	"t":     fixed(1, 0, 0, root+root*1i),
	"tdg":   fixed(1, 0, 0, root-root*1i),
	"sx":    fixed(up, down, down, up),
	"sxdg":  fixed(down, up, up, down),
	"sy":    fixed(up, -up, up, up),
	"sw":    fixed(up, -root*1i, root, up),
	"swap":  fixed(matrix{0: 1, 6: 1, 9: 1, 15: 1}...),
	"iswap": fixed(matrix{0: 1, 6: 1i, 9: 1i, 15: 1}...),
	"rx":    rotation(pauliX),
	"ry":    rotation(pauliY),
	"rz":    rotation(pauliZ),
	"rxx":   rotation(kron(pauliX, pauliX)),
	"ryy":   rotation(kron(pauliY, pauliY)),
	"rzz":   rotation(kron(pauliZ, pauliZ)),
	"rzx":   rotation(kron(pauliZ, pauliX)),
	"phase": product(factor{matrix{1}, 1, 0}),
	"p":     product(factor{excited, 1, 0}),
	"u":     product(factor{excited, 1, 1}, factor{pauliY, -0.5, 0}, factor{excited, 1, 2}),
	"r":     product(factor{excited, 1, 1}, factor{pauliX, -0.5, 0}, factor{excited, -1, 1}),
	"fsim":  product(factor{matrix{6: 1, 9: 1, 15: 0}, -1, 0}, factor{kron(excited, excited), -1, 1}),
}

// block returns the elements of m that a gate of this kind stores.
func (k kind) block(m matrix) []complex128 {
	if !k.diagonal {
		return m
	}
	diagonal := make([]complex128, m.dim())
	for i := range diagonal {
		diagonal[i] = m[i*(len(diagonal)+1)]
	}
	return diagonal
}

// idle returns the tensor of a gate with these controls, if its matrix were the identity.
func (k kind) idle(controls int) []complex128 {
	return slices.Repeat(k.block(identity(1<<k.qubits)), 1<<controls)
}

// elements returns the gate's row-major tensor, on the labels that [wires.pass] gives.
func (g Gate) elements() matrix {
	k := kinds[g.Name]
	m := k.factors[0].at(g.Angles)
	for _, f := range k.factors[1:] {
		m = m.mul(f.at(g.Angles))
	}
	data, block := k.idle(len(g.Controls)), k.block(m)
	copy(data[len(data)-len(block):], block)
	return data
}

// wires has the label that each qubit has reached.
type wires []int

// pass returns the labels of a gate's tensor: controls, outputs and inputs. A qubit on which the
// gate is diagonal keeps its label, so the structure does not depend on the angles.
func (w wires) pass(g Gate, newLabel func(size int) int) (labels []int) {
	for _, q := range g.Controls {
		labels = append(labels, w[q])
	}
	var inputs []int
	for _, q := range g.Qubits {
		if inputs = append(inputs, w[q]); !kinds[g.Name].diagonal {
			w[q] = newLabel(2)
			labels = append(labels, w[q])
		}
	}
	return append(labels, inputs...)
}
