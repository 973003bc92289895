package qasm

import (
	"math"

	"github.com/tfx/tfx/network/circuit"
)

// A definition is a gate that a program can apply: one of package circuit, or a list of calls.
type definition struct {
	angles, qubits int

	kind     string // or "" if it has a body
	controls int    // how many of the qubits, from the first
	body     []call
	opaque   bool

	// What one application expands to. The counts stop growing once they are over the limits.
	gates, work, depth int
}

// A call is a gate in the body of another.
type call struct {
	gate   *definition
	angles []expr
	qubits []int // among the caller's
}

func primitive(kind string, controls, targets, angles int) *definition {
	return &definition{angles: angles, qubits: controls + targets, kind: kind, controls: controls, gates: 1, work: 1}
}

func composite(angles, qubits int, body ...call) *definition {
	d := &definition{angles: angles, qubits: qubits, work: 1}
	for _, c := range body {
		d.add(c)
	}
	return d
}

func (d *definition) add(c call) {
	work := c.gate.work + len(c.qubits)
	for _, e := range c.angles {
		work = min(work+len(e), maxWork+1)
	}
	d.body, d.opaque = append(d.body, c), d.opaque || c.gate.opaque
	d.gates, d.work, d.depth = min(d.gates+c.gate.gates, maxGates+1), min(d.work+work, maxWork+1), max(d.depth, c.gate.depth+1)
}

// expand appends the gates of one application.
func (d *definition) expand(gates []circuit.Gate, angles []float64, qubits []int) []circuit.Gate {
	if d.kind != "" {
		return append(gates, circuit.Gate{Name: d.kind, Angles: angles, Controls: qubits[:d.controls:d.controls], Qubits: qubits[d.controls:]})
	}
	for _, c := range d.body {
		inner := make([]int, len(c.qubits))
		for i, q := range c.qubits {
			inner[i] = qubits[q]
		}
		gates = c.gate.expand(gates, evalAll(c.angles, angles), inner)
	}
	return gates
}

func evalAll(exprs []expr, parameters []float64) (values []float64) {
	for _, e := range exprs {
		values = append(values, e.eval(parameters))
	}
	return values
}

// library has the gates that need no definition.
var library = func() map[string]*definition {
	all := map[string]*definition{}
	for _, family := range []struct {
		kind            string
		targets, angles int
		names           [][]string // by the number of controls
	}{
		{"id", 1, 0, [][]string{{"id"}}},
		{"x", 1, 0, [][]string{{"x"}, {"cx", "CX"}, {"ccx"}, {"c3x"}, {"c4x"}}},
		{"y", 1, 0, [][]string{{"y"}, {"cy"}}},
		{"z", 1, 0, [][]string{{"z"}, {"cz"}, {"ccz"}}},
		{"h", 1, 0, [][]string{{"h"}, {"ch"}}},
		{"s", 1, 0, [][]string{{"s"}, {"cs"}}},
		{"sdg", 1, 0, [][]string{{"sdg"}, {"csdg"}}},
		{"t", 1, 0, [][]string{{"t"}}},
		{"tdg", 1, 0, [][]string{{"tdg"}}},
		{"sx", 1, 0, [][]string{{"sx"}, {"csx"}, nil, {"c3sqrtx"}}},
		{"sxdg", 1, 0, [][]string{{"sxdg"}}},
		{"rx", 1, 1, [][]string{{"rx"}, {"crx"}}},
		{"ry", 1, 1, [][]string{{"ry"}, {"cry"}}},
		{"rz", 1, 1, [][]string{{"rz"}, {"crz"}}},
		{"p", 1, 1, [][]string{{"p", "u1"}, {"cp", "cu1"}}},
		{"r", 1, 2, [][]string{{"r"}}},
		{"u", 1, 3, [][]string{{"u", "u3", "U"}, {"cu3"}}},
		{"swap", 2, 0, [][]string{{"swap"}, {"cswap"}}},
		{"iswap", 2, 0, [][]string{{"iswap"}}},
		{"rxx", 2, 1, [][]string{{"rxx"}}},
		{"ryy", 2, 1, [][]string{{"ryy"}}},
		{"rzz", 2, 1, [][]string{{"rzz"}}},
		{"rzx", 2, 1, [][]string{{"rzx"}}},
	} {
		for controls, names := range family.names {
			for _, name := range names {
				all[name] = primitive(family.kind, controls, family.targets, family.angles)
			}
		}
	}
	given := func(i int) expr { return expr{{parameter: i + 1}} }
	turn := func(halves float64) []expr { return []expr{{{constant: halves * math.Pi}}} }
	all["u0"], all["delay"] = composite(1, 1), composite(1, 1)
	all["u2"] = composite(2, 1, call{all["u"], append(turn(0.5), given(0), given(1)), []int{0}})
	all["cu"] = composite(4, 2, call{all["p"], []expr{given(3)}, []int{0}}, call{all["cu3"], []expr{given(0), given(1), given(2)}, []int{0, 1}})
	all["dcx"] = composite(0, 2, call{all["cx"], nil, []int{0, 1}}, call{all["cx"], nil, []int{1, 0}})
	all["ecr"] = composite(0, 2, call{all["rzx"], turn(0.5), []int{0, 1}}, call{all["x"], nil, []int{0}})
	// Toffoli gates up to phases: Z or Y on the target by the last control, and for rc3x i times that.
	all["rccx"] = composite(0, 3, call{all["cz"], nil, []int{0, 2}}, call{primitive("rx", 2, 1, 1), turn(-1), []int{0, 1, 2}})
	all["rc3x"] = composite(0, 4, call{primitive("rz", 2, 1, 1), turn(-1), []int{0, 1, 3}}, call{primitive("rx", 3, 1, 1), turn(-1), []int{0, 1, 2, 3}})
	return all
}()
