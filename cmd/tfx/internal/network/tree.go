package network

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"

	"github.com/tfx/tfx/einsum"
	"github.com/tfx/tfx/internal/base/jsonfile"
	"github.com/tfx/tfx/pathopt"
	"github.com/tfx/tfx/tensor"
)

// This file has the trees of writejson and readjson in OMEinsumContractionOrders.jl and in omeco.

// maxDepth keeps a tree within the 10,000 levels that JSON may be nested, at two for each step.
const maxDepth = 4990

// terms returns the labels of each axis of each input, and last those of the output, as Spell takes them.
func (n *Network) terms() (all [][]int) {
	var widest int // of the ellipses
	for i, text := range strings.Split(strings.Replace(n.Expr.String(), "->", ",", 1), ",") {
		var labels []int
		if n.names != nil {
			for word := range strings.FieldsSeq(strings.Trim(text, "[]")) {
				label, _ := strconv.Atoi(word) // as Expr wrote it
				labels = append(labels, label)
			}
		} else {
			before, after, dots := strings.Cut(text, "...")
			for _, r := range before + after {
				labels = append(labels, int(r))
			}
			hidden := widest
			if i < len(n.Specs) {
				hidden = len(n.Specs[i].Shape) - len(labels)
			}
			for back := 1; dots && back <= hidden; back++ {
				labels, widest = slices.Insert(labels, utf8.RuneCountInString(before), einsum.Ellipsis-back), max(widest, back)
			}
		}
		all = append(all, labels)
	}
	return all
}

// branch is what is read of a node. The labels of a step follow from those of the leaves.
type branch struct {
	Args   []branch `json:"args"`
	Tensor *int     `json:"tensorindex"`
}

func (n *Network) decodeTree(text []byte) (pathopt.Path, []int, error) {
	var f struct {
		Inputs []term  `json:"inputs"`
		Output *term   `json:"output"`
		Tree   branch  `json:"tree"`
		Slices []Label `json:"slices"`
	}
	if err := jsonfile.Decode(text, &f); err != nil {
		return nil, nil, err
	}
	if err := jsonfile.CheckSpelling(text, "slices"); err != nil {
		return nil, nil, err
	}
	own, err := fromTree(&file{Inputs: f.Inputs, Output: f.Output}, tensor.Float64)
	if err != nil {
		return nil, nil, err
	}
	same, err := n.match(own)
	if err != nil {
		return nil, nil, err
	}
	sliced, err := own.Lookup(texts(f.Slices)...)
	if err != nil {
		return nil, nil, fmt.Errorf(`"slices": %w`, err)
	}
	for i, label := range sliced {
		sliced[i] = same[label]
	}
	path, err := f.Tree.path(len(own.Specs))
	return path, sliced, err
}

func texts(labels []Label) []string {
	names := make([]string, len(labels))
	for i, label := range labels {
		names[i] = label.Text
	}
	return names
}

