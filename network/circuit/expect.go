package circuit

import (
	"context"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tfx/tfx/device/cpu"
	"github.com/tfx/tfx/einsum"
	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/network"
	"github.com/tfx/tfx/network/internal/build"
	"github.com/tfx/tfx/network/solve"
	"github.com/tfx/tfx/tensor"
)

var pauliFactor = regexp.MustCompile(`^([IXYZ])(\d+)[\s,*]*`)

// paulis returns the letter that a Pauli string has for each qubit.
func (c Circuit) paulis(text string) ([]byte, error) {
	rest := strings.ToUpper(strings.TrimSpace(text))
	if strings.Trim(rest, "IXYZ") == "" {
		if len(rest) != c.Qubits {
			return nil, fmt.Errorf("the circuit has %d qubits, and the Pauli string %d; to name only some, write as in \"Z0 X3\"", c.Qubits, len(rest))
		}
		return []byte(rest), nil
	}
	letters, seen := slices.Repeat([]byte{'I'}, c.Qubits), make([]bool, c.Qubits)
	for rest != "" {
		parts := pauliFactor.FindStringSubmatch(rest)
		if parts == nil {
			return nil, fmt.Errorf("%.40q is not a Pauli string such as \"ZIIX\" or \"Z0 X3\"", text)
		}
		q, err := strconv.Atoi(parts[2])
		if err != nil || q >= c.Qubits {
			return nil, fmt.Errorf("there is no qubit %.20s among %d", parts[2], c.Qubits)
		}
		if seen[q] {
			return nil, fmt.Errorf("the Pauli string has qubit %d twice", q)
		}
		letters[q], seen[q], rest = parts[1][0], true, rest[len(parts[0]):]
	}
	return letters, nil
}

// How an operator acts on a qubit.
const (
	notAtAll = iota
	diagonally
	anyhow
)

// lightCone marks the gates that do not commute out of ⟨C†PC⟩, and says how C†PC acts on each qubit.
func (c Circuit) lightCone(letters []byte) (inside []bool, acts []int) {
	inside, acts = make([]bool, len(c.Gates)), make([]int, c.Qubits)
	for q, letter := range letters {
		acts[q] = min(strings.IndexByte("IZXY", letter), anyhow)
	}
	for i, g := range slices.Backward(c.Gates) {
		target := anyhow
		if kinds[g.Name].diagonal {
			target = diagonally
		}
		inside[i] = slices.ContainsFunc(g.Controls, func(q int) bool { return acts[q] == anyhow }) ||
			slices.ContainsFunc(g.Qubits, func(q int) bool { return acts[q]+target > anyhow })
		if inside[i] {
			for _, q := range g.Controls {
				acts[q] = max(acts[q], diagonally)
			}
			for _, q := range g.Qubits {
				acts[q] = max(acts[q], target)
			}
		}
	}
	return inside, acts
}

// sandwich returns the network for ⟨C†PC⟩. Gate i is the operand place[i], which is 0 if it is
// outside the light cone, and its conjugate is the next one.
func (c Circuit) sandwich(pauli string) (_ network.Contraction, place []int, err error) {
	if err := c.check(); err != nil {
		return network.Contraction{}, nil, err
	}
	letters, err := c.paulis(pauli)
	if err != nil {
		return network.Contraction{}, nil, err
	}
	inside, acts := c.lightCone(letters)
	var n build.Network[complex128]
	n.Add([]complex128{1})
	ket, bra := make(wires, c.Qubits), make(wires, c.Qubits)
	for q := range c.Qubits {
		if acts[q] != notAtAll {
			ket[q], bra[q] = n.Label(2), n.Label(2)
			n.Add([]complex128{1, 0, 0, 0}, bra[q], ket[q])
		}
	}
	place = make([]int, len(c.Gates))
	for i, g := range c.Gates {
		if inside[i] {
			data := g.elements()
			place[i] = n.Len()
			n.Add(data, ket.pass(g, n.Label)...)
			n.Add(data.conj(), bra.pass(g, n.Label)...)
		}
	}
	for q, letter := range letters {
		if acts[q] != notAtAll {
			n.Add([]matrix{identity(2), pauliX, pauliY, pauliZ}[strings.IndexByte("IXYZ", letter)], bra[q], ket[q])
		}
	}
	contraction, err := n.Contraction()
	return contraction, place, err
}

