package circuit_test

import (
	"errors"
	"maps"
	"math"
	"math/cmplx"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tfx/tfx/ad"
	"github.com/tfx/tfx/einsum"
	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/network"
	"github.com/tfx/tfx/network/circuit"
	"github.com/tfx/tfx/network/solve"
	"github.com/tfx/tfx/pathopt"
)

func must[T any](x T, err error) T {
	if err != nil {
		panic(err)
	}
	return x
}

type matrix = []complex128

// matrices has the textbook form of every gate.
func matrices(a [3]float64) map[string]matrix {
	e := func(x float64) complex128 { return cmplx.Rect(1, x) }
	c, s, r := complex(math.Cos(a[0]/2), 0), complex(math.Sin(a[0]/2), 0), complex(math.Sqrt(0.5), 0)
	j, minus, plus, q := -1i*s, e(-a[0]/2), e(a[0]/2), e(math.Pi/4)*r
	return map[string]matrix{
		"id": {1, 0, 0, 1}, "x": {0, 1, 1, 0}, "y": {0, -1i, 1i, 0}, "z": {1, 0, 0, -1}, "h": {r, r, r, -r},
		"s": {1, 0, 0, 1i}, "sdg": {1, 0, 0, -1i}, "t": {1, 0, 0, e(math.Pi / 4)}, "tdg": {1, 0, 0, e(-math.Pi / 4)},
		"sx": {q, -1i * q, -1i * q, q}, "sxdg": {-1i * q, q, q, -1i * q}, "sy": {q, -q, q, q}, "sw": {q, -1i * r, r, q},
		"rx": {c, j, j, c}, "ry": {c, -s, s, c}, "rz": {minus, 0, 0, plus}, "p": {1, 0, 0, e(a[0])}, "phase": {e(a[0])},
		"u": {c, -e(a[2]) * s, e(a[1]) * s, e(a[1]+a[2]) * c}, "r": {c, j * e(-a[1]), j * e(a[1]), c},
		"swap": {1, 0, 0, 0, 0, 0, 1, 0, 0, 1, 0, 0, 0, 0, 0, 1}, "iswap": {1, 0, 0, 0, 0, 0, 1i, 0, 0, 1i, 0, 0, 0, 0, 0, 1},
		"rxx": {c, 0, 0, j, 0, c, j, 0, 0, j, c, 0, j, 0, 0, c}, "ryy": {c, 0, 0, -j, 0, c, j, 0, 0, j, c, 0, -j, 0, 0, c},
		"rzz": {0: minus, 5: plus, 10: plus, 15: minus}, "rzx": {c, j, 0, 0, j, c, 0, 0, 0, 0, c, -j, 0, 0, -j, c},
		"fsim": {0: 1, 5: c*c - s*s, 6: 2 * c * j, 9: 2 * c * j, 10: c*c - s*s, 15: e(-a[1])},
	}
}

var angleCounts = map[string]int{"rx": 1, "ry": 1, "rz": 1, "p": 1, "phase": 1, "u": 3, "r": 2, "rxx": 1, "ryy": 1, "rzz": 1, "rzx": 1, "fsim": 2}

// apply returns a state vector, in which qubit q is bit q, after a gate.
func apply(state matrix, g circuit.Gate) matrix {
	var angles [3]float64
	copy(angles[:], g.Angles)
	m, dim, next := matrices(angles)[g.Name], 1<<len(g.Qubits), make(matrix, len(state))
	for from, x := range state {
		if slices.ContainsFunc(g.Controls, func(q int) bool { return from>>q&1 == 0 }) {
			next[from] += x
			continue
		}
		for row := range dim {
			to, col := from, 0
			for k, q := range g.Qubits {
				col, to = 2*col+from>>q&1, to&^(1<<q)|row>>(len(g.Qubits)-1-k)&1<<q
			}
			next[to] += m[row*dim+col] * x
		}
	}
	return next
}

func stateOf(c circuit.Circuit) matrix {
	state := make(matrix, 1<<c.Qubits)
	state[0] = 1
	for _, g := range c.Gates {
		state = apply(state, g)
	}
	return state
}

func expectation(c circuit.Circuit, pauli string) (sum float64) {
	bra := stateOf(c)
	ket := bra
	for q, letter := range pauli {
		ket = apply(ket, circuit.Gate{Name: map[rune]string{'I': "id", 'X': "x", 'Y': "y", 'Z': "z"}[letter], Qubits: []int{q}})
	}
	for i := range ket {
		sum += real(cmplx.Conj(bra[i]) * ket[i])
	}
	return sum
}

