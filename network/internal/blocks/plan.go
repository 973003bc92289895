package blocks

import (
	"cmp"
	"slices"

	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/internal/base/cache"
	"github.com/tfx/tfx/internal/base/lists"
	"github.com/tfx/tfx/internal/run/lower"
)

// An Operand is a structure with a label on each leg. A label is on one operand, or on two
// whose legs are opposite. Labels are numbered from 0 as they first come.
type Operand struct {
	*Structure
	Labels []int
}

// A Plan multiplies tensors of given structures, in order. It may take the first of them
// ahead of the others, and do once all that depends on those alone.
type Plan struct {
	// Result has the labels that are on one operand.
	Result Operand

	fixed int
	// ahead makes the inputs of rest that follow from the fixed operands.
	ahead []stage
	rest  stage
}

// A stage is a program and the registers that it reads. With no program, it is one of them.
type stage struct {
	program *program
	reads   []int
	writes  int
}

func (s stage) run(registers map[int]value) value {
	in := lists.Map(s.reads, func(r int) value { return registers[r] })
	if s.program == nil {
		return in[0]
	}
	return graph.Apply(s.program, in...)
}

var plans = cache.New[*Plan](2 << 20)

// NewPlan returns the plan for one or more operands, of which so many are fixed. That must not be all.
func NewPlan(operands []Operand, fixed int) (*Plan, error) {
	key := lower.AppendInts(make([]byte, 0, 512), fixed)
	for _, o := range operands {
		key = lower.AppendInts(append(key, o.key...), o.Labels...)
	}
	if p, known := plans.Get(key); known {
		return p, nil
	}
	path, err := findPath(operands, fixed)
	if err != nil {
		return nil, err
	}
	b := newPlanner(operands, fixed)
	b.whole.id = identify(key)
	for _, pair := range path {
		b.multiply(b.nodes[pair[0]], b.nodes[pair[1]])
	}
	p := b.finish()
	if b.err != nil {
		return nil, b.err
	}
	plans.Put(key, p, b.held)
	return p, nil
}

// Bind returns the function that takes the other operands, having done the work on the fixed ones.
func (p *Plan) Bind(fixed ...value) func(others ...value) value {
	registers := map[int]value{}
	for r, v := range fixed {
		registers[r] = v
	}
	made := map[int]value{}
	for _, s := range p.ahead {
		made[s.writes] = s.run(registers)
	}
	return func(others ...value) value {
		in := lists.Map(p.rest.reads, func(r int) value {
			if v, ok := made[r]; ok {
				return v
			}
			return others[r-p.fixed]
		})
		if p.rest.program == nil {
			return in[0]
		}
		return graph.Apply(p.rest.program, in...)
	}
}

// A node is an operand, or the product of several.
type node struct {
	Operand
	register int
	// odd has those of them that anticommute, in the order of the product.
	odd []int
}

// planner turns a path into copies and products.
type planner struct {
	whole   program
	nodes   []node
	fixed   int
	isFixed []bool    // by register
	widths  []float64 // by label
	open    []bool    // likewise
	held    int
	err     error
}

func newPlanner(operands []Operand, fixed int) *planner {
	b := &planner{fixed: fixed}
	for k, o := range operands {
		n := node{Operand: o, register: k}
		if o.IsOdd() {
			n.odd = []int{k}
		}
		b.nodes, b.whole.inputs, b.isFixed = append(b.nodes, n), append(b.whole.inputs, o.Len), append(b.isFixed, k < fixed)
		for axis, label := range o.Labels {
			if label == len(b.widths) {
				b.widths, b.open = append(b.widths, o.Legs[axis].Width()), append(b.open, true)
			} else {
				b.open[label] = false
			}
		}
	}
	return b
}

func (b *planner) add(op primitive, s *Structure, in ...int) (register int) {
	b.whole.instructions = append(b.whole.instructions, instruction{op, in})
	b.isFixed = append(b.isFixed, !slices.ContainsFunc(in, func(r int) bool { return !b.isFixed[r] }))
	b.held += s.sides[0].Held + s.sides[1].Held + 512
	return len(b.isFixed) - 1
}

// side returns the labels of the rows or of the columns.
func (o Operand) side(side int) []int { return [][]int{o.Labels[:o.Split], o.Labels[o.Split:]}[side] }

func (o Operand) axes(labels []int) []int {
	return lists.Map(labels, func(label int) int { return slices.Index(o.Labels, label) })
}

