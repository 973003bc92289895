package blocks

import (
	"cmp"
	"errors"
	"slices"

	"github.com/tfx/tfx/device/cpu"
	"github.com/tfx/tfx/dotgeneral"
	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/internal/run/lower"
	"github.com/tfx/tfx/internal/symbolic/opkit"
	"github.com/tfx/tfx/internal/symbolic/transform"
	"github.com/tfx/tfx/tensor"
)

// A view reads the matrices of a structure with the given side as their rows.
type view struct {
	*Structure
	side int
}

func (v view) transposed() view { return view{v.Structure, 1 - v.side} }

// panel is a matrix as a view has it.
type panel struct {
	offset, rows, cols, down, across int
	colSector                        int
}

// at returns the matrix whose rows are the given sector.
func (v view) at(sector int) (p panel, found bool) {
	k := v.matrixOf[v.side][sector]
	if k < 0 {
		return p, false
	}
	m, strides := v.matrices[k], [2]int{1, v.matrices[k].size[0]}
	return panel{m.offset, m.size[v.side], m.size[1-v.side], strides[v.side], strides[1-v.side], m.sector[1-v.side]}, true
}

// product is the op c = a·b. Sides that meet must have the same legs, or all the opposite ones.
type product struct {
	a, b, c view
	conj    [2]bool
}

func (product) Name() string { return "block_product" }

func (op product) Attrs() []graph.Attr {
	key := appendFlags(nil, op.conj[0], op.conj[1], op.a.side == 1, op.b.side == 1, op.c.side == 1)
	return []graph.Attr{{Name: "blocks", Value: identify(append(key, op.a.key+op.b.key+op.c.key...))}}
}

func (op product) lengths() (int, []int) { return op.c.Len, []int{op.a.Len, op.b.Len} }

func (op product) Infer(in []graph.Meta) ([]graph.Meta, error) { return infer(op, in) }

func (op product) Lower(b *lower.Builder, in []lower.Array, out []tensor.Spec) []lower.Array {
	return lowerBatch(op, b, in, out[0])
}

func (op product) JVP(in, _, tangents []value) ([]value, error) {
	var sum value
	for i, t := range tangents {
		if t != nil {
			operands := [2]value(in)
			operands[i] = t
			sum = opkit.Plus(sum, graph.Apply(op, operands[:]...))
		}
	}
	return []value{sum}, sum.Err()
}

// Transpose swaps the roles of the result and the linear operand.
func (op product) Transpose(in, cotangents []value, linear []bool) ([]value, error) {
	if linear[0] && linear[1] {
		return nil, errors.New("it is not linear in the tangents that it is given")
	}
	i := slices.Index(linear, true)
	operands, all := [2]value(in), make([]value, 2)
	operands[i], op.conj[1-i] = cotangents[0], op.conj[0] == op.conj[1]
	if i == 0 {
		op.a, op.b, op.c = op.c, op.b.transposed(), op.a
	} else {
		op.a, op.b, op.c = op.a.transposed(), op.c, op.b
	}
	all[i] = graph.Apply(op, operands[:]...)
	return all, all[i].Err()
}

func (op product) Batch(in []value, batched []bool) ([]value, error) {
	return transform.ApplyToBatch(op, in, batched)
}

// A term is the product of one sector.
type term struct{ a, b, c panel }

func (t term) cost() float64 { return float64(t.c.rows) * float64(t.c.cols) * float64(t.a.cols+8) }

func (op product) terms() (terms []term) {
	for _, m := range op.c.matrices {
		var t term
		var found bool
		t.c, _ = op.c.at(m.sector[op.c.side])
		if t.a, found = op.a.at(m.sector[op.c.side]); found {
			// With no such matrix in b either, the sum is empty.
			if t.b, found = op.b.at(t.a.colSector); !found {
				t.a = panel{}
			}
		}
		terms = append(terms, t)
	}
	return terms
}

// costPerThread is the least work that repays handing some to another thread.
const costPerThread = 1e5

// emit lets all threads share a term that is a large part of the work, and deals out the others whole.
func (op product) emit(b *lower.Builder, dst lower.Array, in []lower.Array) {
	terms, total := op.terms(), 0.0
	for _, t := range terms {
		total += t.cost()
	}
	seats := min(threads(b), int(total/costPerThread))
	if seats > 1 {
		slices.SortStableFunc(terms, func(s, t term) int { return cmp.Compare(t.cost(), s.cost()) })
	}
	for ; len(terms) > 0 && (seats <= 1 || terms[0].cost() > max(total/float64(2*seats), 20*costPerThread)); terms = terms[1:] {
		op.emitTerm(b, terms[0], dst, in[0], in[1])
		total -= terms[0].cost()
	}
	if len(terms) == 0 {
		return
	}
	if op.a.Len == 0 || op.b.Len == 0 {
		b.Zero(dst)
		return
	}
	team := b.NewTeam(b.Backend.(*cpu.Backend).Serial())
	dst, x, y := team.Share(dst), team.Share(in[0]), team.Share(in[1])
	// Each thread starts on its own range of tasks, which should begin with the longest.
	for seat := seats - 1; seat >= 0; seat-- {
		for k := seat; k < len(terms); k += seats {
			op.emitTerm(team.Builder, terms[k], dst, x, y)
			team.EndTask()
		}
	}
	team.Join(seats, nil)
}

func (op product) emitTerm(b *lower.Builder, t term, dst, x, y lower.Array) {
	if dst = vector(dst, t.c.offset, t.c.rows*t.c.cols); t.a.cols == 0 {
		b.Zero(dst)
		return
	}
	b.Dot(dotgeneral.Problem{
		Kept:   []dotgeneral.Axis{{Size: t.c.rows, A: t.a.down, C: t.c.down}, {Size: t.c.cols, B: t.b.across, C: t.c.across}},
		Summed: []dotgeneral.Axis{{Size: t.a.cols, A: t.a.across, B: t.b.down}},
		ConjA:  op.conj[0], ConjB: op.conj[1],
	}, dst, vector(x, t.a.offset, t.a.rows*t.a.cols), vector(y, t.b.offset, t.b.rows*t.b.cols))
}
