package network

import (
	"path/filepath"
	"strconv"

	named "github.com/tfx/tfx/network"
)

// loadSaved reads a file from the Save method of package network, with its tensors.
func loadSaved(path string) (*Network, error) {
	saved, err := named.Load(path)
	if err != nil {
		return nil, err
	}
	expr, values, _, err := saved.Einsum()
	if err != nil {
		return nil, err
	}
	n := &Network{Name: filepath.Base(path), Expr: expr, names: []Label{}}
	seen := map[named.Index]bool{}
	for k, t := range saved.Tensors() {
		data, err := values[k].Tensor()
		if err != nil {
			return nil, err
		}
		n.Specs, n.Tensors = append(n.Specs, data.Spec()), append(n.Tensors, data)
		// Einsum numbers the indices as they come.
		for _, i := range t.Indices() {
			if !seen[i] {
				seen[i], n.names = true, append(n.names, Label{strconv.Itoa(len(n.names)), true})
			}
		}
	}
	return n, nil
}
