package blocks

import (
	"context"

	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/internal/base/lists"
	"github.com/tfx/tfx/internal/run/lower"
	"github.com/tfx/tfx/tensor"
)

// An instruction reads registers, which hold the inputs and then the result of each instruction.
type instruction struct {
	op primitive
	in []int
}

// program is the op that runs several primitives as one call, with their temporaries in one
// arena. Its result is the last, and each of the others is read once. It is differentiated through its expansion.
type program struct {
	inputs       []int // their lengths
	instructions []instruction
	id           string
}

func (*program) Name() string { return "block_contraction" }

func (p *program) Attrs() []graph.Attr { return []graph.Attr{{Name: "blocks", Value: p.id}} }

// AppendKey implements lower.Keyed.
func (p *program) AppendKey(key []byte) []byte { return append(key, p.id...) }

func (p *program) lengths() (int, []int) {
	out, _ := p.instructions[len(p.instructions)-1].op.lengths()
	return out, p.inputs
}

func (p *program) Infer(in []graph.Meta) ([]graph.Meta, error) { return infer(p, in) }

func (p *program) Lower(b *lower.Builder, in []lower.Array, out []tensor.Spec) []lower.Array {
	return lowerBatch(p, b, in, out[0])
}

func (p *program) emit(b *lower.Builder, dst lower.Array, in []lower.Array) {
	var compute func(register int, dst *lower.Array) lower.Array
	compute = func(register int, result *lower.Array) lower.Array {
		if register < len(in) {
			return in[register]
		}
		next := p.instructions[register-len(in)]
		emit, reads := next.op.emit, next.in
		if t, own, ok := p.tilingAt(register - len(in)); ok && threads(b) > 0 {
			emit, reads = t.emit, own
		}
		operands := lists.Map(reads, func(r int) lower.Array { return compute(r, nil) })
		if result == nil {
			dtype := dst.DType
			if len(operands) == 1 {
				dtype = operands[0].DType
			}
			result = new(b.New(dtype, []int{p.length(register)}))
		}
		if result.Shape[0] > 0 {
			emit(b, *result, operands)
		}
		return *result
	}
	compute(len(in)+len(p.instructions)-1, &dst)
}

func (p *program) Expand(_ context.Context, registers []value) ([]value, error) {
	dtype := tensor.Float32
	for _, v := range registers {
		dtype = tensor.Promote(dtype, v.DType())
	}
	registers = lists.Map(registers, func(v value) value { return v.Convert(dtype) })
	for _, next := range p.instructions {
		registers = append(registers, graph.Apply(next.op, lists.At(registers, next.in)...))
	}
	return registers[len(registers)-1:], nil
}

// extract returns the program that computes a register from those that are marked as known,
// and the ones that it reads. It is nil if that register is known itself.
func (p *program) extract(register int, known func(register int) bool) (part *program, reads []int) {
	if known(register) {
		return nil, []int{register}
	}
	n := len(p.inputs)
	needed := map[int]bool{register: true}
	for r := register; r >= n; r-- {
		if needed[r] && !known(r) {
			for _, in := range p.instructions[r-n].in {
				needed[in] = true
			}
		}
	}
	part = new(program)
	renamed := make([]int, register+1)
	for r := range register {
		if needed[r] && known(r) {
			renamed[r], reads, part.inputs = len(reads), append(reads, r), append(part.inputs, p.length(r))
		}
	}
	for r := n; r <= register; r++ {
		if needed[r] && !known(r) {
			old := p.instructions[r-n]
			renamed[r] = len(reads) + len(part.instructions)
			part.instructions = append(part.instructions, instruction{old.op, lists.At(renamed, old.in)})
		}
	}
	part.id = identify(lower.AppendInts([]byte(p.id), append(reads[:len(reads):len(reads)], register)...))
	return part, reads
}

func (p *program) length(register int) int {
	if register < len(p.inputs) {
		return p.inputs[register]
	}
	n, _ := p.instructions[register-len(p.inputs)].op.lengths()
	return n
}
