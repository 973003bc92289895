package peps

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/internal/base/lists"
	"github.com/tfx/tfx/internal/symbolic/opkit"
	"github.com/tfx/tfx/linalg"
	"github.com/tfx/tfx/network"
	"github.com/tfx/tfx/network/mps"
	"github.com/tfx/tfx/tensor"
)

// State is an infinite PEPS: a unit cell of tensors that repeats in both directions.
type State struct {
	cell
	site  mps.Site
	index network.Index
	// bonds has, by slot, those to the north and to the east of each site.
	bonds   []network.Index
	tensors []*network.Tensor
	c4v     bool
}

var errNoState = fmt.Errorf("peps: %w: the State is nil or zero", tensor.ErrNil)

func (s *State) check() error {
	if s == nil || s.tensors == nil {
		return errNoState
	}
	return nil
}

// cellOf returns the shape of a list of rows, and its entries in order.
func cellOf[T any](rows [][]T) (cell, []T, error) {
	if len(rows) == 0 || len(rows[0]) == 0 || slices.ContainsFunc(rows, func(row []T) bool { return len(row) != len(rows[0]) }) {
		return cell{}, nil, fmt.Errorf("peps: %w: a unit cell needs one or more rows of one length, not of %v", tensor.ErrShape, lists.Map(rows, func(row []T) int { return len(row) }))
	}
	if max(len(rows), len(rows[0])) > maxSide {
		return cell{}, nil, fmt.Errorf("peps: %w: a side of a unit cell may have up to %d sites", tensor.ErrShape, maxSide)
	}
	return cell{len(rows[0]), len(rows)}, slices.Concat(rows...), nil
}

const maxSide = rowLength / 4

// New returns the state that has the tensor rows[y][x] at each point of its unit cell.
//
// A tensor has five indices, in this order: the physical one, and the bonds to the north, east, south
// and west. Only their order, sizes and sectors matter. If the tensor is symmetric, the first must be like
// [SiteIndex] and point out, and each bond must point into one neighbor and out of the other. Any total charge is allowed.
func New(site mps.Site, rows ...[]*network.Tensor) (*State, error) {
	c, tensors, err := cellOf(rows)
	if err != nil {
		return nil, err
	}
	s := &State{cell: c, site: site, bonds: make([]network.Index, 2*c.size())}
	s.site.Odd = slices.Clone(site.Odd)
	if s.index, err = SiteIndex(site); err != nil {
		return nil, err
	}
	dtype := tensor.Float64
	for k, t := range tensors {
		if err := s.checkTensor(t); err != nil {
			return nil, fmt.Errorf("peps: the tensor at %v: %w", c.point(k), err)
		}
		dtype = tensor.Promote(dtype, t.Stored().DType())
	}
	for slot := range s.bonds {
		d, p := c.place(slot)
		own, other := tensors[c.number(p)].Legs()[1+d], tensors[c.number(p.to(d))].Legs()[3+d]
		if own.Index.Dim() != other.Index.Dim() {
			err = tensor.ErrShape
		} else if own.Index.Space() != other.Index.Space() || own.Index.Space() != nil && own.In == other.In {
			err = network.ErrSymmetry
		}
		if err != nil {
			return nil, fmt.Errorf("peps: %w: the bond from %v to %v joins the legs %v and %v; they need one size, the same sectors and opposite directions", err, p, p.to(d), own, other)
		}
		s.bonds[slot] = own.Index.Similar().WithTags("bond")
	}
	for k, t := range tensors {
		given, own := t.Indices(), s.indices(c.point(k))
		t = t.Relabel(func(i network.Index) network.Index { return own[slices.Index(given, i)] })
		// Scaling makes a copy, which the caller cannot write to.
		s.tensors = append(s.tensors, converted(detached(t), dtype).Scale(1))
	}
	return s, failure(s.tensors...)
}

func failure(tensors ...*network.Tensor) error {
	return cmp.Or(lists.Map(tensors, (*network.Tensor).Err)...)
}