func randomCircuit(rng *rand.Rand, gates int) circuit.Circuit {
	c, all := circuit.Circuit{Qubits: 2 + rng.IntN(5)}, matrices([3]float64{})
	names := append(slices.Sorted(maps.Keys(all)), "h", "h", "h", "ry", "ry", "x")
	for range gates {
		g, qubits := circuit.Gate{Name: names[rng.IntN(len(names))]}, rng.Perm(c.Qubits)
		n := map[int]int{1: 0, 4: 1, 16: 2}[len(all[g.Name])]
		g.Qubits, g.Controls = qubits[:n], qubits[n:min(n+rng.IntN(5)/2, c.Qubits)]
		for range angleCounts[g.Name] {
			g.Angles = append(g.Angles, []float64{4 * rng.NormFloat64(), math.Pi / 2 * float64(rng.IntN(5))}[rng.IntN(4)/3])
		}
		c.Gates = append(c.Gates, g)
	}
	return c
}

func randomString(rng *rand.Rand, n int, letters string) string {
	text := make([]byte, n)
	for i := range text {
		text[i] = letters[rng.IntN(len(letters))]
	}
	return string(text)
}

func trials(n int) int {
	if testing.Short() {
		return n / 10
	}
	return n
}

func TestAmplitudesAgainstAStateVector(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	for i := range trials(1500) {
		c := randomCircuit(rng, rng.IntN(40))
		state, pattern := stateOf(c), randomString(rng, c.Qubits, "???*")
		bitstrings := make([]string, []int{1, 1, 2, 9, 40}[rng.IntN(5)])
		for k := range bitstrings {
			bitstrings[k] = strings.Map(func(r rune) rune { return map[rune]rune{'*': '*', '?': '0' + rng.Int32N(2)}[r] }, pattern)
		}
		got := slices.Collect(must(c.Amplitudes(t.Context(), bitstrings, solve.Options{NoSimplify: i%3 == 0})))
		each := 1 << strings.Count(pattern, "*")
		if len(got) != each*len(bitstrings) {
			t.Fatalf("case %d: %v gave %d amplitudes", i, bitstrings, len(got))
		}
		for k, a := range got {
			index := 0
			for q, bit := range a.Bits {
				if index |= int(bit-'0') << q; pattern[q] != '*' && bitstrings[k/each][q] != byte(bit) || k%each > 0 && a.Bits <= got[k-1].Bits {
					t.Fatalf("case %d: amplitude %d of %v is for %s", i, k, bitstrings, a.Bits)
				}
			}
			if p, _ := a.Probability().Float64(); !(cmplx.Abs(a.Complex()-state[index]) < 1e-13 && math.Abs(math.Sqrt(p)-cmplx.Abs(state[index])) < 1e-13) {
				t.Fatalf("case %d: %s has %v, not %v, in %v", i, a.Bits, a.Complex(), state[index], c)
			}
		}
	}
}

func TestExpectationsAgainstAStateVector(t *testing.T) {
	rng := rand.New(rand.NewPCG(2, 2))
	for i := range trials(1000) {
		c := randomCircuit(rng, rng.IntN(25))
		pauli := randomString(rng, c.Qubits, "IIIIXYZZ")
		if got, want := must(c.Expectation(t.Context(), pauli, solve.Options{NoSimplify: i%3 == 0})), expectation(c, pauli); !(math.Abs(got-want) < 1e-13) {
			t.Fatalf("case %d: %s has %v, not %v, in %v", i, pauli, got, want, c)
		}
	}
}

func TestGradientsAgainstFiniteDifferences(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 3))
	for i := range trials(200) {
		c := randomCircuit(rng, 14)
		pauli, angles := randomString(rng, c.Qubits, "IIXYZZZ"), c.Angles()
		energy := func(angles *graph.Value) *graph.Value { return c.ExpectationAt(pauli, angles) }
		at := graph.FromRowMajor(angles, len(angles))
		if got, want := must(graph.Item[float64](energy(at))), expectation(c, pauli); !(math.Abs(got-want) < 1e-13) {
			t.Fatalf("case %d: got %v, want %v", i, got, want)
		}
		gradient := must(graph.RowMajor[float64](ad.Grad(energy)(at)))
		for _, g := range c.Gates {
			for k, angle := range g.Angles {
				g.Angles[k] = angle + 1e-5
				above := expectation(c, pauli)
				g.Angles[k] = angle - 1e-5
				if want := (above - expectation(c, pauli)) / 2e-5; !(math.Abs(gradient[0]-want) < 1e-8) {
					t.Fatalf("case %d: angle %d of %v has the derivative %v, not %v", i, k, g, gradient[0], want)
				}
				g.Angles[k], gradient = angle, gradient[1:]
			}
		}
	}
}

