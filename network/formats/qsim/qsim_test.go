package qsim_test

import (
	"fmt"
	"log"
	"strings"
	"testing"

	"github.com/tfx/tfx/network/circuit"
	"github.com/tfx/tfx/network/formats/internal/readtest"
	"github.com/tfx/tfx/network/formats/qsim"
)

func ExampleRead() {
	c, err := qsim.Read(strings.NewReader("2\n0 x_1_2 0\n1 fs 0 1 1.5 0.5\n"))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(c.Qubits, c.Gates)
	// Output: 2 [{sx [0] [] []} {fsim [0 1] [1.5 0.5] []}]
}

const text = "# comment\n3\n0 hz_1_2 0\n0 rxy 1 0.5 2\n1 cp 0 1 0.25\n2 c 0 2 rz 1 -1e-1\n3 cnot 2 0\n4 m 0 1\n"

func TestRead(t *testing.T) {
	readtest.AsSaved(t, qsim.Read, text, circuit.Circuit{Qubits: 3, Gates: []circuit.Gate{
		{Name: "sw", Qubits: []int{0}},
		{Name: "r", Qubits: []int{1}, Angles: []float64{2, 0.5}},
		{Name: "p", Qubits: []int{1}, Angles: []float64{-0.25}, Controls: []int{0}},
		{Name: "rz", Qubits: []int{1}, Angles: []float64{-0.1}, Controls: []int{0, 2}},
		{Name: "x", Qubits: []int{0}, Controls: []int{2}},
	}})
}

var faults = map[string]string{
	"":                "line 1: .*missing",
	"0 h 0":           "line 1: the number of qubits",
	"2\n0 h 2":        "line 2: a qubit",
	"2\n0 h 0 1":      "line 2: unexpected",
	"2\n0 hh 0":       "line 2: there is no gate",
	"2\n0 cz 1 1":     "line 2: .*twice",
	"2\n0 fs 0 1 1":   "line 2: an angle is missing",
	"2\n0 rx 0 0,5":   "line 2: an angle must be a number",
	"2\n1 h 0\n0 t 0": "line 3: .*later time",
	"2\n1 m 0\n2 t 0": "line 3: .*measured",
}

func TestFaults(t *testing.T) { readtest.Refuses(t, qsim.Read, faults) }

func FuzzRead(f *testing.F) {
	readtest.Fuzz(f, qsim.Read, func(c circuit.Circuit) error {
		_, err := c.Contraction(strings.Repeat("0", c.Qubits))
		return err
	}, text, faults)
}
