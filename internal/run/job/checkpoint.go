package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"time"

	"github.com/tfx/tfx/internal/base/atomicfile"
	"github.com/tfx/tfx/internal/base/ranges"
)

// Only rank 0 touches the checkpoint. The others' states pass through it one at a time.

// lockCheckpoint keeps other runs off the checkpoint until unlock is called, which must be done even if it fails.
func lockCheckpoint(ctx context.Context, g *Group, name string) (unlock func(), err error) {
	if name == "" || g.Rank > 0 {
		return func() {}, nil
	}
	if unlock, err = atomicfile.Lock(ctx, name); err == nil {
		return unlock, nil
	}
	// Any number of runs may read one that is finished.
	if f, _ := openFile(ctx, name); f != nil {
		if f.Close(); len(f.Workers) == 0 {
			return func() {}, nil
		}
	}
	return func() {}, refuse(name, fmt.Errorf("%w; wait for it to end, or give each run a checkpoint of its own", err))
}

// openCheckpoint returns the checkpoint on rank 0, if there is one.
func openCheckpoint(ctx context.Context, g *Group, name string) (*File, error) {
	if name == "" || g.Rank > 0 {
		return nil, nil
	}
	f, err := openFile(ctx, name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, atomicfile.Check(name)
	}
	return f, err
}

// handout tells the ranks where to start.
type handout struct {
	Fresh, Finished bool
	Restore         bool       // each gets its state back
	Left            ranges.Set // or else a portion of these
}

// start gives the work its units.
func (j *process) start(ctx context.Context) error {
	g, h := j.Group, handout{Fresh: true, Left: j.share()}
	j.earlier = j.newSum()
	f, err := openCheckpoint(ctx, g, j.job.Checkpoint)
	if f != nil {
		defer f.Close()
		j.seal = f.seal
		if h, err = j.resume(ctx, f); err != nil {
			err = refuse(j.job.Checkpoint, err)
		} else if !h.Finished {
			err = atomicfile.Check(j.job.Checkpoint)
		}
	}
	if err := g.Agree(err); err != nil {
		return err
	}
	if h, err = broadcast(g, h); err != nil {
		return err
	}
	if j.fresh, j.finished = h.Fresh, h.Finished; h.Restore {
		err = j.restore(f)
	} else {
		j.Work.Assign(h.Left.Portion(g.Rank, g.Size))
	}
	if err := g.Agree(err); err != nil || !j.saving() {
		return err
	}
	j.nextSave = time.Now().Add(cmp.Or(j.job.Interval, defaultInterval))
	return nil
}

// resume reads the checkpoint up to its states. If they are for other ranks or
// threads, it adds them all up, and what is left is shared out anew.
func (j *process) resume(ctx context.Context, f *File) (h handout, err error) {
	if how := f.differs(&j.Header); how != "" {
		return h, fmt.Errorf("it is from another job, with %s", how)
	}
	if err := j.earlier.addFrom(f.rest, f.version); err != nil {
		return h, err
	}
	h.Finished, h.Restore = len(f.Workers) == 0, slices.Equal(f.Workers, j.Workers)
	if h.Restore {
		return h, nil
	}
	var left []ranges.Set
	for range f.Workers {
		s, err := readState(f.rest, j.Units)
		if err == nil {
			err = j.Work.Fold(s, j.earlier)
		}
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return h, err
		}
		left = append(left, s.Left)
	}
	h.Left = ranges.Union(left...)
	return h, nil
}

// restore hands each rank its state.
func (j *process) restore(f *File) (err error) {
	var s *State
	read := func(r io.Reader) (err error) {
		s, err = readState(r, j.Units)
		return err
	}
	if g := j.Group; g.Rank > 0 {
		err = g.receive(0, read)
	} else {
		err = read(f.rest)
		for rank := 1; rank < g.Size; rank++ {
			err = cmp.Or(err, g.send(rank, func(w io.Writer) error {
				_, err := copyState(w, f.rest)
				return err
			}))
		}
	}
	if err == nil {
		err = j.Work.Restore(s)
	}
	if err != nil {
		return refuse(j.job.Checkpoint, err)
	}
	return nil
}

