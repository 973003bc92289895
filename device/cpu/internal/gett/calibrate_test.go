package gett

// This file fits the figures of cost.go and traffic.go, and the back end's Rates, to times
// on the machine at hand, which should be idle. It prints them, to be copied into the source:
//
//	go test ./device/cpu/internal/gett -run Calibrate -v -timeout 0 -calibrate 1000

import (
	"flag"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
	"unsafe"

	"github.com/tfx/tfx/device/cpu/internal/kernel"
	"github.com/tfx/tfx/dotgeneral"
	"github.com/tfx/tfx/pathopt"
	"github.com/tfx/tfx/tensor"
)

var calibrate = flag.Int("calibrate", 0, "fit the estimate of time to `N` random contractions")

var vectorTypes = []tensor.DType{tensor.Float32, tensor.Float64, tensor.Complex64, tensor.Complex128}

// figures returns those that the time on one thread depends on.
func figures() map[string]*float64 {
	all := map[string]*float64{
		"multiplyAdd": &multiplyAdd, "vectorLoad": &vectorLoad, "vectorStore": &vectorStore, "broadcast": &broadcast,
		"laneSum": &laneSum, "fmaLatency": &fmaLatency, "stepCall": &stepCall, "tileCall": &tileCall,
		"columnCall": &columnCall, "boxCall": &boxCall, "packCall": &packCall, "unalignedLoad": &unalignedLoad,
		"unalignedStore": &unalignedStore, "farLoad": &farLoad, "stridedKernel": &stridedKernel,
		"evictedKernel": &evictedKernel, "overlap": &overlap, "perStream": &perStream, "perCrowding": &perCrowding,
		"perMissedByte": &perMissedByte,
	}
	for name, levels := range map[string]*[3]level{"reading": &reading, "writing": &writing} {
		for i := range levels {
			l, prefix := &levels[i], fmt.Sprintf("%s[%d].", name, i)
			all[prefix+"perByte"], all[prefix+"perRun"], all[prefix+"perJump"] = &l.perByte, &l.perRun, &l.perJump
		}
	}
	return all
}

// borrowFigures returns the figures in the order of their names, and puts them back when the test ends.
func borrowFigures(t *testing.T) (names []string, values []*float64) {
	all := figures()
	for _, name := range slices.Sorted(maps.Keys(all)) {
		old := *all[name]
		t.Cleanup(func() { *all[name] = old })
		names, values = append(names, name), append(values, all[name])
	}
	return names, values
}

// randomSpec returns a contraction of compact tensors, with their axes in any order, and their lengths.
func randomSpec(rng *rand.Rand, dtype tensor.DType, log2Work float64) (spec Spec, lengths [3]int) {
	holders := [numGroups][]int{batch: {tA, tB, tC}, rows: {tA, tC}, cols: {tB, tC}, depth: {tA, tB}}
	for lengths[0] == 0 || slices.Max(lengths[:])*dtype.Size() > 64<<20 {
		axes, shares, total := make([]axis, 2+rng.IntN(5)), []float64(nil), 0.0
		for i := range axes {
			shares = append(shares, 0.2+rng.Float64())
			total += shares[i]
		}
		for i := range axes {
			axes[i].group = []int{batch, rows, rows, cols, cols, depth, depth}[rng.IntN(7)]
			bits := log2Work * shares[i] / total
			if rng.IntN(3) == 0 {
				bits = math.Round(bits)
			}
			axes[i].size = max(2, int(math.Exp2(bits)))
		}
		for t := range lengths {
			lengths[t] = 1
			for _, i := range rng.Perm(len(axes)) {
				if x := &axes[i]; slices.Contains(holders[x.group], t) {
					x.stride[t], lengths[t] = lengths[t], lengths[t]*x.size
				}
			}
		}
		spec = Spec{A: dtype, B: dtype, C: dtype, Set: kernel.Supported()[0], Threads: 1}
		for _, x := range axes {
			list := &spec.Problem.Kept
			if x.group == depth {
				list = &spec.Problem.Summed
			}
			*list = append(*list, dotgeneral.Axis{Size: x.size, A: x.stride[tA], B: x.stride[tB], C: x.stride[tC]})
		}
	}
	return spec, lengths
}