// ring is one round of QAOA on a ring, whose bonds commute although each overlaps the next.
func ring(n int) circuit.Circuit {
	c := circuit.Circuit{Qubits: n, Gates: make([]circuit.Gate, 3*n)}
	for q := range n {
		c.Gates[q] = circuit.Gate{Name: "h", Qubits: []int{q}}
		c.Gates[n+q] = circuit.Gate{Name: "rzz", Qubits: []int{q, (q + 1) % n}, Angles: []float64{0.7}}
		c.Gates[2*n+q] = circuit.Gate{Name: "rx", Qubits: []int{q}, Angles: []float64{0.4}}
	}
	return c
}

func TestOnlyTheLightConeIsContracted(t *testing.T) {
	tensors := 0
	opts := solve.Options{Simplified: func(before, _ network.Contraction, _ *einsum.Options) error {
		tensors = len(before.Tensors)
		return nil
	}}
	got, want := must(ring(1000).Expectation(t.Context(), "z500, Z501", opts)), expectation(ring(6), "ZZIIII")
	if math.Abs(got-want) > 1e-14 || tensors > 30 {
		t.Errorf("got %v from %d tensors, want %v", got, tensors, want)
	}
}

func TestAmplitudeBelowTheRange(t *testing.T) {
	c := ring(3000)
	c.Gates = c.Gates[:3000]
	p := must(c.Amplitude(t.Context(), strings.Repeat("01", 1500), solve.Options{})).Probability()
	if x, _ := p.SetMantExp(p, 3000).Float64(); math.Abs(x-1) > 1e-11 {
		t.Errorf("the probability is %v times 2^-3000", x)
	}
}

func TestAmplitudesTooFarApartAreRefused(t *testing.T) {
	const n = 40
	for _, sine := range []float64{1e-5, 1e-9} { // the amplitude of all ones is 1e-200 or 1e-360
		c := circuit.Circuit{Qubits: n + 1}
		for q := range n {
			c.Gates = append(c.Gates, circuit.Gate{Name: "ry", Qubits: []int{q}, Angles: []float64{2 * math.Asin(sine)}})
		}
		// The last qubit stays 0, so half of the amplitudes are exactly 0.
		bitstrings := []string{strings.Repeat("0", n) + "*", strings.Repeat("1", n) + "*"}
		for _, opts := range []solve.Options{{}, {NoSimplify: true}, {NoSimplify: true, Einsum: einsum.Options{MaxSize: 2}}} {
			all, err := c.Amplitudes(t.Context(), bitstrings, opts)
			if sine == 1e-9 {
				if err == nil || !strings.Contains(err.Error(), "separately") {
					t.Errorf("%+v: got the error %v", opts, err)
				}
			} else if got := slices.Collect(must(all, err)); math.Abs(real(got[2].Complex())/1e-200-1) > 1e-12 || got[3].Mantissa != 0 {
				t.Errorf("%+v: got %v", opts, got)
			}
		}
	}
}

func TestOutOfReachIsRefused(t *testing.T) {
	c := ring(80)
	for a := range 80 {
		for b := range a {
			c.Gates = append(c.Gates, circuit.Gate{Name: "rzz", Qubits: []int{a, b}, Angles: []float64{1}})
		}
	}
	c.Gates = append(c.Gates, c.Gates[:80]...)
	_, err := c.Amplitude(t.Context(), strings.Repeat("0", 80), solve.Options{Einsum: einsum.Options{Optimizer: pathopt.Greedy{}}})
	if !errors.Is(err, einsum.ErrTooSlow) || !strings.Contains(err.Error(), "years") {
		t.Errorf("got %v", err)
	}
}

func TestBadRequests(t *testing.T) {
	for _, bitstrings := range [][]string{nil, {"00"}, {"0000"}, {"0x0"}, {"0*0", "000"}} {
		if _, err := ring(3).Contraction(bitstrings...); err == nil {
			t.Errorf("%q was taken", bitstrings)
		}
	}
	for _, pauli := range []string{"", "ZZ", "Z3", "Z0 X0", "Z0 Q1", "Z-1", "Z0 X"} {
		if _, err := ring(3).Expectation(t.Context(), pauli, solve.Options{}); err == nil {
			t.Errorf("%q was taken", pauli)
		}
	}
}
