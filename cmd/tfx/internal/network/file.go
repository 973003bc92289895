package network

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/tfx/tfx/einsum"
	"github.com/tfx/tfx/internal/jsonfile"
	"github.com/tfx/tfx/tensor"
)

// file has the keys of all three formats. Any others are ignored.
type file struct {
	// OMEinsum
	Einsum *struct {
		Inputs []term `json:"ixs"`
		Output term   `json:"iy"`
	} `json:"einsum"`
	Size map[string]int `json:"size"`

	// cotengra
	Inputs   []term         `json:"inputs"`
	Output   term           `json:"output"`
	SizeDict map[string]int `json:"size_dict"`

	// The einsum benchmark
	Expr   *string `json:"format_string"`
	Shapes [][]int `json:"shapes"`
	DType  string  `json:"dtype"`
}

// term is the labels of a tensor: a list, or a string with a character for each.
// It is nil only if its key is missing.
type term []Label

func (t *term) UnmarshalJSONFrom(d *jsontext.Decoder) error {
	if *t = (term{}); d.PeekKind() == '[' {
		return json.UnmarshalDecode(d, (*[]Label)(t))
	}
	token, err := d.ReadToken()
	if err != nil {
		return err
	}
	if token.Kind() != '"' {
		return errors.New("want a list of labels")
	}
	for _, r := range token.String() {
		*t = append(*t, Label{Text: string(r)})
	}
	return nil
}

// UnmarshalJSONFrom reads a string or an integer.
func (l *Label) UnmarshalJSONFrom(d *jsontext.Decoder) error {
	token, err := d.ReadToken()
	if err != nil {
		return err
	}
	*l = Label{Text: token.String(), Number: token.Kind() != '"'}
	if _, err := strconv.ParseInt(l.Text, 10, 64); l.Number && err != nil {
		return errors.New("want a label, which is a string or a whole number")
	}
	return nil
}

// MarshalJSON writes the label as it was read.
func (l Label) MarshalJSON() ([]byte, error) {
	if l.Number {
		return []byte(l.Text), nil
	}
	return json.Marshal(l.Text)
}

func decode(text []byte) (*Network, error) {
	var f file
	if err := jsonfile.Decode(text, &f); err != nil {
		return nil, err
	}
	dtype, err := tensor.ParseDType(cmp.Or(f.DType, "float64"))
	if err = cmp.Or(err, jsonfile.CheckSpelling(text, "dtype")); err != nil {
		return nil, err
	}
	lacking := func(need string, keys ...string) error {
		return cmp.Or(jsonfile.CheckSpelling(text, keys...), errors.New(need))
	}
	switch ome, cotengra, benchmark := f.Einsum != nil, f.Inputs != nil, f.Expr != nil; {
	case ome && !cotengra && !benchmark:
		if f.Einsum.Inputs == nil || f.Einsum.Output == nil || f.Size == nil {
			return nil, lacking(`OMEinsum's format needs "ixs" and "iy" in "einsum", and "size"`, "size")
		}
		return fromTerms(f.Einsum.Inputs, f.Einsum.Output, f.Size, dtype)
	case cotengra && !ome && !benchmark:
		if f.Output == nil || f.SizeDict == nil {
			return nil, lacking(`cotengra's format needs "inputs", "output" and "size_dict"`, "output", "size_dict")
		}
		return fromTerms(f.Inputs, f.Output, f.SizeDict, dtype)
	case benchmark && !ome && !cotengra:
		if f.Shapes == nil {
			return nil, lacking(`the einsum benchmark's format needs "format_string" and "shapes"`, "shapes")
		}
		n := new(Network)
		for _, shape := range f.Shapes {
			n.Specs = append(n.Specs, tensor.Spec{DType: dtype, Shape: shape})
		}
		n.Expr, err = einsum.Parse(*f.Expr)
		return n, err
	}
	return nil, lacking(`a network file has exactly one of the keys "einsum" (OMEinsum), "inputs" (cotengra) and "format_string" (the einsum benchmark)`,
		"einsum", "inputs", "format_string")
}

func fromTerms(inputs []term, output term, sizes map[string]int, dtype tensor.DType) (*Network, error) {
	n := &Network{Specs: make([]tensor.Spec, len(inputs)), names: []Label{}}
	ids, terms := map[Label]int{}, make([][]int, len(inputs))
	for i, labels := range inputs {
		n.Specs[i].DType = dtype
		for _, label := range labels {
			size, sized := sizes[label.Text]
			_, twin := ids[Label{label.Text, !label.Number}]
			switch {
			case !sized:
				return nil, fmt.Errorf("label %q, on tensor %d, has no size", label.Text, i)
			case size < 0:
				return nil, fmt.Errorf("label %q has the negative size %d", label.Text, size)
			case twin:
				return nil, fmt.Errorf("label %q is written both with and without quotes", label.Text)
			}
			if _, seen := ids[label]; !seen {
				ids[label], n.names = len(ids), append(n.names, label)
			}
			terms[i], n.Specs[i].Shape = append(terms[i], ids[label]), append(n.Specs[i].Shape, size)
		}
	}
	var kept []int
	for _, label := range output {
		id, seen := ids[label]
		if !seen {
			return nil, fmt.Errorf("output label %q is on no tensor", label.Text)
		}
		kept = append(kept, id)
	}
	var err error
	n.Expr, err = einsum.FromLabels(terms, kept)
	return n, err
}
