package network

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/internal/base/jsonfile"
	"github.com/tfx/tfx/tensor"
	"github.com/tfx/tfx/tensor/npy"
)

const (
	// Version 2 adds sectors. A network that has none is saved as version 1.
	fileVersion = 2
	// contentsName is the array that holds the contents, as JSON in code points.
	contentsName = "tfx_network"
)

type contents struct {
	Version int          `json:"version"`
	Indices []indexEntry `json:"indices"`
	// Tensors describes the arrays t0, t1, ...
	Tensors []tensorEntry `json:"tensors"`
}

type indexEntry struct {
	ID    uint64      `json:"id,string"`
	Dim   int         `json:"dim"`
	Level int         `json:"level"`
	Tags  string      `json:"tags"`
	Space *spaceEntry `json:"space,omitzero"`
}

type tensorEntry struct {
	Indices []int        `json:"indices"`
	Tags    string       `json:"tags"`
	Blocks  *blocksEntry `json:"blocks,omitzero"`
}

func arrayName(k int) string { return fmt.Sprint("t", k) }

// Save writes the network, whose tensors must have data, to a .npz file that NumPy opens
// too. An existing file is replaced whole or not at all.
func (n *Network) Save(ctx context.Context, path string) error {
	c := contents{Version: 1, Indices: []indexEntry{}, Tensors: []tensorEntry{}}
	arrays, numbers := map[string]*tensor.Tensor{}, map[Index]int{}
	for k, m := range n.orFailed().members.Slice() {
		t := m.tensor
		entry, v := tensorEntry{Indices: []int{}, Tags: string(m.tags)}, t.value
		if t.structure != nil {
			entry.Blocks, v = newBlocksEntry(t), t.blocks().List()
		}
		data, err := v.Tensor()
		if err != nil {
			return fmt.Errorf("network: saving tensor %d: %w", k, err)
		}
		for _, i := range t.indices {
			if _, seen := numbers[i]; !seen {
				numbers[i], c.Indices = len(c.Indices), append(c.Indices, indexEntry{i.id, i.dim, i.level, string(i.tags), newSpaceEntry(i)})
			}
			if i.space != nil {
				c.Version = fileVersion
			}
			entry.Indices = append(entry.Indices, numbers[i])
		}
		arrays[arrayName(k)], c.Tensors = data, append(c.Tensors, entry)
	}
	text, err := jsonfile.Encode(c, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return fmt.Errorf("network: saving: %w", err)
	}
	points := []rune(string(text))
	if arrays[contentsName], err = tensor.FromColMajor(points, len(points)); err != nil {
		return err
	}
	return npy.SaveArchive(ctx, path, arrays)
}

// Load reads a file from [Network.Save]. Its tensors are eager, and its indices are those
// that were saved, so they match any from the same run in other files.
func Load(path string) (n *Network, err error) {
	archive, err := npy.OpenArchive(path)
	if err != nil {
		return nil, err
	}
	if n, err = load(archive); err != nil {
		err = fmt.Errorf("network: %s: %w", path, err)
	}
	return n, errors.Join(err, archive.Close())
}

func load(archive *npy.Archive) (*Network, error) {
	c, err := readContents(archive)
	if err != nil {
		return nil, err
	}
	all := make([]Index, len(c.Indices))
	for k, i := range c.Indices {
		all[k] = Index{id: i.ID, dim: i.Dim, level: i.Level, tags: newTagSet([]string{i.Tags})}
		if err := i.Space.giveTo(&all[k]); err != nil {
			return nil, fmt.Errorf("%w: index %d: %w", npy.ErrFormat, k, err)
		}
	}
	n := new(Network)
	for k, entry := range c.Tensors {
		var indices []Index
		for _, number := range entry.Indices {
			if number < 0 || number >= len(all) {
				return nil, fmt.Errorf("%w: tensor %d has index %d, of %d", npy.ErrFormat, k, number, len(all))
			}
			indices = append(indices, all[number])
		}
		data, err := archive.Load(arrayName(k))
		if err != nil {
			return nil, err
		}
		t := entry.Blocks.tensor(graph.Eager(nil, data), indices)
		if t.Err() != nil {
			return nil, fmt.Errorf("%w: tensor %d: %w", npy.ErrFormat, k, errors.Unwrap(t.Err()))
		}
		n.Add(t, entry.Tags)
	}
	if extra := arrayName(len(c.Tensors)); slices.Contains(archive.Names(), extra) {
		return nil, fmt.Errorf("%w: %s does not describe the array %s", npy.ErrFormat, contentsName, extra)
	}
	return n, nil
}

func readContents(archive *npy.Archive) (c contents, err error) {
	data, err := archive.Load(contentsName)
	if errors.Is(err, fs.ErrNotExist) {
		return c, fmt.Errorf("%w: it is not a saved network, since it has no array %s; read plain arrays with package npy", npy.ErrFormat, contentsName)
	} else if err != nil {
		return c, err
	}
	points, err := tensor.As[rune](data)
	if err != nil {
		return c, fmt.Errorf("%w: %s: %w", npy.ErrFormat, contentsName, err)
	}
	text := []byte(string(points.ColMajor()))
	var head struct {
		Version int `json:"version"`
	}
	if err = jsonfile.Decode(text, &head); err == nil && (head.Version < 1 || head.Version > fileVersion) {
		return c, fmt.Errorf("%w: it has version %d, and this tfx reads versions 1 to %d", npy.ErrUnsupported, head.Version, fileVersion)
	}
	if err = jsonfile.Decode(text, &c); err != nil {
		return c, fmt.Errorf("%w: %s: %w", npy.ErrFormat, contentsName, err)
	}
	return c, nil
}
