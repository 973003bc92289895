package edgetest

import (
	"context"
	"math"

	"github.com/tfx/tfx/network"
	"github.com/tfx/tfx/network/mps"
	"github.com/tfx/tfx/network/peps"
)

func (e edges) addPEPS() {
	spin, fermion := must(mps.SpinSite(0.5)), must(mps.FermionSite())
	up, full := must(peps.Product(spin, []string{"up"})), must(peps.Product(fermion, []string{"full"}))
	far := peps.Point{X: math.MaxInt, Y: math.MinInt}
	add(e, far)
	add(e, []peps.Point{{}, {X: 1}}, []peps.Point{far}, []peps.Point{far, {X: math.MinInt, Y: math.MinInt}})
	add(e, [][]string{{"up"}}, [][]string{nil}, [][]string{{"up"}, {"up", "ii"}})
	add(e, [][]*network.Tensor{{nil}}, [][]*network.Tensor{{up.Tensor(far)}, nil}, [][]*network.Tensor{{full.Tensor(far)}})
	add(e, new(peps.State), up, must(up.C4v()), full)

	var field mps.Sum
	field.Add(1, mps.Spin(2).Z.On(0))
	only(e, mps.Sum{}, field)
	h, nowhere := new(peps.Hamiltonian), new(peps.Hamiltonian)
	h.Add(field, far)
	nowhere.AddInCell(field)
	add(e, new(peps.Hamiltonian), h, nowhere)

	env := must(peps.CTMRG(context.Background(), up, peps.Options{}))
	add(e, new(peps.Environment), env)
	add(e, peps.Options{Chi: math.MaxInt, MaxSteps: math.MaxInt}, peps.Options{Tolerance: math.NaN()}, peps.Options{Start: env}, peps.Options{Start: new(peps.Environment)})
	add(e, peps.MinimizeOptions{MaxIterations: -1}, peps.MinimizeOptions{CTMRG: peps.Options{Chi: -1}})
	add(e, peps.Minimum{State: up})
}