// match returns the label of n for each of other's. They go by their places, or else by their
// names, since a column-major program may list a tensor's axes in another order.
func (n *Network) match(other *Network) (map[int]int, error) {
	ours, theirs := n.terms(), other.terms()
	if len(ours) != len(theirs) {
		return nil, fmt.Errorf("the tree is for %d tensors, and the network has %d", len(theirs)-1, len(ours)-1)
	}
	same, differs := pair(theirs, ours)
	if differs < 0 {
		return same, nil
	}
	for network, terms := range map[*Network][][]int{n: ours, other: theirs} {
		for _, term := range terms {
			slices.SortFunc(term, func(a, b int) int { return strings.Compare(network.Spell(a).Text, network.Spell(b).Text) })
		}
	}
	if same, at := pair(theirs, ours); at < 0 {
		return same, nil
	}
	if differs == len(ours)-1 {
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

func (b *branch) leaves(visit func(*branch)) {
	if len(b.Args) == 0 {
		visit(b)
	}
	for i := range b.Args {
		b.Args[i].leaves(visit)
	}
}

// path returns the steps of a tree of n tensors, which Julia numbers from 1 and omeco from 0.
func (b *branch) path(n int) (pathopt.Path, error) {
	var waiting []int // the operands that no step has taken
	valid := true
	b.leaves(func(leaf *branch) {
		if valid = valid && leaf.Tensor != nil; valid {
			waiting = append(waiting, *leaf.Tensor)
		}
	})
	slices.Sort(waiting)
	if !valid || len(waiting) != n || waiting[0] != 0 && waiting[0] != 1 || waiting[n-1]-waiting[0] != n-1 || len(slices.Compact(waiting)) != n {
		return nil, fmt.Errorf(`each of the %d tensors must be the "tensorindex" of one leaf, counted from 0 or from 1`, n)
	}
	// In this order, a step's intermediates are the latest that have been made.
	path, made := pathopt.Path{}, 0
	var walk func(*branch)
	walk = func(node *branch) {
		if len(node.Args) == 0 {
			return
		}
		before := made
		for i := range node.Args {
			walk(&node.Args[i])
		}
		var step []int
		for _, arg := range node.Args {
			if len(arg.Args) == 0 {
				at, _ := slices.BinarySearch(waiting, *arg.Tensor)
				step = append(step, at)
			}
		}
		slices.Sort(step)
		leaves := len(step)
		for i := before; i < made; i++ {
			step = append(step, len(waiting)+i)
		}
		for _, at := range slices.Backward(step[:leaves]) {
			waiting = slices.Delete(waiting, at, at+1)
		}
		path, made = append(path, step), before+1
	}
	walk(b)
	return path, nil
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
	Inputs [][]Label `json:"ixs"`
	Output []Label   `json:"iy"`
}

// sizes returns the size of each label. OMEinsum does not broadcast, so each must have one.
func (n *Network) sizes(terms [][]int) (map[int]int, error) {
	sizes := map[int]int{}
	for i, spec := range n.Specs {
		for axis, label := range terms[i] {
			if size, seen := sizes[label]; seen && size != spec.Shape[axis] {
				return nil, fmt.Errorf("label %q has the sizes %d and %d, which a tree for OMEinsum cannot have", n.Spell(label).Text, size, spec.Shape[axis])
			}
			sizes[label] = spec.Shape[axis]
		}
	}
	return sizes, nil
}

// CheckTree refuses a network for which WriteTree would fail, whatever the plan.
func (n *Network) CheckTree() error {
	_, err := n.Structure()
	if err == nil {
		_, err = n.sizes(n.terms())
	}
	return err
}

// julian returns the type of the labels in Julia, and their names. They keep their own if all
// are characters or all are integers, and are otherwise numbered from 1.
func (n *Network) julian(terms [][]int) (labelType string, names map[int]Label) {
	names, numbered := map[int]Label{}, map[int]Label{}
	numbers, characters := true, true
	for _, label := range slices.Concat(terms...) {
		if _, seen := names[label]; !seen {
			name := n.Spell(label)
			names[label], numbered[label] = name, Label{strconv.Itoa(len(numbered) + 1), true}
			numbers, characters = numbers && name.Number, characters && !name.Number && utf8.RuneCountInString(name.Text) == 1
		}
	}
	switch {
	case numbers:
		return "Int64", names
	case characters:
		return "Char", names
	}
	return "Int64", numbered
}

// WriteTree writes a plan for the network as OMEinsum's writejson does, and adds the sizes.
func (n *Network) WriteTree(w io.Writer, plan *einsum.Plan) error {
	terms := n.terms()
	sizes, err := n.sizes(terms)
	if err != nil {
		return err
	}
	labelType, names := n.julian(terms)
	spell := func(labels []int) (spelt []Label) {
		for _, label := range labels {
			spelt = append(spelt, names[label])
		}
		return spelt
	}
	f := struct {
		Version   int            `json:"version"`
		LabelType string         `json:"label-type"`
		Inputs    [][]Label      `json:"inputs"`
		Output    []Label        `json:"output"`
		Size      map[string]int `json:"size"`
		Slices    []Label        `json:"slices,omitempty"`
		Tree      *node          `json:"tree"`
	}{Version: PathVersion, LabelType: labelType, Output: spell(terms[len(n.Specs)]), Size: map[string]int{}}
	for _, term := range terms[:len(n.Specs)] {
		f.Inputs = append(f.Inputs, spell(term))
	}
	for label, size := range sizes {
		f.Size[names[label].Text] = size
	}
	written := plan.Labels()
	for _, label := range plan.Tree().Sliced() {
		f.Slices = append(f.Slices, names[written[label]])
	}
	if f.Tree = nest(terms, plan.Tree().Steps(), spell); f.Tree.depth > maxDepth {
		return fmt.Errorf("the tree is %d steps deep, and its file can be %d", f.Tree.depth, maxDepth)
	}
	if err := json.MarshalWrite(w, f, json.Deterministic(true)); err != nil {
		return err
	}
	_, err = io.WriteString(w, "\n")
	return err
}

// nest returns the root of the steps. Their own labels will not do, as they lack those that are sliced or of size 1.
func nest(terms [][]int, steps []pathopt.Step, spell func([]int) []Label) *node {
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
