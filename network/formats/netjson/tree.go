package netjson

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/tfx/tfx/einsum"
	"github.com/tfx/tfx/internal/base/ints"
	"github.com/tfx/tfx/internal/base/jsonfile"
	"github.com/tfx/tfx/network"
	"github.com/tfx/tfx/pathopt"
	"github.com/tfx/tfx/tensor"
)

// This file has the trees of writejson and readjson in OMEinsumContractionOrders.jl and in omeco.

// termsOf returns the labels on the axes of each input, and last those of the output.
func termsOf(c network.Contraction) ([][]int, error) {
	inputs, output, err := c.Expr.Expand(c.Specs)
	return append(inputs, output), err
}

// branch is what is read of a node. The labels of a step follow from those of the leaves.
type branch struct {
	Args   []branch `json:"args"`
	Tensor *int     `json:"tensorindex"`
}

func decodeTree(text []byte, c network.Contraction) (path pathopt.Path, sliced []int, err error) {
	var f struct {
		Inputs []term `json:"inputs"`
		Output *term  `json:"output"`
		Tree   branch `json:"tree"`
		Slices []name `json:"slices"`
	}
	if err := jsonfile.Decode(text, &f); err != nil {
		return nil, nil, err
	}
	own, err := fromTerms(text, f.Inputs, f.Output, nil, tensor.Float64)
	if err = cmp.Or(jsonfile.CheckSpelling(text, "slices"), err); err != nil {
		return nil, nil, err
	}
	same, err := match(c, own)
	if err != nil {
		return nil, nil, err
	}
	if path, err = f.Tree.path(len(own.Specs)); err != nil {
		return nil, nil, jsonfile.At(text, "tree", err)
	}
	sliced, err = lookup(own, text, "slices", f.Slices)
	for i, label := range sliced {
		sliced[i] = same[label]
	}
	return path, sliced, err
}

// match returns the label of c for each of the tree's. They go by their places, or else by their
// names, since a column-major program may list a tensor's axes in another order.
func match(c, tree network.Contraction) (map[int]int, error) {
	theirs, _ := termsOf(tree) // its shapes were made from its labels
	ours, err := termsOf(c)
	if err != nil {
		return nil, err
	} else if len(ours) != len(theirs) {
		return nil, fmt.Errorf("the tree is for %d tensors, and the network has %d", len(theirs)-1, len(ours)-1)
	}
	same, differs := pair(theirs, ours)
	if differs < 0 {
		return same, nil
	}
	for i := range ours {
		slices.SortFunc(ours[i], func(a, b int) int { return cmp.Compare(c.Spell(a).Text, c.Spell(b).Text) })
		slices.SortFunc(theirs[i], func(a, b int) int { return cmp.Compare(tree.Spell(a).Text, tree.Spell(b).Text) })
	}
	if same, at := pair(theirs, ours); at < 0 {
		return same, nil
	} else if differs == len(ours)-1 {
		return nil, errors.New("the tree is for a network with another output")
	}
	return nil, fmt.Errorf("the tree is for another network: the labels of tensor %d differ", differs)
}

// pair returns the renaming that turns a into b, or else the first term for which there is none.
func pair(a, b [][]int) (forth map[int]int, differs int) {
	forth, back := map[int]int{}, map[int]int{}
	for i := range a {
		if len(a[i]) != len(b[i]) {
			return nil, i
		}
		for k, x := range a[i] {
			y := b[i][k]
			image, known := forth[x]
			if _, taken := back[y]; known != taken || known && image != y {
				return nil, i
			}
			forth[x], back[y] = y, x
		}
	}
	return forth, -1
}

// path returns the steps of a tree of n tensors, which Julia numbers from 1 and omeco from 0.
func (b *branch) path(n int) (pathopt.Path, error) {
	for _, first := range []int{1, 0} {
		var steps [][]int
		var leaves []int
		var walk func(*branch) (id int)
		walk = func(node *branch) int {
			if len(node.Args) == 0 {
				leaves = append(leaves, *cmp.Or(node.Tensor, new(-1))-first)
				return leaves[len(leaves)-1]
			}
			step := make([]int, len(node.Args))
			for i := range step {
				step[i] = walk(&node.Args[i])
			}
			slices.Sort(step)
			steps = append(steps, step)
			return n + len(steps) - 1
		}
		walk(b)
		if slices.Sort(leaves); slices.Equal(leaves, ints.Range(n)) {
			return pathopt.FromSSA(steps)
		}
	}
	return nil, fmt.Errorf(`each of the %d tensors must be the "tensorindex" of one leaf, counted from 0 or from 1`, n)
}

// node is a leaf or a step, as it is written.
type node struct {
	Leaf   bool    `json:"isleaf"`
	Tensor int     `json:"tensorindex,omitzero"`
	Args   []*node `json:"args,omitzero"`
	Eins   *code   `json:"eins,omitzero"`

	labels []int
	uses   map[int]int // of each of those, among the leaves under it
	depth  int
}

