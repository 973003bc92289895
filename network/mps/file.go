package mps

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/tfx/tfx/network"
	"github.com/tfx/tfx/tensor"
	"github.com/tfx/tfx/tensor/npy"
)

// A chain is saved as a network of its cores, in order, with their indices in order. Each has a
// tag of its kind, which ends with the version of these rules.
const (
	stateTag    = "mps=1"
	operatorTag = "mpo=1"
)

func (c chain) stored(tag string, own legs) *network.Network {
	n := new(network.Network)
	if len(c.cores) == 0 {
		n.Add(failed("save", errEmpty))
	}
	for j, core := range c.cores {
		n.Add(core.Permute(c.indices(j, own)...), tag, fmt.Sprint("n=", j))
	}
	return n
}

// Save writes the eager state to a file, as [network.Network.Save] does.
func (m *MPS) Save(ctx context.Context, path string) error {
	return m.orEmpty().stored(stateTag, stateLegs).Save(ctx, path)
}

// Save is like [MPS.Save].
func (o *MPO) Save(ctx context.Context, path string) error {
	return o.orEmpty().stored(operatorTag, operatorLegs).Save(ctx, path)
}

// Load reads a state from [MPS.Save], or that of a checkpoint, and puts it on the given sites. They must
// be of the same kinds as those that it had. If they are nil, it keeps its own.
func Load(path string, sites []network.Index) (*MPS, error) {
	n, err := network.Load(path)
	if err != nil {
		return nil, err
	}
	return stateOf(n, path, sites)
}

func stateOf(n *network.Network, path string, sites []network.Index) (*MPS, error) {
	c, err := chainOf(n, stateTag, stateLegs, sites)
	if err != nil {
		return nil, fmt.Errorf("mps: %s: %w", path, err)
	}
	return &MPS{chain: c, last: len(c.sites) - 1}, nil
}

// LoadMPO is like [Load] for an operator from [MPO.Save].
func LoadMPO(path string, sites []network.Index) (*MPO, error) {
	n, err := network.Load(path)
	if err != nil {
		return nil, err
	}
	c, err := chainOf(n, operatorTag, operatorLegs, sites)
	if err == nil {
		err = checkRows(c.sites)
	}
	if err != nil {
		return nil, fmt.Errorf("mps: %s: %w", path, err)
	}
	return &MPO{c}, nil
}

// tagged returns the tensors that have a tag of the form kind=version, and fails if there are none.
func tagged(n *network.Network, tag string) ([]*network.Tensor, error) {
	if found := n.Select(tag).Tensors(); len(found) > 0 {
		return found, nil
	}
	kind, _, _ := strings.Cut(tag, "=")
	if all := n.Tensors(); len(all) > 0 {
		for _, other := range slices.Concat(n.Tags(all[0]), n.Tags(all[len(all)-1])) {
			if version, found := strings.CutPrefix(other, kind+"="); found {
				return nil, fmt.Errorf("%w: it has version %s, and this tfx reads %s", npy.ErrUnsupported, version, tag)
			}
		}
	}
	return nil, fmt.Errorf("%w: it is a network, but has no tensor with the tag %s", npy.ErrFormat, tag)
}

func chainOf(n *network.Network, tag string, own legs, sites []network.Index) (c chain, err error) {
	cores, err := tagged(n, tag)
	if err != nil {
		return c, err
	}
	rank := len(own(network.Index{})) + 2
	for j, core := range cores {
		indices := core.Indices()
		if len(indices) != rank {
			return c, fmt.Errorf("%w: core %d has %d indices, not %d", npy.ErrFormat, j, len(indices), rank)
		}
		if j == 0 {
			c.bonds = append(c.bonds, indices[0])
		}
		c.sites, c.bonds = append(c.sites, indices[rank-2]), append(c.bonds, indices[rank-1])
	}
	if sites == nil {
		sites = c.sites
	}
	if err := checkSites(sites); err != nil {
		return c, err
	}
	if len(sites) != len(cores) {
		return c, fmt.Errorf("%w: it has %d sites, not %d", tensor.ErrShape, len(cores), len(sites))
	}
	fresh := chain{sites: slices.Clone(sites)}
	for _, bond := range c.bonds {
		fresh.bonds = append(fresh.bonds, bond.Similar())
	}
	for j, core := range cores {
		if old, site := c.sites[j], sites[j]; old.Dim() != site.Dim() || old.Space() != site.Space() || basisOf(old).parity != basisOf(site).parity {
			return c, fmt.Errorf("%w: its site %d is %v with %v, which is not like %v with %v", tensor.ErrIndex, j, old, old.Space(), site, site.Space())
		}
		from, to := c.indices(j, own), fresh.indices(j, own)
		like := network.Zeros(tensor.Float32, nil, c.legs(j, own)...)
		if core.Like(like).Err() != nil || c.bonds[0].Dim() != 1 || c.bonds[len(cores)].Dim() != 1 {
			return c, fmt.Errorf("%w: core %d does not fit its neighbors", npy.ErrFormat, j)
		}
		core = core.Relabel(func(i network.Index) network.Index { return to[slices.Index(from, i)] })
		fresh.cores = append(fresh.cores, core.Map(func(v value) value { return v.Convert(tensor.Promote(v.DType(), tensor.Float32)) }))
	}
	return fresh, fresh.check()
}
