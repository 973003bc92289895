package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/tfx/tfx/tensor"
)

// maxMessage keeps a message far below the 2^31 bytes that MPI can count.
const maxMessage = 4 << 20

// Ranks is einsum.Ranks.
type Ranks interface {
	Rank() int
	Size() int
	Send(to int, message []byte) error
	Receive(from int) ([]byte, error)
}

// Group has the steps that all ranks take together. They go up and down a fixed
// binomial tree, so a sum has the same bits whatever the MPI and the network.
type Group struct {
	Rank, Size int
	ranks      Ranks
	broken     error // after which the ranks are out of step
}

// newGroup returns the group of ranks, or of this process alone if that is nil.
func newGroup(ranks Ranks) *Group {
	if ranks == nil {
		return &Group{Size: 1}
	}
	return &Group{Rank: ranks.Rank(), Size: ranks.Size(), ranks: ranks}
}

// link is a stream to and from another rank.
type link struct {
	*Group
	peer    int
	in, out []byte
}

func (l *link) Write(b []byte) (int, error) {
	for rest := b; len(rest) > 0 && l.broken == nil; {
		n := min(len(rest), maxMessage-len(l.out))
		if l.out, rest = append(l.out, rest[:n]...), rest[n:]; len(l.out) == maxMessage {
			l.flush()
		}
	}
	return len(b), l.broken
}

func (l *link) flush() {
	if len(l.out) > 0 && l.broken == nil {
		l.broken, l.out = l.ranks.Send(l.peer, l.out), l.out[:0]
	}
}

func (l *link) Read(b []byte) (int, error) {
	if len(l.in) == 0 && l.broken == nil {
		l.in, l.broken = l.ranks.Receive(l.peer)
	}
	n := copy(b, l.in)
	l.in = l.in[n:]
	return n, l.broken
}

// send gives a rank what write writes, all of which it must read in one call of receive.
func (g *Group) send(to int, write func(io.Writer) error) error {
	l := &link{Group: g, peer: to}
	if err := write(l); err != nil {
		g.broken = err
	}
	l.flush()
	return g.broken
}

func (g *Group) receive(from int, read func(io.Reader) error) error {
	if err := read(&link{Group: g, peer: from}); err != nil {
		g.broken = err
	}
	return g.broken
}

func (g *Group) parent() int { return g.Rank & (g.Rank - 1) }

func (g *Group) children() (ranks []int) {
	for bit := 1; g.Rank&bit == 0 && g.Rank+bit < g.Size; bit *= 2 {
		ranks = append(ranks, g.Rank+bit)
	}
	return ranks
}

// up has each rank read from those below it, in order, and then write for the one above.
func (g *Group) up(read func(io.Reader) error, write func(io.Writer) error) error {
	for _, child := range g.children() {
		if err := g.receive(child, read); err != nil {
			return err
		}
	}
	if g.Rank > 0 {
		return g.send(g.parent(), write)
	}
	return g.broken
}

// down is the reverse of up.
func (g *Group) down(read func(io.Reader) error, write func(io.Writer) error) error {
	if g.Rank > 0 {
		if err := g.receive(g.parent(), read); err != nil {
			return err
		}
	}
	for _, child := range slices.Backward(g.children()) {
		if err := g.send(child, write); err != nil {
			return err
		}
	}
	return g.broken
}

// broadcast returns rank 0's value.
func broadcast[T any](g *Group, v T) (T, error) {
	err := g.down(func(r io.Reader) (err error) {
		v, err = readJSON[T](r)
		return err
	}, func(w io.Writer) error { return writeJSON(w, v) })
	return v, err
}

// reduce combines the ranks' values, in order, and returns the result to all.
func reduce[T any](g *Group, v T, combine func(a, b T) T) (T, error) {
	err := g.up(func(r io.Reader) error {
		other, err := readJSON[T](r)
		v = combine(v, other)
		return err
	}, func(w io.Writer) error { return writeJSON(w, v) })
	if err != nil {
		return v, err
	}
	return broadcast(g, v)
}

// kinds are the errors that can still be matched on another rank.
var kinds = []error{context.Canceled, context.DeadlineExceeded, ErrFile, tensor.ErrNoMemory}

// failure is an error as other ranks see it.
type failure struct {
	Rank, Kind int
	Text       []byte
}

func (f *failure) Error() string { return fmt.Sprintf("rank %d: %s", f.Rank, f.Text) }

func (f *failure) Is(target error) bool { return f.Kind >= 0 && target == kinds[f.Kind] }

func cancelled(err error) bool {
	return errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded)
}

// Agree returns an error on all ranks if any has one: that of the first, unless it
// was only cancelled and another failed.
func (g *Group) Agree(err error) error {
	var own *failure
	if err != nil {
		own = &failure{g.Rank, slices.IndexFunc(kinds, func(kind error) bool { return errors.Is(err, kind) }), []byte(err.Error())}
	}
	first, broken := reduce(g, own, func(a, b *failure) *failure {
		if a == nil || b != nil && cancelled(a) && !cancelled(b) {
			return b
		}
		return a
	})
	if broken != nil || first == nil || first.Rank == g.Rank {
		return cmp.Or(broken, err)
	}
	return first
}
