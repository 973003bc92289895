// Package qsim reads circuits in the format of Google's qsim, in which its random circuits are published.
//
// The first line has the number of qubits. Each other line is a time, a gate, its qubits and its angles:
//
//	id1 h t x y z s x_1_2 y_1_2 hz_1_2   one qubit
//	rx ry rz, rxy                        one qubit, and one angle or two
//	id2 cz cnot cx sw is                 two qubits
//	cp, fs                               two qubits, and one angle or two
//	p                                    an angle: a global phase
//	m                                    any qubits: a final measurement, which is ignored
//	c                                    control qubits, and then another gate
//
// Lines that start with # are comments. A circuit has at most a million gates.
package qsim

import (
	"io"
	"math"
	"slices"
	"strings"

	"github.com/tfx/tfx/network/circuit"
	"github.com/tfx/tfx/network/formats/internal/words"
)

const maxGates = 1_000_000

var gates = map[string]struct {
	name                     string
	controls, qubits, angles int
}{
	"id1": {"id", 0, 1, 0}, "h": {"h", 0, 1, 0}, "t": {"t", 0, 1, 0}, "s": {"s", 0, 1, 0},
	"x": {"x", 0, 1, 0}, "y": {"y", 0, 1, 0}, "z": {"z", 0, 1, 0},
	"x_1_2": {"sx", 0, 1, 0}, "y_1_2": {"sy", 0, 1, 0}, "hz_1_2": {"sw", 0, 1, 0},
	"rx": {"rx", 0, 1, 1}, "ry": {"ry", 0, 1, 1}, "rz": {"rz", 0, 1, 1}, "rxy": {"r", 0, 1, 2},
	"id2": {"id", 1, 1, 0}, "cz": {"z", 1, 1, 0}, "cnot": {"x", 1, 1, 0}, "cx": {"x", 1, 1, 0},
	"sw": {"swap", 0, 2, 0}, "is": {"iswap", 0, 2, 0}, "cp": {"p", 1, 1, 1}, "fs": {"fsim", 0, 2, 2},
	"p": {"phase", 0, 0, 1},
}

// Read reads a circuit. An error gives the line.
func Read(r io.Reader) (circuit.Circuit, error) {
	var c circuit.Circuit
	var latest []int // the time of each qubit's last gate, or measured
	const measured = math.MaxInt
	s := words.NewScanner(r)
	for s.NextLine() {
		if strings.HasPrefix(s.Rest(), "#") {
			continue
		}
		if c.Qubits == 0 {
			c.Qubits = s.Int("the number of qubits", 1, circuit.MaxQubits)
			latest = make([]int, c.Qubits)
			s.EndLine()
			continue
		}
		time, name := s.Int("the time", 0, math.MaxInt32), s.Word("the gate")
		if name == "m" {
			for more := true; more; more = s.More() {
				latest[s.Int("a qubit", 0, c.Qubits-1)] = measured
			}
			continue
		}
		g := readGate(s, name, c.Qubits)
		for _, q := range slices.Concat(g.Controls, g.Qubits) {
			if latest[q] == measured {
				s.Failf("a gate on qubit %d, which has been measured, is not supported", q)
			} else if time < latest[q] {
				s.Failf("qubit %d has already had a gate at the later time %d", q, latest[q])
			}
			latest[q] = time
		}
		if c.Gates = append(c.Gates, g); len(c.Gates) > maxGates {
			s.Failf("the circuit is over the limit of %d gates", maxGates)
		}
	}
	if c.Qubits == 0 {
		s.Failf("the number of qubits is missing")
	}
	if s.Err != nil {
		return circuit.Circuit{}, s.Err
	}
	return c, nil
}

func readGate(s *words.Scanner, name string, qubits int) (g circuit.Gate) {
	qubit := func() int { return s.Int("a qubit", 0, qubits-1) }
	if name == "c" {
		for more := true; more; more = s.More() && s.Rest()[0] <= '9' {
			g.Controls = append(g.Controls, qubit())
		}
		name = s.Word("the controlled gate")
	}
	kind, known := gates[name]
	if !known {
		s.Failf("there is no gate %.40q", name)
	}
	g.Name = kind.name
	for range kind.controls {
		g.Controls = append(g.Controls, qubit())
	}
	for range kind.qubits {
		g.Qubits = append(g.Qubits, qubit())
	}
	for range kind.angles {
		g.Angles = append(g.Angles, s.Float("an angle"))
	}
	switch name {
	case "rxy": // the axis comes first
		slices.Reverse(g.Angles)
	case "cp": // qsim's is exp(-iφ)
		g.Angles[0] = -g.Angles[0]
	}
	s.EndLine()
	if err := g.Check(qubits); err != nil {
		s.Failf("%w", err)
	}
	return g
}
