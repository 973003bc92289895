// Package formats opens a network file of any format. Each format has a package below this one.
package formats

import (
	"bytes"
	"io"
	"path/filepath"
	"strings"

	"github.com/tfx/tfx/internal/base/textfile"
	"github.com/tfx/tfx/network"
	"github.com/tfx/tfx/network/circuit"
	"github.com/tfx/tfx/network/count"
	"github.com/tfx/tfx/network/formats/cnf"
	"github.com/tfx/tfx/network/formats/netjson"
	"github.com/tfx/tfx/network/formats/qasm"
	"github.com/tfx/tfx/network/formats/qsim"
	"github.com/tfx/tfx/network/formats/uai"
	"github.com/tfx/tfx/network/infer"
)

// Load reads a file by its extension:
//
//	.npz            from [network.Network.Save]
//	.qasm, .qsim    the amplitude of all zeros, as from [circuit.Circuit.Contraction]
//	.uai            the partition function, as from [infer.Model.Contraction]
//	.cnf, .dimacs   the count, as from [count.Formula.Contraction]
//
// Those come with their tensors. Any other file is read as by [netjson.Read], and the path "-" is
// standard input. The contraction is named after the file.
func Load(path string) (c network.Contraction, err error) {
	switch strings.ToLower(filepath.Ext(path)) {
	case ".npz":
		var saved *network.Network
		if saved, err = network.Load(path); err == nil {
			c, err = saved.Contraction()
		}
	case ".qasm", ".qsim":
		var gates circuit.Circuit
		if gates, err = LoadCircuit(path); err == nil {
			c, err = gates.Contraction(strings.Repeat("0", gates.Qubits))
		}
	case ".uai":
		var model infer.Model
		if model, err = textfile.Load(path, uai.Read); err == nil {
			c, err = model.Contraction(nil)
		}
	case ".cnf", ".dimacs":
		var formula count.Formula
		if formula, err = textfile.Load(path, cnf.Read); err == nil {
			c, err = formula.Contraction()
		}
	default:
		c, err = textfile.Load(path, netjson.Read)
	}
	c.Name = strings.TrimSuffix(filepath.Base(path), ".json")
	return c, err
}

// LoadCircuit reads a circuit, whatever its file is called: in qsim's format if it starts with a
// digit or a #, as no OpenQASM does, and otherwise in that. The path "-" is standard input.
func LoadCircuit(path string) (circuit.Circuit, error) {
	return textfile.Load(path, func(r io.Reader) (circuit.Circuit, error) {
		text, err := textfile.Read(r)
		if err != nil {
			return circuit.Circuit{}, err
		}
		if bytes.IndexAny(bytes.TrimSpace(text), "#0123456789") == 0 {
			return qsim.Read(bytes.NewReader(text))
		}
		return qasm.Read(bytes.NewReader(text))
	})
}
