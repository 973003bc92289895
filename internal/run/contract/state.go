package contract

import (
	"cmp"
	"context"
	"slices"
	"unsafe"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/internal/base/hostmem"
	"github.com/tfx/tfx/internal/base/lists"
	"github.com/tfx/tfx/internal/base/ranges"
	"github.com/tfx/tfx/internal/run/scaled"
	"github.com/tfx/tfx/tensor"
)

// State is how far a Sweep has come. Its keys are part of the format of checkpoints.
type State struct {
	Assigned int          `json:"assigned"`
	Split    bool         `json:"split"`
	Tasks    []ranges.Set `json:"tasks"`
	Later    ranges.Set   `json:"later"`
	Stacks   []savedStack `json:"stacks"` // of each worker
	Stored   bool         `json:"stored"`
	Span     scaled.Span  `json:"span"`
	// Arrays has the blocks of each stack and then, if any has been stored, the result and its exponents.
	Arrays [][]byte `json:"-"`
}

// Left returns the slices still to do.
func (d *State) Left() ranges.Set { return ranges.Union(append(slices.Clip(d.Tasks), d.Later)...) }

type savedStack struct {
	Task      int     `json:"task"` // or -1
	Block     int     `json:"block"`
	Added     int     `json:"added"`
	Exponents []int64 `json:"exponents"`
}

// NewSweep returns a sweep of a sliced plan, with nothing assigned, which the caller must free.
func (p *Plan) NewSweep(ctx context.Context, operands []*tensor.Tensor, withExponent bool) (s *Sweep, err error) {
	in, to := (*balanced)(nil), newTensor
	if withExponent {
		if in, err = p.balance(ctx, operands); err != nil {
			return nil, err
		}
		operands, to = in.tensors, scaledTensor
	}
	prog := p.find(operands, to)
	if prog == nil {
		if prog, err = p.compile(ctx, stridesOf(operands), to); err != nil {
			return nil, err
		}
	}
	if s, err = prog.loop.newSweep(operands, in); err == nil {
		s.dropResult()
		if err = s.clear(ctx); err != nil {
			s.Free()
		}
	}
	return s, err
}

// Workers returns how many slices are computed side by side.
func (s *Sweep) Workers() int { return s.workers }

// Left counts the slices still to do. It may be called during Run.
func (s *Sweep) Left() (n int) {
	s.paused(func() {
		n = s.later.Len()
		for _, t := range s.tasks {
			n += t.left.Len()
		}
	})
	return n
}

// Sum returns, on the host, the sum of the assigned slices once they are done, and their span. It has
// no tensor if there are none.
func (s *Sweep) Sum() (sum scaled.Array, _ scaled.Span, err error) {
	if s.assigned > 0 {
		sum, err = s.finish(s.result, s.exponents)
	}
	return sum, s.span(), err
}

// finish returns a result on the host, with one exponent in place of those of its blocks.
func (s *Sweep) finish(result *tensor.Tensor, exponents []int64) (sum scaled.Array, err error) {
	if s.scaled != nil {
		sum.Exponent, err = s.normalize(result, exponents)
		sum.Exponent += s.scaled.shift
	}
	if err == nil {
		sum.Tensor, err = device.Download(result)
	}
	return sum, err
}

// region is memory of the sweep's, where the back end works unless it is on the host.
type region struct {
	address unsafe.Pointer
	bytes   int
	memory  device.Memory
}

func regionOf(exponents []int64) region {
	return region{unsafe.Pointer(unsafe.SliceData(exponents)), 8 * len(exponents), nil}
}

// regions returns the memory of a state's arrays.
func (s *Sweep) regions(stored bool) (list []region) {
	for _, w := range s.workerList {
		for _, b := range w.blocks[:w.height] {
			list = append(list, region{b.Data, int(s.body.ResultBytes()), s.memory})
		}
	}
	if stored {
		list = append(list, region{array(s.result).Address(), int(s.whole.ResultBytes()), s.memory}, regionOf(s.exponents))
	}
	return list
}

func (s region) read() ([]byte, error) {
	if s.memory == nil {
		return unsafe.Slice((*byte)(s.address), s.bytes), nil
	}
	if err := hostmem.Check(float64(s.bytes)); err != nil {
		return nil, err
	}
	b := make([]byte, s.bytes)
	return b, s.memory.Download(b, s.address)
}

