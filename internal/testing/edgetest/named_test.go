package edgetest

import (
	"math"

	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/internal/base/lists"
	"github.com/tfx/tfx/linalg"
	"github.com/tfx/tfx/network"
	"github.com/tfx/tfx/network/mps"
	"github.com/tfx/tfx/network/symmetry"
	"github.com/tfx/tfx/tensor"
)

var sites = mps.Sites(3, 2)

func (e edges) addNamedTensors() {
	i, j := sites[0], sites[1]
	vast, unknown, empty := network.NewIndex(math.MaxInt), network.NewIndex(network.AnyDim), network.NewIndex(0)
	add(e, i, vast, unknown, empty, network.NewIndex(math.MinInt))
	charged, hollow, blocks := e.addSectors()
	add(e, charged, hollow)
	only(e, []network.Index{charged}, []network.Index{charged.Prime()})
	add(e, sites, sites, sites[:1], sites[1:2], []network.Index{{}}, []network.Index{vast, vast.Prime()},
		[]network.Index{unknown, unknown.Prime()}, []network.Index{empty, j}, mps.Sites(70, 2))
	tensors := add(e, new(network.Tensor), network.Contract(), network.Random(f64, 1, sites...), network.Random(f64, 1, i, j),
		network.Random(tensor.Bool, 1, empty, i), network.Random(tensor.Float32, 1, empty, j), network.New(graph.SymbolicInput(f64, 2), unknown, i), blocks[0], blocks[1])
	add[[]*network.Tensor](e)
	add(e, new(network.Network))
	for k := range tensors[1:] {
		n := new(network.Network)
		n.Add(tensors[k], "ii")
		n.Add(tensors[k+1])
		only(e, n)
		only(e, tensors[k:k+2])
	}
	add(e, network.Factors{Left: tensors[3]})
	add(e, network.Index.Prime, func(network.Index) network.Index { return network.Index{} })
	add[network.Operator](e, (*network.Tensor).Conj, func(*network.Tensor) *network.Tensor { return nil })
	add(e, []string{"ii"}, []string{",", "\xff"})
}

// addSectors returns an index with sectors and one with none, and a symmetric tensor on each.
func (e edges) addSectors() (charged, hollow network.Index, tensors []*network.Tensor) {
	number := symmetry.Fermions(symmetry.U1("N"))
	add(e, number, symmetry.Z(math.MaxInt, "n"))
	add(e, symmetry.Group{number}, symmetry.Group{number, number})
	add(e, symmetry.Charge{1}, symmetry.Charge{math.MinInt}, symmetry.Charge{0, 0})
	add(e, []symmetry.Charge{{1}, nil}, []symmetry.Charge{{1, 1}})
	add(e, []symmetry.Sector{{Dim: -1}}, []symmetry.Sector{{Dim: math.MaxInt}, {Dim: math.MaxInt}})
	space, none := must(symmetry.FromCharges(symmetry.Group{number}, nil, symmetry.Charge{1})), must(symmetry.NewSpace(nil))
	huge := must(symmetry.NewSpace(symmetry.Group{number}, symmetry.Sector{Dim: 1 << 60}))
	add(e, new(symmetry.Space), space, none, huge)

	charged, hollow = network.NewSymmetricIndex(space), network.NewSymmetricIndex(none)
	vast := network.NewSymmetricIndex(huge)
	pair := []network.Leg{charged.Prime().Out(), charged.In()}
	add(e, pair, []network.Leg{hollow.Out()}, []network.Leg{vast.In(), vast.Prime().In()},
		[]network.Leg{charged.In(), sites[0].In()}, []network.Leg{sites[0].In(), {}})
	add(e, charged.In(), hollow.In(), vast.Out(), sites[0].In())
	add(e, network.NewIndexSum(charged, charged))
	add(e, []network.IndexSum{{}}, []network.IndexSum{network.NewIndexSum(charged, charged)}, []network.IndexSum{network.NewIndexSum(sites[0], charged)})
	return charged, hollow, []*network.Tensor{network.RandomSymmetric(f64, 1, nil, pair...), network.Zeros(f64, nil, hollow.Out())}
}

func (e edges) addChains() {
	z := mps.Spin(2).Z
	add(e, z, mps.Operator{nil, nil})
	add(e, []mps.SiteOperator{{}}, []mps.SiteOperator{z.On(2), z.On(0)})
	sum := new(mps.Sum)
	sum.Add(1, z.On(0), z.On(1))
	add(e, sum, new(mps.Sum))

	m, h := must(mps.Random(sites, f64, 2, 1)), must(sum.MPO(sites))
	traced := lists.Map(m.Cores(), func(core value) value { return graph.Data(must(core.Tensor())) })
	notFinite := lists.Map(m.Cores(), func(core value) value { return core.Scale(math.NaN()) })
	only(e, m.Cores(), h.Cores(), traced)
	only(e, m.Network(), h.Network())
	add(e, new(mps.MPS), m, m, must(mps.New(sites, traced)), must(mps.New(sites, notFinite)), must(mps.Product(sites[:1], 0)))
	add(e, new(mps.MPO), h, h, must(new(mps.Sum).MPO(sites)), must(new(mps.Sum).MPO(sites[:1])))

	environments := must(mps.NewEnvironments(m, h, m))
	add(e, new(mps.Environments), environments)
	add(e, new(mps.Effective), environments.Effective(0, 3))
	add(e, new(mps.Sweeper), must(mps.NewSweeper(h, m)))
	same := func(_ int, _ *mps.Effective, center *network.Tensor) (*network.Tensor, error) { return center, nil }
	add(e, mps.Pass{Sites: 1, Update: same, Between: same}, mps.Pass{Sites: math.MaxInt, Update: same},
		mps.Pass{Sites: 2, Update: same, Truncation: linalg.Truncation{MaxRank: -1}})

	electron := must(mps.ElectronSite("N", "Sz"))
	kinds := []mps.Site{electron, {States: []string{"ii"}, Odd: []bool{}}, {States: []string{"ii"}, Conserved: []mps.Quantity{{Charges: []int{math.MinInt}}}}}
	add(e, kinds...)
	add(e, kinds[:1], kinds[1:2], kinds[2:])
	add(e, []mps.Sum{*sum, {}})
	infinite := must(mps.Repeat(m))
	add(e, new(mps.InfiniteMPS), infinite)
	add(e, mps.Iteration{State: infinite})
	add(e, mps.VUMPSOptions{BondDim: math.MaxInt, MaxIterations: 1}, mps.VUMPSOptions{BondDim: 1, Tolerance: math.NaN()})
	add(e, mps.Sweep{State: m})
	add(e, mps.Step{State: m})
	add(e, mps.Spectrum{Values: []float64{math.NaN()}})
	add(e, mps.ThermalState{Purification: m})
	add(e, mps.TDVPOptions{Steps: 1, TimeStep: 0.1, Imaginary: true}, mps.TDVPOptions{Steps: 1, TimeStep: math.NaN()}, mps.TDVPOptions{Steps: 1, MaxMemory: -1})

	one := []int{1}
	add(e, mps.DMRGOptions{BondDims: []int{math.MaxInt}}, mps.DMRGOptions{BondDims: one, Vectors: math.MaxInt},
		mps.DMRGOptions{BondDims: one, Vectors: -1}, mps.DMRGOptions{BondDims: one, Truncation: linalg.Truncation{MaxRank: -1}})
	add(e, mps.TEBDOptions{Steps: 1, TimeStep: math.MaxFloat64}, mps.TEBDOptions{Steps: 1, TimeStep: -1e300, Imaginary: true})
}
