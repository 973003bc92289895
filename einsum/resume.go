package einsum

import (
	"context"
	"slices"
	"unsafe"

	"github.com/go-json-experiment/json"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/einsum/internal/block"
	"github.com/tfx/tfx/einsum/internal/job"
	"github.com/tfx/tfx/einsum/internal/ranges"
	"github.com/tfx/tfx/internal/base/hostmem"
	"github.com/tfx/tfx/tensor"
)

// sweepWork is a sweep as a job.Work.
type sweepWork struct {
	*sweep
	shift    int64 // the exponent that was taken out of the operands
	assigned int
}

// sweepState is the detail of a job.State. Its arrays are the blocks of each stack,
// and then, if any block has been stored, the result and its exponents.
type sweepState struct {
	Assigned int          `json:"assigned"`
	Split    bool         `json:"split"`
	Tasks    []ranges.Set `json:"tasks"`
	Later    ranges.Set   `json:"later"`
	Stacks   []savedStack `json:"stacks"` // of each worker
	Stored   bool         `json:"stored"`
	Span     block.Span   `json:"span"`
}

type savedStack struct {
	Task      int     `json:"task"` // or -1
	Block     int     `json:"block"`
	Added     int     `json:"added"`
	Exponents []int64 `json:"exponents"`
}

func newSweepWork(ctx context.Context, p *Plan, operands []*tensor.Tensor, scaled bool, held *holdings) (_ *sweepWork, err error) {
	var in *balanced
	w, to := new(sweepWork), newTensor
	if scaled {
		if in, err = p.schedule.balance(ctx, operands); err != nil {
			return nil, err
		}
		operands, w.shift, to = in.tensors, in.shift, scaledTensor
	}
	prog := p.find(operands, to)
	if prog == nil {
		if prog, err = p.compile(ctx, stridesOf(operands), to); err != nil {
			return nil, err
		}
	}
	if w.sweep, err = prog.loop.newSweep(operands, in); err != nil {
		return nil, err
	}
	w.dropResult()
	*held = append(*held, w.free)
	return w, w.clear(ctx)
}

func (s *sweepWork) Workers() int { return s.workers }

func (s *sweepWork) Assign(share ranges.Set) error {
	s.assigned = share.Len()
	s.assign(share)
	return nil
}

func (s *sweepWork) Run(ctx context.Context) error { return s.fill(ctx) }

func (s *sweepWork) Left() (n int) {
	s.paused(func() {
		n = s.later.Len()
		for _, t := range s.tasks {
			n += t.left.Len()
		}
	})
	return n
}

func (s *sweepWork) Finish(sum *job.Sum) (err error) {
	if s.assigned == 0 {
		return nil
	}
	var term job.Term
	if s.to == scaledTensor {
		term.Exponent, err = s.normalize(s.team[0])
		term.Exponent += s.shift
	}
	if err == nil {
		term.Tensor, err = device.Download(s.result)
	}
	sum.Terms, sum.Span = []job.Term{term}, s.span()
	return err
}

// span is memory of the sweep's, where the back end works unless it is on the host.
type span struct {
	address unsafe.Pointer
	bytes   int
	memory  device.Memory
}

// spans returns the memory of a state's arrays.
func (s *sweepWork) spans(stored bool) (list []span) {
	for _, w := range s.team {
		for _, b := range w.blocks[:w.height] {
			list = append(list, span{b.Data, int(s.body.resultBytes()), s.memory})
		}
	}
	if stored {
		list = append(list, span{array(s.result).Address(), int(s.whole.resultBytes()), s.memory},
			span{unsafe.Pointer(unsafe.SliceData(s.exponents)), 8 * len(s.exponents), nil})
	}
	return list
}

func (s span) read() ([]byte, error) {
	if s.memory == nil {
		return unsafe.Slice((*byte)(s.address), s.bytes), nil
	}
	if err := hostmem.Check(float64(s.bytes)); err != nil {
		return nil, err
	}
	b := make([]byte, s.bytes)
	return b, s.memory.Download(b, s.address)
}

func (s span) write(b []byte) error {
	if len(b) != s.bytes {
		return job.ErrState
	}
	if s.memory != nil {
		return s.memory.Upload(s.address, b)
	}
	copy(unsafe.Slice((*byte)(s.address), s.bytes), b)
	return nil
}

func (s *sweepWork) Snapshot(use func(*job.State) error) (err error) {
	s.paused(func() {
		var state *job.State
		if state, err = s.state(); err == nil {
			err = use(state)
		}
	})
	return err
}