func (s *State) checkTensor(t *network.Tensor) error {
	legs := t.Legs()
	switch {
	case t.Err() != nil:
		return t.Err()
	case opkit.IsTracked(t.Stored()):
		return errors.New("it is traced or is being differentiated; for the derivative of an energy, call Environment.Gradient")
	case len(legs) != 5:
		return fmt.Errorf("%w: it has %d indices, and needs the physical one and those to the north, east, south and west", tensor.ErrShape, len(legs))
	case legs[0].Index.Dim() != s.index.Dim():
		return fmt.Errorf("%w: its first index has size %d, but the site has %d states", tensor.ErrShape, legs[0].Index.Dim(), s.index.Dim())
	case legs[0].Index.Space() != s.index.Space() || legs[0].In || t.IsSymmetric() != (s.index.Space() != nil):
		return fmt.Errorf("%w: its first leg must point out and have %v, as SiteIndex gives; with sectors, the tensor must be symmetric", network.ErrSymmetry, s.index.Space())
	case !t.IsSymmetric() && slices.ContainsFunc(legs, func(l network.Leg) bool { return l.Index.Space() != nil }):
		return fmt.Errorf("%w: a bond has sectors, but the site conserves nothing", network.ErrSymmetry)
	}
	size, err := graph.Item[float64](t.Norm())
	switch {
	case err != nil:
		return err
	case size == 0:
		return errors.New("it is zero")
	case math.IsNaN(size) || math.IsInf(size, 0):
		return linalg.ErrNotFinite
	}
	return nil
}

// Size returns that of the unit cell.
func (s *State) Size() (width, height int) {
	if s == nil {
		return 0, 0
	}
	return s.width, s.height
}

// Tensor returns the tensor at any point, with its indices in the order that [New] takes. Those of
// neighbors share their bond, so the tensors of a patch up to 4096 sites wide contract as they are.
func (s *State) Tensor(p Point) *network.Tensor {
	if s.check() != nil {
		return nil
	}
	return moved(s.tensors[s.number(p)], p.minus(s.home(p)))
}

func (s *State) physical(p Point) network.Index { return s.index.WithLevel(p.level()) }

// bond returns the index that leaves p in a direction.
func (s *State) bond(d direction, p Point) network.Index {
	if d &= 3; d >= south {
		d, p = d-2, p.to(d)
	}
	return s.bonds[s.slot(d, p)].WithLevel(p.level())
}

func (s *State) indices(p Point) []network.Index {
	return []network.Index{s.physical(p), s.bond(north, p), s.bond(east, p), s.bond(south, p), s.bond(west, p)}
}

// with returns the state that has other tensors on the same indices.
func (s *State) with(tensors []*network.Tensor) *State {
	other := *s
	other.tensors = tensors
	return &other
}

func (s *State) bondDim() int { return slices.Max(lists.Map(s.bonds, network.Index.Dim)) }

func (s *State) dtype() tensor.DType { return s.tensors[0].Stored().DType() }

// layers is a state of normalized tensors, with their conjugates. The two are never multiplied
// into one tensor beforehand, which would make every step dearer by about the bond dimension squared.
type layers struct {
	*State
	bras []*network.Tensor
}

func (s *State) layers() layers {
	l := layers{State: s.with(lists.Map(s.tensors, normalized))}
	for k, t := range l.tensors {
		l.bras = append(l.bras, t.Conj().Prime(s.indices(s.point(k))[1:]...))
	}
	return l
}

// pair returns the bra and the ket at p, which have opposite charges, and so as a pair commute with
// everything. If they are open, they do not share the physical index.
func (l layers) pair(p Point, open bool) (bra, ket *network.Tensor) {
	if bra = moved(l.bras[l.number(p)], p.minus(l.home(p))); open {
		bra = bra.Prime(l.physical(p))
	}
	return bra, l.Tensor(p)
}