// lead returns the label that should vary fastest in a result that has the given ones, or -1.
// Copies are fast if it has wide sectors and stays first, as an open label can to the end.
func (b *planner) lead(labels []int) int {
	if len(labels) == 0 {
		return -1
	}
	widest := slices.MaxFunc(labels, func(i, j int) int { return cmp.Compare(b.widths[i], b.widths[j]) })
	for _, label := range slices.Sorted(slices.Values(labels)) {
		if b.open[label] && b.widths[label] >= b.widths[widest]/2 {
			return label
		}
	}
	return widest
}

// multiply adds the product of two nodes.
func (b *planner) multiply(x, y node) {
	if b.err != nil {
		b.nodes = append(b.nodes, x)
		return
	}
	without := func(labels, others []int) []int {
		return slices.DeleteFunc(slices.Clone(labels), func(label int) bool { return slices.Contains(others, label) })
	}
	rows, cols := without(x.Labels, y.Labels), without(y.Labels, x.Labels)
	lead := b.lead(slices.Concat(rows, cols))
	if slices.Contains(cols, lead) {
		x, y, rows, cols = y, x, cols, rows
	}
	// The labels that are summed keep the order in which they form a side, or that of the larger operand.
	summed, others := without(x.Labels, rows), without(y.Labels, cols)
	isSide := func(n node, labels []int) bool {
		return slices.Equal(n.side(0), labels) || slices.Equal(n.side(1), labels)
	}
	if fitsX, fitsY := isSide(x, summed), isSide(y, others); fitsY && !fitsX || fitsX == fitsY && y.Len > x.Len {
		summed = others
	}
	if k := slices.Index(rows, lead); k > 0 && b.widths[rows[0]] < b.widths[lead]/2 {
		rows = slices.Insert(slices.Delete(rows, k, k+1), 0, lead)
	}

	// A ket that meets a bra on its right gives the sign of its parity.
	var twists [2][]int
	for _, label := range summed {
		if !x.Legs[slices.Index(x.Labels, label)].In {
			twists[0] = append(twists[0], label)
		}
	}
	if y.Len < x.Len {
		twists[0], twists[1] = nil, twists[0]
	}
	a, left := b.arrange(x, rows, summed, twists[0])
	c, right := b.arrange(y, summed, cols, twists[1])
	legs := slices.Concat(lists.At(x.Legs, x.axes(rows)), lists.At(y.Legs, y.axes(cols)))
	s, err := New(x.Group, legs, len(rows), x.Group.Add(x.Total, y.Total))
	if b.err = cmp.Or(b.err, err); b.err != nil {
		b.nodes = append(b.nodes, x)
		return
	}
	register := b.add(product{a: a, b: c, c: view{s, 0}}, s, left, right)
	b.nodes = append(b.nodes, node{Operand{s, slices.Concat(rows, cols)}, register, slices.Concat(x.odd, y.odd)})
}

// arrange returns a node as matrices with the given rows and columns, copied if need be.
func (b *planner) arrange(n node, rows, cols, twisted []int) (v view, register int) {
	// With no signs, a product can read the matrices transposed. So a copy can keep the first leg first.
	if !n.Group.IsGraded() && (slices.Equal(n.side(0), cols) && slices.Equal(n.side(1), rows) && n.Split == len(cols) ||
		len(cols) > 0 && len(rows) > 0 && cols[0] == n.Labels[0]) {
		rows, cols, v.side = cols, rows, 1
	}
	s, op, err := n.regrouping(n.axes(slices.Concat(rows, cols)), len(rows), n.axes(twisted))
	if v.Structure, b.err = s, cmp.Or(b.err, err); op == nil || err != nil {
		return v, n.register
	}
	return v, b.add(*op, s, n.register)
}

// finish restores the order of the operands that anticommute, and divides the program into stages.
func (b *planner) finish() *Plan {
	last := b.nodes[len(b.nodes)-1]
	if b.err != nil {
		return nil
	}
	var negate bool
	for k, i := range last.odd {
		for _, j := range last.odd[:k] {
			negate = negate != (j > i)
		}
	}
	if s := last.Structure; negate {
		last.register = b.add(copying{s: s, other: regrouped{Structure: s, axes: last.axes(last.Labels)}, signs: signs{negate: true}}, s, last.register)
	}
	p := &Plan{Result: last.Operand, fixed: b.fixed}
	isInput := func(r int) bool { return r < len(b.whole.inputs) }
	p.rest.program, p.rest.reads = b.whole.extract(last.register, func(r int) bool { return isInput(r) || b.isFixed[r] })
	for _, r := range p.rest.reads {
		if b.isFixed[r] {
			s := stage{writes: r}
			s.program, s.reads = b.whole.extract(r, isInput)
			p.ahead = append(p.ahead, s)
		}
	}
	return p
}