// Expectation returns that of a Pauli string in the state that the circuit makes. The string has a
// letter for every qubit, as in "ZIIX", or numbers them, as in "Z0 X3". Only the gates in its
// light cone are contracted.
func (c Circuit) Expectation(ctx context.Context, pauli string, opts solve.Options) (float64, error) {
	n, _, err := c.sandwich(pauli)
	if err != nil {
		return 0, err
	}
	mantissa, exponent, err := solve.Contract(ctx, n, opts)
	if err != nil {
		return 0, err
	}
	value, err := build.Item[complex128](mantissa)
	return math.Ldexp(real(value), exponent), err
}

// ExpectationAt is [Circuit.Expectation] as a function that package ad can differentiate. The real
// vector angles, eager or traced, takes the place of [Circuit.Angles]. The network is not
// simplified by value, since an element that is 0 may have a derivative that is not.
func (c Circuit) ExpectationAt(pauli string, angles *graph.Value) *graph.Value {
	const op = "ExpectationAt"
	if angles.Err() != nil {
		return angles
	}
	if shape, _ := angles.Shape(); !slices.Equal(shape, []int{len(c.Angles())}) || !angles.DType().IsFloat() {
		return graph.Fail(op, fmt.Errorf("%w: want a real vector of the circuit's %d angles", tensor.ErrShape, len(c.Angles())), angles)
	}
	n, place, err := c.sandwich(pauli)
	if err != nil {
		return graph.Fail(op, err, angles)
	}
	operands := make([]*graph.Value, len(n.Tensors))
	for i, t := range n.Tensors {
		operands[i] = graph.Eager(cpu.Default(), t)
	}
	angles, first := angles.Convert(tensor.Complex128), 0
	for i, g := range c.Gates {
		if k := place[i]; k > 0 && len(g.Angles) > 0 {
			operands[k] = g.value(angles.Slice(0, first, first+len(g.Angles), 1), n.Tensors[k].Rank())
			operands[k+1] = operands[k].Conj()
		}
		first += len(g.Angles)
	}
	return n.Expr.Apply(operands...).Real()
}

// value is the tensor of [Gate.elements], for other angles.
func (g Gate) value(angles *graph.Value, rank int) *graph.Value {
	k := kinds[g.Name]
	dim := 1 << k.qubits
	constant := func(m matrix) *graph.Value { return graph.FromRowMajor(m, dim, dim) }
	m := constant(identity(dim))
	for _, f := range k.factors {
		x, square := angles.Index(0, f.angle).Scale(f.rate), constant(f.m.mul(f.m))
		m = m.MatMul(constant(identity(dim)).Sub(square).Add(square.Mul(x.Cos())).Add(constant(f.m).Mul(x.Sin().ScaleComplex(1i))))
	}
	// A reshape is column-major, so the axes are reversed until the end.
	idle, last := k.idle(len(g.Controls)), make([]complex128, 1<<len(g.Controls))
	clear(idle[len(idle)-len(idle)/len(last):])
	last[len(last)-1] = 1
	expr := "oi,c->ioc"
	if k.diagonal {
		expr = "ii,c->ic"
	}
	all := einsum.Apply(expr, m, graph.FromRowMajor(last, len(last))).Reshape(len(idle)).Add(graph.FromRowMajor(idle, len(idle)))
	axes := make([]int, rank)
	for i := range axes {
		axes[i] = rank - 1 - i
	}
	return all.Reshape(slices.Repeat([]int{2}, rank)...).Transpose(axes...)
}