func (s *sweepWork) state() (_ *job.State, err error) {
	d := sweepState{Assigned: s.assigned, Split: s.split, Later: s.later, Span: s.span()}
	for _, t := range s.tasks {
		d.Tasks = append(d.Tasks, t.left)
	}
	state := &job.State{Left: ranges.Union(append(d.Tasks, d.Later)...)}
	stored := s.assigned - state.Left.Len()
	for _, w := range s.team {
		stack := savedStack{Task: slices.Index(s.tasks, w.task), Block: w.number, Added: w.added}
		for _, b := range w.blocks[:w.height] {
			stack.Exponents = append(stack.Exponents, b.Exponent)
		}
		d.Stacks, stored = append(d.Stacks, stack), stored-w.added
	}
	d.Stored = stored > 0
	for _, span := range s.spans(d.Stored) {
		b, err := span.read()
		if err != nil {
			return nil, err
		}
		state.Arrays = append(state.Arrays, b)
	}
	state.Detail, err = json.Marshal(d)
	return state, err
}

// detail reads a state, and checks all that could lead outside the sweep's memory.
func (s *sweepWork) detail(state *job.State) (d sweepState, err error) {
	d.Span = block.NoSpan // which version 1 lacks
	if err := json.Unmarshal(state.Detail, &d); err != nil {
		return d, err
	}
	total, arrays := int(combinations(s.labels)), 0
	valid := !slices.ContainsFunc(append(d.Tasks, d.Later), func(set ranges.Set) bool { return !set.ValidBelow(total) })
	for _, stack := range d.Stacks {
		arrays += len(stack.Exponents)
		valid = valid && -1 <= stack.Task && stack.Task < len(d.Tasks) && 0 <= stack.Block && stack.Block < total/s.terms &&
			len(stack.Exponents) <= max(s.depth()-1, 1)
	}
	if d.Stored {
		arrays += 2
	}
	if !valid || arrays != len(state.Arrays) {
		return d, job.ErrState
	}
	return d, nil
}

func (s *sweepWork) Restore(state *job.State) error {
	d, err := s.detail(state)
	if err != nil {
		return err
	}
	if len(d.Stacks) != s.workers {
		return job.ErrState
	}
	s.assigned, s.split, s.later, s.team[0].span = d.Assigned, d.Split, d.Later, d.Span
	for _, left := range d.Tasks {
		s.tasks = append(s.tasks, newTask(left))
	}
	for i, w := range s.team {
		stack := d.Stacks[i]
		if w.number, w.added, w.height = stack.Block, stack.Added, len(stack.Exponents); w.height >= len(w.blocks) {
			return job.ErrState
		}
		if stack.Task >= 0 {
			w.task = s.tasks[stack.Task]
			w.task.taken.Store(true)
		}
		for k, exponent := range stack.Exponents {
			w.blocks[k].Exponent = exponent
		}
	}
	for i, span := range s.spans(d.Stored) {
		if err := span.write(state.Arrays[i]); err != nil {
			return err
		}
	}
	return nil
}

func (s *sweepWork) Fold(state *job.State, sum *job.Sum) error {
	d, err := s.detail(state)
	if err != nil {
		return err
	}
	arrays := state.Arrays
	sum.Span = sum.Span.Union(d.Span)
	for _, stack := range d.Stacks {
		for _, exponent := range stack.Exponents {
			t, err := job.FromBytes(arrays[0], s.body.result)
			if err == nil {
				err = sum.Add(0, s.blockAt(stack.Block), job.Term{Tensor: t, Exponent: exponent + s.shift})
			}
			if arrays = arrays[1:]; err != nil {
				return err
			}
		}
	}
	if !d.Stored {
		return nil
	}
	result, err := job.FromBytes(arrays[0], s.whole.result)
	if err != nil {
		return err
	}
	if s.to != scaledTensor {
		return sum.Add(0, job.All, job.Term{Tensor: result})
	}
	exponents := make([]int64, len(s.exponents))
	err = span{unsafe.Pointer(&exponents[0]), 8 * len(exponents), nil}.write(arrays[1])
	for i := 0; i < len(exponents) && err == nil; i++ {
		at := s.blockAt(i)
		err = sum.Add(0, at, job.Term{Tensor: at(result), Exponent: exponents[i] + s.shift})
	}
	return err
}

// blockAt returns the view of a block within a column-major result.
func (s *sweep) blockAt(number int) func(*tensor.Tensor) *tensor.Tensor {
	offset := 0
	for k := s.summed; k < len(s.labels); k++ {
		for _, m := range s.moves[k] {
			if m.input == len(s.whole.operands)+inPlace {
				offset += number % s.labels[k].size * m.bytes
			}
		}
		number /= s.labels[k].size
	}
	return func(t *tensor.Tensor) *tensor.Tensor {
		return (*tensor.Tensor)(array(t).At(offset, array(t).DType(), s.body.result.Shape, s.place))
	}
}
