package bench

import (
	"flag"
	"fmt"
	"math"
	"path/filepath"
	"testing"
	"time"

	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/internal/base/lists"
	"github.com/tfx/tfx/network"
	"github.com/tfx/tfx/network/mps"
	"github.com/tfx/tfx/network/peps"
	"github.com/tfx/tfx/tensor/npy"
)

var pepsFolder = flag.String("peps", "", "a folder in which BenchmarkPEPS keeps its states and gradients, for peps_peer.py")

// heisenbergSquare returns the antiferromagnet with every other spin turned, as examples/ipeps has it.
func heisenbergSquare(spin mps.Site) *peps.Hamiltonian {
	var exchange mps.Sum
	exchange.Add(-1, spin.Op("Sx", 0), spin.Op("Sx", 1))
	exchange.Add(+1, spin.Op("Sy", 0), spin.Op("Sy", 1))
	exchange.Add(-1, spin.Op("Sz", 0), spin.Op("Sz", 1))
	var h peps.Hamiltonian
	h.Add(exchange, peps.Point{}, peps.Point{X: 1})
	h.Add(exchange, peps.Point{}, peps.Point{Y: 1})
	return &h
}

// halfway returns a state from the middle of a search for the ground state. It makes one if there is no file.
func halfway(b *testing.B, spin mps.Site, bond int, file string) *peps.State {
	data, err := npy.Load(file)
	if err != nil {
		start := must(must(must(peps.Product(spin, []string{"up"})).C4v()).Randomized(bond, 1, 1))
		found := must(peps.Minimize(b.Context(), heisenbergSquare(spin), start, peps.MinimizeOptions{MaxIterations: 40}))
		data = must(found.State.Tensor(peps.Point{}).Value().Tensor())
		if err := npy.Save(b.Context(), file, data); err != nil {
			b.Fatal(err)
		}
	}
	t := network.New(graph.Eager(nil, data), lists.Map(data.Shape(), func(n int) network.Index { return network.NewIndex(n) })...)
	return must(must(peps.New(spin, []*network.Tensor{t})).C4v())
}

// BenchmarkPEPS times the energy of the Heisenberg model with its gradient, from a cold start of
// CTMRG. The memory is what the first call adds to the process. peps_peer.py does the same in PyTorch.
func BenchmarkPEPS(b *testing.B) {
	folder, spin := *pepsFolder, must(mps.SpinSite(0.5))
	if folder == "" {
		folder = b.TempDir()
	}
	for _, size := range [][2]int{{3, 32}, {4, 64}} {
		bond, chi := size[0], size[1]
		b.Run(fmt.Sprintf("bond=%d/chi=%d", bond, chi), func(b *testing.B) {
			state, h := halfway(b, spin, bond, filepath.Join(folder, fmt.Sprintf("state%d.npy", bond))), heisenbergSquare(spin)
			var env *peps.Environment
			var energy float64
			var gradient [][]*network.Tensor
			job := func() (err error) {
				if env, err = peps.CTMRG(b.Context(), state, peps.Options{Chi: chi, Tolerance: 1e-9}); err == nil {
					energy, gradient, err = env.Gradient(b.Context(), h)
				}
				return err
			}
			for b.Loop() {
				b.ReportMetric(peakMiB(b, job), "added-MiB")
				b.ReportMetric(residentMiB(b, "VmHWM"), "process-MiB")
				// The peer is timed for as long.
				least := time.Duration(math.MaxInt64)
				for start := time.Now(); time.Since(start) < 3*time.Second; {
					least = min(least, fastest(b, job))
				}
				b.ReportMetric(1e3*least.Seconds(), "least-ms")
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(env.Steps()), "steps")
			b.Logf("energy %.14f", energy)
			if err := npy.Save(b.Context(), filepath.Join(folder, fmt.Sprintf("gradient%d.npy", bond)), must(gradient[0][0].Value().Tensor())); err != nil {
				b.Fatal(err)
			}
		})
	}
}