// stopwatch returns the function that times a plan on tensors of the given lengths.
func stopwatch(t *testing.T, dtype tensor.DType, lengths [3]int) func(*Plan) float64 {
	var data [3]unsafe.Pointer
	for i, n := range lengths {
		// These bytes make normal numbers in every precision.
		data[i] = unsafe.Pointer(&slices.Repeat([]uint64{0x3f3f3f3f3f3f3f3f}, n*dtype.Size()/8+8)[0])
	}
	return func(p *Plan) float64 {
		best := time.Hour
		for runs, began := 0, time.Now(); runs < 3 || time.Since(began) < time.Millisecond; runs++ {
			start := time.Now()
			if err := p.Run(t.Context(), data[tC], data[:tC]); err != nil {
				t.Fatal(err)
			}
			best = min(best, time.Since(start))
		}
		return max(best, 1).Seconds()
	}
}

// timed is a way to run a contraction, and its seconds.
type timed struct {
	*strategy
	seconds float64
}

// someWays returns up to n strategies: any lead and packing, with the best box or one near it.
func someWays(rng *rand.Rand, spec Spec, n int) (list []timed) {
	leads := allLeads(spec)
	for tries := 0; len(list) < n && tries < 8*n; tries++ {
		s := leads[rng.IntN(len(leads))].packing(rng.IntN(8), math.Inf(1))
		if s == nil {
			continue
		}
		s.fitBox()
		if i := rng.IntN(2 * len(s.axes)); i < len(s.axes) {
			s.extent[i] = s.extentNear(i, max(1, s.extent[i]<<2>>rng.IntN(5)))
		}
		if !math.IsInf(s.cycles(), 1) {
			list = append(list, timed{strategy: s})
		}
	}
	return list
}

// score returns the mean square error of the logarithm of the estimate, at the clock rate that suits
// it best, and the geometric mean of how much slower its choice is than the fastest way.
func score(cases [][]timed) (misfit, regret float64) {
	var n, sum, squares float64
	for _, ways := range cases {
		least, chosen, fastest := math.Inf(1), 0.0, math.Inf(1)
		for _, w := range ways {
			cycles := w.cycles()
			if fastest = min(fastest, w.seconds); cycles < least {
				least, chosen = cycles, w.seconds
			}
			e := math.Log(cycles / w.seconds)
			n, sum, squares = n+1, sum+e, squares+e*e
		}
		regret += math.Log(chosen / fastest)
	}
	return squares/n - sum*sum/(n*n), math.Exp(regret / float64(len(cases)))
}

// descend minimizes a loss by scaling one value at a time, in ever smaller steps. A weak pull
// towards the start keeps a value that the loss says little about where it was.
func descend(values []*float64, loss func() float64) {
	const pull = 2e-4
	moved, best := make([]float64, len(values)), loss()
	penalty := 0.0
	for step := 0.5; step > 0.01; {
		before := best
		for i, v := range values {
			for _, by := range []float64{step, -step} {
				old, more := *v, pull*by*(2*moved[i]+by)
				*v *= math.Exp(by)
				if now := loss() + penalty + more; now < best {
					best, penalty, moved[i] = now, penalty+more, moved[i]+by
					break
				}
				*v = old
			}
		}
		if !(best < 0.995*before) {
			step /= 2
		}
	}
}

func fitFigures(values []*float64, cases [][]timed) {
	descend(values, func() float64 { misfit, _ := score(cases); return misfit })
}

// step is a contraction as pathopt sees it, and its seconds.
type step struct{ multiplyAdds, elements, seconds float64 }

func fitRates(steps []step, threads int) (r pathopt.Rates, misfit float64) {
	r = pathopt.Rates{Steps: 10e6, MultiplyAdds: 50e9, Elements: 2.5e9, Threads: threads}
	loss := func() (sum float64) {
		for _, s := range steps {
			sum += math.Pow(math.Log(r.Seconds(s.multiplyAdds, s.elements, threads)/s.seconds), 2)
		}
		return sum / float64(len(steps))
	}
	descend([]*float64{&r.Steps, &r.MultiplyAdds, &r.Elements}, loss)
	return r, loss()
}

