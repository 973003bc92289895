package lower

import (
	"cmp"
	"context"
	"strconv"
	"unsafe"

	"github.com/tfx/tfx/device"
	"github.com/tfx/tfx/internal/base/pool"
)

// maxTeamBytes bounds the memory in which all threads of a team work.
const maxTeamBytes = 48 << 20

// Team collects tasks that run side by side on the host, each a sequence of kernels on one
// thread with temporaries of its own. To its parent the team is one kernel.
type Team struct {
	// Builder takes the kernels of the tasks.
	*Builder
	parent *Builder
	shared []Array // the parent's, by input of the tasks
	marks  []int   // where each task starts, and where the last ends
}

// Repeat runs the tasks Count times, each time further along the shared arrays.
type Repeat struct {
	Count int
	// Steps has the elements to advance by, for each array in the order of Share.
	Steps []int
}

// NewTeam starts a team whose kernels come from a back end that uses one thread. It must
// be alike for all teams of b, since they share kernels.
func (b *Builder) NewTeam(serial device.Backend) *Team {
	if b.serial == nil {
		b.serial = map[string]device.Kernel{}
	}
	return &Team{Builder: &Builder{Backend: serial, Context: b.Context, Source: b.Source, kernels: kernelSet{all: b.serial}}, parent: b, marks: []int{0}}
}

// Share returns the parent's array a as the tasks may read or write it. It must not be empty.
func (t *Team) Share(a Array) Array {
	t.shared = append(t.shared, a)
	return t.Input(a.DType, a.Shape, a.Strides)
}

// EndTask makes one task of the kernels since the last.
func (t *Team) EndTask() { t.marks = append(t.marks, t.Len()) }

// Join adds the team to its parent. The repeats nest, the first varying fastest. No element
// may be written by one run of a task and used by another.
func (t *Team) Join(threads int, repeats []Repeat) {
	code, err := t.Finish()
	if t.parent.Fail(err); err != nil {
		return
	}
	k := &teamKernel{code: code, marks: t.marks, tasks: len(t.marks) - 1}
	for _, r := range repeats {
		bytes := make([]int, len(r.Steps))
		for i, step := range r.Steps {
			bytes[i] = step * t.shared[i].DType.Size()
		}
		k.repeats, k.tasks = append(k.repeats, Repeat{r.Count, bytes}), k.tasks*r.Count
	}
	k.seats = max(1, min(threads, k.tasks, maxTeamBytes/max(code.arenaBytes+code.workspace, 1)))
	t.parent.Call("team"+strconv.Itoa(t.parent.Len()), k, t.shared[0], t.shared[1:]...)
}

type teamKernel struct {
	code         *Code
	marks        []int
	repeats      []Repeat // in bytes
	tasks, seats int
}

func (k *teamKernel) Memory() (held, workspace int) {
	return k.code.Held, k.seats * (k.code.arenaBytes + k.code.workspace)
}

func (k *teamKernel) Run(ctx context.Context, first unsafe.Pointer, rest []unsafe.Pointer) error {
	r := &teamRun{k, ctx, append([]unsafe.Pointer{first}, rest...), make([]*Frame, k.seats), make([]error, k.seats)}
	for seat := range r.frames {
		f, err := k.code.NewFrame()
		if err != nil {
			return err
		}
		defer f.Free()
		r.frames[seat] = f
	}
	pool.Run(r, k.tasks, k.seats)
	return cmp.Or(r.failures...)
}

type teamRun struct {
	*teamKernel
	ctx      context.Context
	shared   []unsafe.Pointer
	frames   []*Frame // by seat
	failures []error  // likewise
}

func (r *teamRun) Do(seat, task int) {
	if r.failures[seat] != nil {
		return
	}
	f, kinds := r.frames[seat], len(r.marks)-1
	copy(f.Inputs, r.shared)
	turn := task / kinds
	for _, repeat := range r.repeats {
		for i, step := range repeat.Steps {
			f.Inputs[i] = unsafe.Add(f.Inputs[i], turn%repeat.Count*step)
		}
		turn /= repeat.Count
	}
	r.failures[seat] = f.Run(r.ctx, r.marks[task%kinds], r.marks[task%kinds+1])
}