// replace writes the checkpoint. That is wanted most when the job is cancelled.
func (j *process) replace(fill func(io.Writer) error) error {
	err := atomicfile.Write(context.Background(), j.job.Checkpoint, func(w io.Writer) error {
		if err := fill(w); err != nil {
			return err
		}
		// This keeps runs apart where the file system has no locks.
		if now, err := readSeal(j.job.Checkpoint); now != j.seal && !j.unsealed && !errors.Is(err, fs.ErrNotExist) {
			return cmp.Or(err, errShared)
		}
		return nil
	})
	if err == nil {
		j.seal, err = readSeal(j.job.Checkpoint)
		j.unsealed = err != nil
	}
	if errors.Is(err, errShared) {
		return refuse(j.job.Checkpoint, err)
	} else if err != nil {
		return fmt.Errorf("einsum: saving the checkpoint: %w", err)
	}
	return nil
}

var (
	errNoState = errors.New("a rank has no state to save")
	errShared  = errors.New("another process has written it during this run; each run needs a checkpoint of its own")
)

// save writes a checkpoint, while the work goes on.
func (j *process) save() (err error) {
	start := time.Now()
	if j.Group.Rank > 0 {
		err = j.offer()
	} else {
		collected := false
		err = j.replace(func(w io.Writer) error {
			collected = true
			return writeFile(w, j.Header, j.earlier, j.collect)
		})
		if !collected {
			_ = j.collect(io.Discard) // the ranks wait to be asked
		}
		if errors.Is(err, errNoState) {
			err = nil // that rank says why
		}
	}
	j.nextSave = time.Now().Add(cmp.Or(j.job.Interval, max(defaultInterval, restPerSave*time.Since(start))))
	return j.Group.Agree(err)
}

// saveOrWarn is save for a run that goes on, whose work would be lost by ending it. It fails only
// if the ranks are out of step, or another run is doing the same job.
func (j *process) saveOrWarn() error {
	err := j.save()
	if j.Group.broken != nil || errors.Is(err, ErrFile) {
		return err
	}
	if err != nil && err.Error() != j.warned {
		j.warn(err)
	}
	if j.warned = ""; err != nil {
		j.warned = err.Error()
	}
	return nil
}

// offer sends this rank's state when it is asked for, or else a length of 0.
func (j *process) offer() (err error) {
	g := j.Group
	if err := g.receive(0, func(r io.Reader) error { _, err := readInt(r); return err }); err != nil {
		return err
	}
	sent := g.send(0, func(w io.Writer) error {
		if err = j.Work.Snapshot(func(s *State) error { return s.write(w) }); err != nil {
			return writeInt(w, 0)
		}
		return nil
	})
	return cmp.Or(sent, err)
}

// collect writes the states of all ranks. It asks them all, whatever fails.
func (j *process) collect(w io.Writer) error {
	g, out := j.Group, &forgiving{w: w}
	err := j.Work.Snapshot(func(s *State) error { return s.write(out) })
	for rank := 1; rank < g.Size; rank++ {
		length := int64(-1)
		asked := g.send(rank, func(w io.Writer) error { return writeInt(w, 0) })
		err = cmp.Or(err, asked, g.receive(rank, func(r io.Reader) (err error) {
			length, err = copyState(out, r)
			return err
		}))
		if length == 0 {
			err = cmp.Or(err, errNoState)
		}
	}
	return cmp.Or(out.err, err)
}

// forgiving is a writer that keeps its first error to itself, and drops what follows.
type forgiving struct {
	w   io.Writer
	err error
}

func (f *forgiving) Write(b []byte) (int, error) {
	if f.err == nil {
		_, f.err = f.w.Write(b)
	}
	return len(b), nil
}