func (s region) write(b []byte) error {
	if len(b) != s.bytes {
		return ErrState
	}
	if s.memory != nil {
		return s.memory.Upload(s.address, b)
	}
	copy(unsafe.Slice((*byte)(s.address), s.bytes), b)
	return nil
}

// Snapshot pauses the workers, and calls use with a state that is valid until it returns.
func (s *Sweep) Snapshot(use func(*State) error) (err error) {
	s.paused(func() {
		d := &State{Assigned: s.assigned, Split: s.split, Later: s.later, Span: s.span()}
		d.Tasks = lists.Map(s.tasks, func(t *task) ranges.Set { return t.left })
		stored := s.assigned - d.Left().Len()
		for _, w := range s.workerList {
			exponents := lists.Map(w.blocks[:w.height], func(b scaled.Block) int64 { return b.Exponent })
			d.Stacks, stored = append(d.Stacks, savedStack{slices.Index(s.tasks, w.task), w.number, w.added, exponents}), stored-w.added
		}
		d.Stored = stored > 0
		for _, r := range s.regions(d.Stored) {
			var b []byte
			if b, err = r.read(); err != nil {
				return
			}
			d.Arrays = append(d.Arrays, b)
		}
		err = use(d)
	})
	return err
}

// admits checks all in a state that could lead outside the sweep's memory.
func (s *Sweep) admits(d *State) bool {
	total, arrays := int(Combinations(s.Labels)), 0
	valid := !slices.ContainsFunc(append(d.Tasks, d.Later), func(set ranges.Set) bool { return !set.ValidBelow(total) })
	for _, stack := range d.Stacks {
		arrays += len(stack.Exponents)
		valid = valid && -1 <= stack.Task && stack.Task < len(d.Tasks) && 0 <= stack.Block && stack.Block < total/s.terms &&
			len(stack.Exponents) <= max(s.depth()-1, 1)
	}
	if d.Stored {
		arrays += 2
	}
	return valid && arrays == len(d.Arrays)
}

// Restore goes on from the state of a sweep with as many workers, to the same bits.
func (s *Sweep) Restore(d *State) error {
	if !s.admits(d) || len(d.Stacks) != s.workers {
		return ErrState
	}
	s.assigned, s.split, s.later, s.workerList[0].span = d.Assigned, d.Split, d.Later, d.Span
	for _, left := range d.Tasks {
		s.tasks = append(s.tasks, newTask(left))
	}
	for i, w := range s.workerList {
		stack := d.Stacks[i]
		if w.number, w.added, w.height = stack.Block, stack.Added, len(stack.Exponents); w.height >= len(w.blocks) {
			return ErrState
		}
		if stack.Task >= 0 {
			w.task = s.tasks[stack.Task]
			w.task.taken.Store(true)
		}
		for k, exponent := range stack.Exponents {
			w.blocks[k].Exponent = exponent
		}
	}
	for i, r := range s.regions(d.Stored) {
		if err := r.write(d.Arrays[i]); err != nil {
			return err
		}
	}
	return nil
}

// Fold calls add with each partial sum in the state of a sweep with any number of workers, and its
// place in the result. It uses the state up.
func (s *Sweep) Fold(d *State, add func(scaled.View, scaled.Array) error) error {
	if !s.admits(d) {
		return ErrState
	}
	arrays := d.Arrays
	for _, stack := range d.Stacks {
		for _, exponent := range stack.Exponents {
			if s.scaled != nil {
				exponent += s.scaled.shift
			}
			t, err := scaled.FromBytes(arrays[0], s.body.Result)
			if err == nil {
				err = add(func(t *tensor.Tensor) *tensor.Tensor { return s.block(t, stack.Block) }, scaled.Array{Tensor: t, Exponent: exponent})
			}
			if arrays = arrays[1:]; err != nil {
				return err
			}
		}
	}
	if !d.Stored {
		return nil
	}
	exponents := make([]int64, len(s.exponents))
	result, err := scaled.FromBytes(arrays[0], s.whole.Result)
	if err := cmp.Or(err, regionOf(exponents).write(arrays[1])); err != nil {
		return err
	}
	sum, err := s.finish(result, exponents)
	if err != nil {
		return err
	}
	return add(scaled.All, sum)
}