// code is the einsum of a step.
type code struct {
	Inputs [][]name `json:"ixs"`
	Output []name   `json:"iy"`
}

// CheckTree refuses a contraction for which [WriteTree] would fail, whatever the plan. OMEinsum
// does not broadcast, so a label cannot have size 1 on one tensor and another size on the next.
func CheckTree(c network.Contraction) error {
	if _, _, err := c.Expr.Network(c.Specs); err != nil {
		return err
	}
	terms, _ := termsOf(c) // the ranks fit
	sizes := map[int]int{}
	for i, spec := range c.Specs {
		for axis, label := range terms[i] {
			if size, seen := sizes[label]; seen && size != spec.Shape[axis] {
				return fmt.Errorf("label %q has the sizes %d and %d, which a tree for OMEinsum cannot have", c.Spell(label).Text, size, spec.Shape[axis])
			}
			sizes[label] = spec.Shape[axis]
		}
	}
	return nil
}

// juliaNames returns the type of the labels in Julia, and their names there.
func juliaNames(c network.Contraction, terms [][]int) (labelType string, names map[int]name) {
	names, numbered := map[int]name{}, map[int]name{}
	numbers, characters := true, true
	for _, label := range slices.Concat(terms...) {
		if _, seen := names[label]; !seen {
			own := name(c.Spell(label))
			names[label], numbered[label] = own, name{strconv.Itoa(len(numbered) + 1), true}
			numbers, characters = numbers && own.Number, characters && !own.Number && utf8.RuneCountInString(own.Text) == 1
		}
	}
	if numbers {
		return "Int64", names
	} else if characters {
		return "Char", names
	}
	return "Int64", numbered
}

// WriteTree writes a plan for c as OMEinsum's writejson does, and adds the sizes. Labels keep their
// names if all are characters or all are integers, and are otherwise numbered from 1.
func WriteTree(w io.Writer, c network.Contraction, plan *einsum.Plan) error {
	terms, _ := termsOf(c) // CheckTree has the error
	labelType, names := juliaNames(c, terms)
	sliced, err := slicedNames(c, plan, func(label int) name { return names[label] })
	if err = cmp.Or(CheckTree(c), err); err != nil {
		return err
	}
	spell := func(labels []int) (spelt []name) {
		for _, label := range labels {
			spelt = append(spelt, names[label])
		}
		return spelt
	}
	f := struct {
		Version   int            `json:"version"`
		LabelType string         `json:"label-type"`
		Inputs    [][]name       `json:"inputs"`
		Output    []name         `json:"output"`
		Size      map[string]int `json:"size"`
		Slices    []name         `json:"slices,omitempty"`
		Tree      *node          `json:"tree"`
	}{pathVersion, labelType, nil, spell(terms[len(c.Specs)]), map[string]int{}, sliced, nest(terms, plan.Tree().Steps(), spell)}
	if f.Tree.depth > maxDepth {
		return fmt.Errorf("the tree is %d steps deep, and its file can be %d", f.Tree.depth, maxDepth)
	}
	for i, spec := range c.Specs {
		f.Inputs = append(f.Inputs, spell(terms[i]))
		for axis, label := range f.Inputs[i] {
			f.Size[label.Text] = spec.Shape[axis]
		}
	}
	return writeLine(w, f)
}

// nest returns the root of the steps. Their own labels will not do, as they lack those that are sliced or of size 1.
func nest(terms [][]int, steps []pathopt.Step, spell func([]int) []name) *node {
	var nodes []*node
	total := map[int]int{}
	for i, term := range terms {
		leaf := &node{Leaf: true, Tensor: i + 1, labels: term, uses: map[int]int{}}
		for _, label := range term {
			leaf.uses[label]++
			total[label]++
		}
		nodes = append(nodes, leaf)
	}
	nodes, output := nodes[:len(nodes)-1], terms[len(terms)-1]
	for i, step := range steps {
		parent := &node{uses: map[int]int{}, Eins: new(code)}
		for _, id := range step.Inputs {
			child := nodes[id]
			parent.Args, parent.Eins.Inputs = append(parent.Args, child), append(parent.Eins.Inputs, spell(child.labels))
			for label, uses := range child.uses {
				parent.uses[label] += uses
			}
			parent.depth, child.uses = max(parent.depth, child.depth+1), nil
		}
		maps.DeleteFunc(parent.uses, func(label, uses int) bool { return uses == total[label] })
		if parent.labels = slices.Sorted(maps.Keys(parent.uses)); i == len(steps)-1 {
			parent.labels = output
		}
		parent.Eins.Output, nodes = spell(parent.labels), append(nodes, parent)
	}
	return nodes[len(nodes)-1]
}
