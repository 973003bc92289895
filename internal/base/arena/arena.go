// Package arena plans where the temporaries of a computation lie within one
// block of memory, reusing the space of those that are no longer needed.
package arena

import (
	"cmp"

	"github.com/emirpasic/gods/trees/redblacktree"
)

// Span is a range of the arena.
type Span struct{ Offset, Size int }

func (s Span) end() int { return s.Offset + s.Size }

// Planner hands out spans, in the order in which a computation will need and
// release them. Each call takes logarithmic time.
type Planner struct {
	holes    *redblacktree.Tree // by size, then offset
	starting map[int]Span
	ending   map[int]Span
	size     int
}

// New returns a planner for an empty arena.
func New() *Planner { return new(Planner) }

func bySize(a, b any) int {
	x, y := a.(Span), b.(Span)
	return cmp.Or(cmp.Compare(x.Size, y.Size), cmp.Compare(x.Offset, y.Offset))
}

// Size returns how large the arena must be to hold every span so far.
func (p *Planner) Size() int { return p.size }

// Alloc returns a span of the given positive size, from the smallest hole that
// holds it or else from the end.
func (p *Planner) Alloc(size int) Span {
	if p.holes == nil {
		p.size += size
		return Span{p.size - size, size}
	}
	if node, ok := p.holes.Ceiling(Span{Size: size}); ok {
		hole := node.Key.(Span)
		p.remove(hole)
		if hole.Size > size {
			p.insert(Span{hole.Offset + size, hole.Size - size})
		}
		return Span{hole.Offset, size}
	}
	span := Span{p.size, size}
	if last, ok := p.ending[p.size]; ok {
		p.remove(last)
		span.Offset = last.Offset
	}
	p.size = span.end()
	return span
}

// Free makes a span available again.
func (p *Planner) Free(s Span) {
	if before, ok := p.ending[s.Offset]; ok {
		p.remove(before)
		s = Span{before.Offset, before.Size + s.Size}
	}
	if after, ok := p.starting[s.end()]; ok {
		p.remove(after)
		s.Size += after.Size
	}
	p.insert(s)
}

func (p *Planner) insert(hole Span) {
	if p.holes == nil {
		p.holes, p.starting, p.ending = redblacktree.NewWith(bySize), map[int]Span{}, map[int]Span{}
	}
	p.holes.Put(hole, nil)
	p.starting[hole.Offset], p.ending[hole.end()] = hole, hole
}

func (p *Planner) remove(hole Span) {
	p.holes.Remove(hole)
	delete(p.starting, hole.Offset)
	delete(p.ending, hole.end())
}
