package engine

import (
	"context"
	"slices"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/internal/run/lower"
	"github.com/tfx/tfx/internal/symbolic/backstage"
	"github.com/tfx/tfx/tensor"
)

// lowering is the planning of one stage for inputs of known shapes and strides.
type lowering struct {
	program *Program
	stage   *stage
	code    []instruction
	inputs  []*tensor.Tensor
	specs   map[int]tensor.Spec // by slot
}

// newLowering finds and checks every size in the stage.
func (p *Program) newLowering(st *stage, inputs []*tensor.Tensor) (*lowering, error) {
	l := &lowering{p, st, p.code[st.start:st.end], inputs, make(map[int]tensor.Spec, len(inputs)+st.end-st.start)}
	for i, slot := range st.inputs {
		l.specs[slot] = inputs[i].Spec()
	}
	for i := range l.code {
		in := &l.code[i]
		out, err := in.infer(l.meta)
		if err != nil {
			return nil, err
		}
		for k, slot := range in.out {
			if l.specs[slot], err = out[k].Concrete(); err != nil {
				return nil, l.error(in, err)
			}
		}
	}
	return l, nil
}

func (l *lowering) meta(slot int) graph.Meta { return graph.MetaOf(l.specs[slot]) }

func (l *lowering) error(in *instruction, cause error) error {
	return backstage.Blame(in.node, in.inputMetas(l.meta), cause)
}

func (l *lowering) build(ctx context.Context, backend device.Backend) (*lower.Code, error) {
	b := &lower.Builder{Backend: backend, Context: ctx}
	arrays := make(map[int]lower.Array, len(l.specs))
	for i, slot := range l.stage.inputs {
		arrays[slot] = b.InputLike(l.inputs[i])
	}
	chains := map[int][]*instruction{}
	for i, kernel := range l.fuse() {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		in := &l.code[i]
		b.Source = i
		switch {
		case in.measured || kernel != i:
			// A fused value has no memory either, though its shape may be read.
			for _, slot := range in.out {
				arrays[slot] = b.Phantom(l.specs[slot])
			}
			if kernel != i {
				chains[kernel] = append(chains[kernel], in)
			}
		case chains[i] != nil:
			arrays[in.out[0]] = l.buildChain(b, arrays, chains[i], in)
			delete(chains, i)
		default:
			for k, a := range in.op.(lower.Op).Lower(b, pick(arrays, in.in), pick(l.specs, in.out)) {
				arrays[in.out[k]] = a
			}
		}
		if err := b.Err(); err != nil {
			return nil, l.error(in, err)
		}
	}
	outputs := pick(arrays, l.program.outputSlots(l.stage))
	for k, i := range l.stage.results {
		if i < l.program.owned {
			outputs[k] = b.Own(outputs[k])
		}
	}
	return b.Finish(outputs...)
}

// buildChain makes one kernel of elementwise instructions and the one that ends them.
func (l *lowering) buildChain(b *lower.Builder, arrays map[int]lower.Array, chain []*instruction, last *instruction) lower.Array {
	shape, _ := l.domain(last)
	e := b.Expr(shape)
	refs := map[int]lower.Ref{}
	for _, in := range append(slices.Clip(chain), last) {
		for _, slot := range in.in {
			if _, ok := refs[slot]; !ok {
				refs[slot] = e.Load(arrays[slot])
			}
		}
		if reduction, ok := in.op.(lower.Reduction); ok {
			return reduction.Finish(e, refs[in.in[0]])
		}
		refs[in.out[0]] = in.op.(lower.Elementwise).Emit(e, pick(refs, in.in))
	}
	return e.Store(refs[last.out[0]])
}

func pick[T any](from map[int]T, slots []int) []T {
	picked := make([]T, len(slots))
	for i, slot := range slots {
		picked[i] = from[slot]
	}
	return picked
}
