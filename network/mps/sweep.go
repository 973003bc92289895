package mps

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/internal/base/scratch"
	"github.com/tfx/tfx/linalg"
	"github.com/tfx/tfx/network"
	"github.com/tfx/tfx/tensor"
)

// A Sweeper changes a state a few sites at a time, under an operator. It keeps the state normalized
// and in canonical form about those sites, and keeps the environments up to date. [DMRG] is
// built on it.
type Sweeper struct {
	state        *MPS
	environments *Environments
	jordan       *jordanForm // or nil
}

// An Update returns what is to replace center, with the same indices. The center is the state's
// part on the sites from the given one on, and h is the operator there.
type Update func(site int, h *Effective, center *network.Tensor) (*network.Tensor, error)

// A Pass describes a sweep in one direction.
type Pass struct {
	// Sites is how many sites are updated together, 1 or 2.
	Sites int
	// Leftwards starts from the last site in place of the first.
	Leftwards bool
	// Update is called for each site, or for each pair of neighbors.
	Update Update
	// Between, if not nil, is called between two updates for what they have in common: one site, or
	// if Sites is 1 the matrix on the bond before the given site. TDVP evolves that backwards.
	Between Update
	// Truncation applies where a pair is split, as in [MPS.Compress]. Updates of one site keep
	// the sizes of the bonds.
	Truncation linalg.Truncation
	// Noise, if positive, adds to each bond between a pair the states to which the operator leads, with
	// that weight beside the state's own. Later updates can then reach terms that span more than two sites.
	// The state changes only if the truncation prefers those to some of its own.
	Noise float64
	// spareOnly limits that to the bonds that are not full.
	spareOnly bool
}

// NewSweeper returns a sweeper that starts from the eager state, in a dtype that can hold its product with h.
func NewSweeper(h *MPO, start *MPS) (*Sweeper, error) {
	if err := start.orEmpty().matches(h.orEmpty()); err != nil {
		return nil, err
	}
	m, err := start.Normalized()
	if err != nil {
		return nil, err
	}
	dtype := tensor.Promote(h.dtype(), m.dtype())
	for j, core := range m.cores {
		m.cores[j] = core.Map(func(v value) value { return v.Convert(dtype) })
	}
	environments, err := NewEnvironments(m, h, m)
	return &Sweeper{state: m, environments: environments, jordan: newJordanForm(h)}, err
}

var errNoSweeper = fmt.Errorf("mps: %w: the Sweeper must come from NewSweeper", tensor.ErrNil)

// State returns the state as it now is.
func (s *Sweeper) State() (*MPS, error) {
	if s == nil || s.state == nil {
		return nil, errNoSweeper
	}
	m, _ := s.state.clone()
	return m.result()
}

// Expect returns the expectation value of the operator in that state.
func (s *Sweeper) Expect() (complex128, error) {
	if s == nil || s.state == nil {
		return 0, errNoSweeper
	}
	j := s.state.first
	center := s.state.cores[j]
	return graph.Item[complex128](center.Inner(s.effective(j, 1).Apply(center)))
}

// Sweep makes one pass, and returns the weight that each bond discarded. If an update fails or
// ctx is done, the state has the updates that came before.
func (s *Sweeper) Sweep(ctx context.Context, p Pass) (discarded []float64, err error) {
	if s == nil || s.state == nil {
		return nil, errNoSweeper
	}
	n := len(s.state.sites)
	if p.Sites < 1 || p.Sites > min(2, n) || p.Update == nil || !(p.Noise >= 0 && p.Noise <= 1) {
		return nil, fmt.Errorf("mps: a Pass needs an Update, a Noise from 0 to 1, and 1 or 2 Sites of the chain's %d, not %d", n, p.Sites)
	}
	discarded = make([]float64, n-1)
	steps := n - p.Sites + 1
	for k := 0; k < steps && err == nil; k++ {
		j := k
		if p.Leftwards {
			j = steps - 1 - k
		}
		if err = cmp.Or(ctx.Err(), s.focus(j, j+p.Sites-1)); err != nil {
			break
		}
		scratch.Collect()
		if last := k == steps-1; p.Sites == 1 {
			err = s.updateSite(j, p, last)
		} else {
			discarded[j], err = s.updatePair(j, p, last)
		}
	}
	return discarded, err
}

// focus moves the center, which is one site, into a range.
func (s *Sweeper) focus(first, last int) error {
	from := s.state.first
	if s.state.focus(first, last); from == s.state.first {
		return nil
	}
	return s.changed(min(from, s.state.first), max(from, s.state.first))
}

// changed gives the environments the cores of a range of sites.
func (s *Sweeper) changed(first, last int) (err error) {
	for j := first; j <= last && err == nil; j++ {
		err = s.environments.Set(j, s.state.cores[j], s.state.cores[j])
	}
	return err
}

// Spill is [Environments.Spill].
func (s *Sweeper) Spill(bytes int, dir string) {
	if s != nil {
		s.environments.Spill(bytes, dir)
	}
}

// effective returns the operator on sites about which the state is canonical.
func (s *Sweeper) effective(first, sites int) *Effective {
	if s.jordan == nil || sites == 0 {
		return s.environments.Effective(first, sites)
	}
	h := s.jordan.effective(first, sites, s.environments.Left(first), s.environments.Right(first+sites-1))
	h.acts = append(slices.Clone(s.state.sites[first:first+sites]), s.state.bonds[first], s.state.bonds[first+sites])
	return h
}

// call returns the update of a center on the given number of sites, or with an error the center itself.
func (s *Sweeper) call(update Update, first, sites int, center *network.Tensor) (*network.Tensor, error) {
	updated, err := update(first, s.effective(first, sites), center)
	if updated = updated.Like(center); cmp.Or(err, updated.Err()) != nil {
		err = cmp.Or(err, updated.Err())
		return center, err
	}
	return updated, nil
}

// updateCenter updates the one core that is not an isometry.
func (s *Sweeper) updateCenter(update Update) (err error) {
	j := s.state.first
	if s.state.cores[j], err = s.call(update, j, 1, s.state.cores[j]); err != nil {
		return err
	}
	return cmp.Or(s.state.normalize(), s.changed(j, j))
}

func (s *Sweeper) updateSite(j int, p Pass, last bool) error {
	if err := s.updateCenter(p.Update); err != nil || last || p.Between == nil {
		return err
	}
	next, bond := j+1, j+1
	if p.Leftwards {
		next, bond = j-1, j
	}
	rest := s.state.isolate(j, !p.Leftwards)
	err := s.changed(j, j)
	if err == nil {
		rest, err = s.call(p.Between, bond, 0, rest)
	}
	s.state.absorb(rest, !p.Leftwards, nil)
	return cmp.Or(err, s.state.normalize(), s.changed(next, next))
}

func (s *Sweeper) updatePair(j int, p Pass, last bool) (discarded float64, err error) {
	theta, err := s.call(p.Update, j, 2, s.state.pair(j))
	if err != nil {
		return 0, err
	}
	if p.Noise > 0 && (!p.spareOnly || s.state.bonds[j+1].Dim() != p.Truncation.MaxRank) {
		discarded, err = s.enrichedPair(j, theta, p)
	} else {
		discarded, err = s.state.setPair(j, theta, p.Truncation, !p.Leftwards)
	}
	if err = cmp.Or(err, s.changed(j, j+1)); err != nil || last || p.Between == nil {
		return discarded, err
	}
	return discarded, s.updateCenter(p.Between)
}
