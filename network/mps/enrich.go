package mps

import (
	"math"
	"slices"

	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/internal/base/lists"
	"github.com/tfx/tfx/network"
)

// enrichedPair is MPS.setPair with White's perturbation of the density matrix. The site that
// becomes an isometry then also spans what the halves of the operator's terms make of the state.
// Those directions have no weight, so the state changes only if they take the place of others.
func (s *Sweeper) enrichedPair(j int, theta *network.Tensor, p Pass) (discarded float64, err error) {
	m, op := s.state, s.environments.op
	own, env, core := []network.Index{m.bonds[j], m.sites[j]}, s.environments.Left(j), op.cores[j]
	if p.Leftwards {
		own, env, core = []network.Index{m.sites[j+1], m.bonds[j+2]}, s.environments.Right(j+1), op.cores[j+1]
	}
	if s.jordan != nil {
		// The terms that do not cross the bond are within reach already, and the energy would outweigh the rest.
		crossing, _ := selector(op.bonds[j+1], s.jordan.partialStates(j+1))
		if !p.Leftwards {
			crossing = crossing.Conj()
		}
		core = core.Mul(crossing)
	}
	primed := lists.Map(own, network.Index.Prime)
	density := func(t *network.Tensor) *network.Tensor {
		conj := t.Conj()
		for k, i := range own {
			conj = conj.Replace(primed[k], i)
		}
		return t.Mul(conj)
	}
	images := network.Contract(env, theta, core)
	rho := density(normalized(theta).Prime(own...)).Add(density(normalized(images)).Scale(p.Noise))

	t := forDensity(p.Truncation, rho)
	var f network.Factors
	if p.Leftwards {
		f = rho.Eigh(t, own, primed)
		m.cores[j+1], m.first = f.Right.Replace(primed[0], own[0]).Replace(primed[1], own[1]), j
		m.cores[j] = theta.Mul(m.cores[j+1].Conj())
	} else {
		f = rho.Eigh(t, primed, own)
		m.cores[j], m.first = f.Left.Replace(primed[0], own[0]).Replace(primed[1], own[1]), j+1
		m.cores[j+1] = m.cores[j].Conj().Mul(theta)
	}
	m.bonds[j+1], m.last = f.Bond, m.first
	kept, err := graph.Item[float64](m.cores[m.first].Norm().Div(theta.Norm()))
	if err != nil {
		return 0, err
	}
	return max(1-kept*kept, 0), m.normalize()
}

// normalized returns t with the norm 1, unless it is zero.
func normalized(t *network.Tensor) *network.Tensor {
	norm, err := graph.Item[float64](t.Norm())
	if err != nil || norm == 0 || math.IsInf(norm, 0) {
		return t
	}
	return t.Map(func(v value) value { return v.Div(graph.Scalar(norm)) })
}

// perturbed returns t plus a random tensor of the given norm.
func perturbed(t *network.Tensor, size float64, seed uint64) *network.Tensor {
	if t.Err() != nil || slices.Contains(dims(t.Indices()), 0) {
		return t
	}
	return t.Add(normalized(network.RandomSymmetric(t.Stored().DType(), seed, t.Charge(), t.Legs()...)).Scale(size))
}
