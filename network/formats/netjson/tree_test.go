package netjson

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tfx/tfx/einsum"
	"github.com/tfx/tfx/network"
	"github.com/tfx/tfx/network/generate"
	"github.com/tfx/tfx/pathopt"
	"github.com/tfx/tfx/tensor"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func shaped(expr string, shapes [][]int) network.Contraction {
	return must(fromString(nil, expr, shapes, tensor.Float64))
}

var chain = shaped("ij,jk,k->i", [][]int{{2, 3}, {3, 4}, {4}})

// written is a node as package encoding/json reads it.
type written struct {
	Leaf   bool `json:"isleaf"`
	Tensor int  `json:"tensorindex"`
	Args   []written
	Eins   struct {
		Ixs [][]any
		Iy  []any
	}
}

// evaluate runs each step as an einsum of its own, as OMEinsum does.
func (w written) evaluate(operands []*tensor.Tensor) (*tensor.Tensor, error) {
	if w.Leaf {
		return operands[w.Tensor-1], nil
	}
	letters := map[any]rune{}
	spell := func(labels []any) (text string) {
		for _, label := range labels {
			if letters[label] == 0 {
				letters[label] = 0x4e00 + rune(len(letters))
			}
			text += string(letters[label])
		}
		return text
	}
	var args []*tensor.Tensor
	var terms []string
	for i, arg := range w.Args {
		t, err := arg.evaluate(operands)
		if err != nil {
			return nil, err
		}
		args, terms = append(args, t), append(terms, spell(w.Eins.Ixs[i]))
	}
	return einsum.Contract(strings.Join(terms, ",")+"->"+spell(w.Eins.Iy), args...)
}

// groups returns the operands under each step of a tree, in a fixed order.
func groups(tree *pathopt.Tree, operands int) (all []string) {
	under := make([][]int, operands)
	for i := range under {
		under[i] = []int{i}
	}
	for _, step := range tree.Steps() {
		var group []int
		for _, id := range step.Inputs {
			group = append(group, under[id]...)
		}
		slices.Sort(group)
		under, all = append(under, group), append(all, fmt.Sprint(group))
	}
	slices.Sort(all)
	return all
}

func TestWrittenTreesComputeTheContractionAndComeBack(t *testing.T) {
	check := func(err error) {
		if t.Helper(); err != nil {
			t.Fatal(err)
		}
	}
	rng := rand.New(rand.NewPCG(3, 4))
	for _, n := range []network.Contraction{
		must(generate.Parse("lattice:3x3")), shaped("ij->ji", [][]int{{2, 3}}),
		shaped("ii,ij,jk,jl,,m->lkk", [][]int{{2, 2}, {2, 3}, {3, 1}, {3, 2}, {}, {2}}),
		shaped("...ij,j...,αj", [][]int{{2, 3, 2, 2}, {2, 3}, {2, 2}}),
	} {
		var operands []*tensor.Tensor
		for i, spec := range n.Specs {
			data := make([]int64, 64)
			size := 1
			for _, d := range spec.Shape {
				size *= d
			}
			for k := range data {
				data[k] = rng.Int64N(9) - 4
			}
			operand, err := tensor.FromRowMajor(data[:size], spec.Shape...)
			check(err)
			operands, n.Specs[i] = append(operands, operand), operand.Spec()
		}
		for range 10 {
			path := pathopt.Path{{rng.IntN(len(operands))}}
			for left := len(operands); left > 1; left-- {
				path = append(path, rng.Perm(left)[:2])
			}
			sliced := must(termsOf(n))[0][:rng.IntN(2)]
			plan, err := einsum.NewPlan(t.Context(), n.Expr, n.Specs, einsum.Options{Path: path, Sliced: sliced})
			check(err)
			var text bytes.Buffer
			check(WriteTree(&text, n, plan))

			var f struct{ Tree written }
			check(json.Unmarshal(text.Bytes(), &f))
			got, err := f.Tree.evaluate(operands)
			check(err)
			want, err := plan.Run(t.Context(), operands...)
			if check(err); fmt.Sprintf("%+v", got) != fmt.Sprintf("%+v", want) {
				t.Errorf("%s gives %v, want %v", &text, got, want)
			}

			path, back, err := decodeTree(text.Bytes(), n)
			check(err)
			again, err := einsum.NewPlan(t.Context(), n.Expr, n.Specs, einsum.Options{Path: path})
			if check(err); !slices.Equal(back, sliced) || !slices.Equal(groups(again.Tree(), len(operands)), groups(plan.Tree(), len(operands))) {
				t.Errorf("%s came back as %v, sliced over %v", &text, path, back)
			}
			var line bytes.Buffer
			check(WritePath(&line, n, plan, 0, false))
			if opts := must(ReadPath(&line, n, "")); !slices.Equal(opts.Sliced, sliced) || fmt.Sprint(opts.Path) != fmt.Sprint(plan.Tree().Path()) {
				t.Errorf("%v, sliced over %v, came back as %+v", plan.Tree().Path(), sliced, opts)
			}
			own, err := Read(bytes.NewReader(text.Bytes()))
			if check(err); !slices.EqualFunc(own.Specs, n.Specs, func(a, b tensor.Spec) bool { return slices.Equal(a.Shape, b.Shape) }) {
				t.Errorf("%s has the tensors %v", &text, own.Specs)
			}
		}
	}
}

func TestTheDeepestTreeIsReadAndADeeperIsNotWritten(t *testing.T) {
	for depth, want := range map[int]string{maxDepth: "<nil>", maxDepth + 1: "steps deep"} {
		n, err := generate.Parse(fmt.Sprint("lattice:", depth+1))
		if err != nil {
			t.Fatal(err)
		}
		path := pathopt.Path{{0, 1}}
		for left := depth; left > 1; left-- {
			path = append(path, []int{0, left - 1})
		}
		plan, err := einsum.NewPlan(t.Context(), n.Expr, n.Specs, einsum.Options{Path: path})
		if err != nil {
			t.Fatal(err)
		}
		var text bytes.Buffer
		if err = WriteTree(&text, n, plan); err == nil {
			_, _, err = decodeTree(text.Bytes(), n)
		}
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("depth %d: got %v, want %s", depth, err, want)
		}
	}
}

func TestAPlanForAnotherContractionIsNotWritten(t *testing.T) {
	for _, other := range []network.Contraction{shaped("ij,jk->i", [][]int{{2, 3}, {3, 4}}), shaped("ab,bc,c->a", [][]int{{2, 3}, {3, 4}, {4}})} {
		plan := must(other.Plan(t.Context(), einsum.Options{}))
		for _, err := range []error{WriteTree(io.Discard, chain, plan), WritePath(io.Discard, chain, plan, 0, false)} {
			if err == nil || !strings.Contains(err.Error(), "another contraction") {
				t.Errorf("%v: got %v", other.Expr, err)
			}
		}
	}
}
