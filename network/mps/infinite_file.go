package mps

import (
	"context"
	"fmt"
	"slices"

	"github.com/tfx/tfx/network"
	"github.com/tfx/tfx/tensor"
	"github.com/tfx/tfx/tensor/npy"
)

// An infinite state is saved as a network of three tensors for each site, which share no index: the
// matrix on the bond before it, its left isometry and its right one.
const infiniteTag = "imps=1"

// legs returns those of each saved tensor of site j, in the order of its axes.
func (m *InfiniteMPS) legs(j int) [3][]network.Leg {
	core := []network.Leg{m.before[j].Out(), m.sites[j].Out(), m.after[j].In()}
	return [3][]network.Leg{{m.after[m.wrap(j-1)].Out(), m.before[j].In()}, core, core}
}

// Save writes the state to a file, as [network.Network.Save] does.
func (m *InfiniteMPS) Save(ctx context.Context, path string) error {
	if err := m.check(); err != nil {
		return err
	}
	var n network.Network
	for j := range m.sites {
		for k, t := range []*network.Tensor{m.centers[j], m.left[j], m.right[j]} {
			n.Add(t.Permute(indicesOf(m.legs(j)[k])...).Relabel(network.Index.Similar), infiniteTag, fmt.Sprint("n=", j))
		}
	}
	return n.Save(ctx, path)
}

// LoadInfinite reads a state from [InfiniteMPS.Save], with the kinds of site that it had.
func LoadInfinite(path string) (*InfiniteMPS, error) {
	n, err := network.Load(path)
	if err != nil {
		return nil, err
	}
	m, err := infiniteOf(n)
	if err != nil {
		return nil, fmt.Errorf("mps: %s: %w", path, err)
	}
	return m, nil
}

func infiniteOf(n *network.Network) (*InfiniteMPS, error) {
	tensors, err := tagged(n, infiniteTag)
	if err != nil {
		return nil, err
	}
	m, dtype := new(InfiniteMPS), tensor.Float64
	var bonds []network.Index
	for own := range slices.Chunk(tensors, 3) {
		if len(own) < 3 || len(own[1].Indices()) != 3 || slices.Min(dims(own[1].Indices())) < 1 {
			return nil, fmt.Errorf("%w: site %d lacks a core", npy.ErrFormat, len(bonds))
		}
		bonds, m.sites = append(bonds, own[1].Indices()[0]), append(m.sites, own[1].Indices()[1].Similar())
	}
	if err := checkSites(m.sites); err != nil {
		return nil, err
	}
	m.ring = newRing(bonds)
	for k, t := range tensors {
		legs, from := m.legs(k / 3)[k%3], t.Indices()
		if len(from) == len(legs) {
			t = t.Relabel(func(i network.Index) network.Index { return legs[slices.Index(from, i)].Index })
		}
		if t.Like(network.Zeros(tensor.Float32, nil, legs...)).Err() != nil {
			return nil, fmt.Errorf("%w: a tensor of site %d does not fit its neighbors", npy.ErrFormat, k/3)
		}
		list := []*[]*network.Tensor{&m.centers, &m.left, &m.right}[k%3]
		*list, dtype = append(*list, t), tensor.Promote(dtype, t.Stored().DType())
	}
	m = m.promoted(dtype)
	return m, m.check()
}