func TestCalibrateEstimate(t *testing.T) {
	if *calibrate < 8 {
		t.Skip("it needs -calibrate N, of at least 8")
	}
	rng := rand.New(rand.NewPCG(1, 2))
	var cases [][]timed
	for len(cases) < *calibrate {
		dtype := vectorTypes[rng.IntN(len(vectorTypes))]
		spec, lengths := randomSpec(rng, dtype, 12+14*rng.Float64())
		ways, seconds := someWays(rng, spec, 30), stopwatch(t, dtype, lengths)
		for i, w := range ways {
			ways[i].seconds = seconds(w.plan())
		}
		if len(ways) > 0 {
			cases = append(cases, ways)
		}
	}
	names, values := borrowFigures(t)
	held, fitted := cases[:len(cases)/4], cases[len(cases)/4:]
	report := func(when string) {
		misfit, regret := score(held)
		t.Logf("%s, on %d cases left out of the fit: typically off by a factor of %.2f; its choice takes %.2f times the best",
			when, len(held), math.Exp(math.Sqrt(misfit)), regret)
	}
	report("before")
	fitFigures(values, fitted)
	report("after")
	for i, name := range names {
		t.Logf("%s = %.3g", name, *values[i])
	}
}

func TestCalibrateRates(t *testing.T) {
	if *calibrate < 8 {
		t.Skip("it needs -calibrate N, of at least 8")
	}
	const threads = 2
	for _, dtype := range append(slices.Clip(vectorTypes), tensor.Int32, tensor.Int64) {
		rng := rand.New(rand.NewPCG(3, 4))
		steps := make([]step, *calibrate)
		for i := range steps {
			spec, lengths := randomSpec(rng, dtype, 2+26*rng.Float64())
			spec.Threads = threads
			work := float64(dotgeneral.Count(spec.Problem.Kept)) * float64(dotgeneral.Count(spec.Problem.Summed))
			steps[i] = step{work, float64(lengths[tA] + lengths[tB] + lengths[tC]), stopwatch(t, dtype, lengths)(New(spec))}
		}
		r, misfit := fitRates(steps, threads)
		t.Logf("%v: Steps: %.2g, MultiplyAdds: %.2g, Elements: %.2g; typically off by a factor of %.2f",
			dtype, r.Steps, r.MultiplyAdds, r.Elements, math.Exp(math.Sqrt(misfit)))
	}
}

// The times here are made up from other figures than the present ones, which the fit must find.
func TestFitRecoversFigures(t *testing.T) {
	_, values := borrowFigures(t)
	rng := rand.New(rand.NewPCG(5, 6))
	var cases [][]timed
	for i := range 16 {
		spec, _ := randomSpec(rng, vectorTypes[i%4], 8+12*rng.Float64())
		cases = append(cases, someWays(rng, spec, 5))
	}
	oldPack, oldStore := packCall, vectorStore
	packCall, vectorStore = 4*oldPack, oldStore/3
	for _, ways := range cases {
		for i, w := range ways {
			ways[i].seconds = w.cycles() / 3e9
		}
	}
	packCall, vectorStore = oldPack, oldStore
	before, _ := score(cases)
	fitFigures(values, cases)
	if after, _ := score(cases); !(after < before/10) || packCall < 2*oldPack {
		t.Errorf("the misfit went from %.3g to %.3g, with packCall at %.3g, not %.3g", before, after, packCall, 4*oldPack)
	}
}

func TestFitRecoversRates(t *testing.T) {
	rng := rand.New(rand.NewPCG(7, 8))
	steps := make([]step, 100)
	for i := range steps {
		work := math.Exp2(28 * rng.Float64())
		elements := math.Pow(work, 0.5+rng.Float64()/2)
		steps[i] = step{work, elements, 1/2e6 + work/8e9 + elements/1e9}
	}
	if r, _ := fitRates(steps, 2); max(math.Abs(r.Steps/2e6-1), math.Abs(r.MultiplyAdds/8e9-1), math.Abs(r.Elements/1e9-1)) > 0.1 {
		t.Errorf("got %+v, want 2e6 steps, 8e9 multiply-adds and 1e9 elements", r)
	}
}
