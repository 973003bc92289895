package network

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/tfx/tfx/einsum"
	"github.com/tfx/tfx/internal/base/hostmem"
	"github.com/tfx/tfx/internal/base/jsonfile"
	"github.com/tfx/tfx/tensor"
)

const (
	ownFormat  = "tfx network"
	ownVersion = 1

	maxFileBytes = 64 << 20
	maxTensors   = 1_000_000

	// bytesPerValue is the memory for a label or a size, with the garbage of growing lists and maps.
	bytesPerValue = 256
)

var errTooMany = fmt.Errorf("the network is over the limit of %d tensors or other lists", maxTensors)

// ownFile is cotengra's format with a name and a version, and with no other keys.
type ownFile struct {
	Format   string         `json:"format"`
	Version  int            `json:"version"`
	Inputs   []term         `json:"inputs"`
	Output   *term          `json:"output"`
	SizeDict map[string]int `json:"size_dict"`
	DType    string         `json:"dtype"`
}

// file has the keys of other programs' three main formats. Any others are ignored.
type file struct {
	// OMEinsum
	Einsum *struct {
		Inputs []term `json:"ixs"`
		Output *term  `json:"iy"`
	} `json:"einsum"`
	Size map[string]int `json:"size"`

	// cotengra
	Inputs   []term         `json:"inputs"`
	Output   *term          `json:"output"`
	SizeDict map[string]int `json:"size_dict"`

	// The einsum benchmark
	Expr   *string `json:"format_string"`
	Shapes [][]int `json:"shapes"`
	DType  string  `json:"dtype"`
}

// term is the labels of a tensor: a list, or a string with a character for each.
type term struct {
	list    []Label
	letters string
}

func (t *term) UnmarshalJSONFrom(d *jsontext.Decoder) error {
	switch d.PeekKind() {
	case '[':
		return json.UnmarshalDecode(d, &t.list)
	case '"':
		return json.UnmarshalDecode(d, &t.letters)
	}
	return cmp.Or(d.SkipValue(), errors.New("want a list of labels"))
}

func (t *term) labels(sizes map[string]int) ([]Label, error) {
	labels := t.list
	for _, r := range t.letters {
		labels = append(labels, Label{Text: string(r)})
	}
	if _, sized := sizes[t.letters]; sized && t.letters != "" && len(labels) > 1 {
		return nil, fmt.Errorf("%.40q may be one label or a label for each character; write it as a list", t.letters)
	}
	return labels, nil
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
	// Counting these takes far less time than decoding what is too large.
	if len(text) > maxFileBytes || bytes.Count(text, []byte(",")) > maxAxes {
		return nil, fmt.Errorf("the network is over the limit of %d MiB, or of %d labels and sizes in all", maxFileBytes>>20, maxAxes)
	}
	// Some lists are not tensors.
	if bytes.Count(text, []byte("[")) > maxTensors+maxTensors/20 {
		return nil, errTooMany
	}
	if err := hostmem.Check(bytesPerValue*float64(bytes.Count(text, []byte(","))) + 2*float64(len(text))); err != nil {
		return nil, err
	}
	var head struct {
		Format  jsontext.Value `json:"format"`
		Version jsontext.Value `json:"version"`
	}
	if err := jsonfile.Decode(text, &head); err != nil {
		return nil, err
	}
	var format string
	_ = json.Unmarshal(head.Format, &format) // in other programs' files it may be anything
	switch {
	case !strings.HasPrefix(strings.ToLower(format), "tfx"):
		return decodeForeign(text)
	case format == "tfx plan":
		return nil, errors.New("it is a saved plan, which goes with a network: give it with --plan")
	case format != ownFormat:
		return nil, fmt.Errorf("its format is %.40q, and not %q", format, ownFormat)
	case string(head.Version) != strconv.Itoa(ownVersion):
		return nil, fmt.Errorf(`its "version" is %.20s, and this tfx reads version %d`, cmp.Or(string(head.Version), "missing"), ownVersion)
	}
	var f ownFile
	if err := jsonfile.Decode(text, &f, json.RejectUnknownMembers(true)); err != nil {
		return nil, err
	}
	if f.Inputs == nil || f.Output == nil || f.SizeDict == nil {
		return nil, errors.New(`a network needs "inputs", "output" and "size_dict"`)
	}
	dtype, err := tensor.ParseDType(cmp.Or(f.DType, "float64"))
	if err != nil {
		return nil, err
	}
	return fromTerms(f.Inputs, f.Output, f.SizeDict, dtype)
}

func decodeForeign(text []byte) (*Network, error) {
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
		if f.SizeDict == nil && jsonfile.Has(text, "tree") {
			return fromTree(&f, dtype)
		}
		if f.Output == nil || f.SizeDict == nil {
			return nil, lacking(`cotengra's format needs "inputs", "output" and "size_dict"`, "output", "size_dict")
		}
		return fromTerms(f.Inputs, f.Output, f.SizeDict, dtype)
	case benchmark && !ome && !cotengra:
		if f.Shapes == nil {
			return nil, lacking(`the einsum benchmark's format needs "format_string" and "shapes"`, "shapes")
		}
		if utf8.RuneCountInString(*f.Expr) > maxAxes {
			return nil, fmt.Errorf(`"format_string" is over the limit of %d characters`, maxAxes)
		}
		if err := hostmem.Check(bytesPerValue * float64(utf8.RuneCountInString(*f.Expr))); err != nil {
			return nil, err
		}
		n := &Network{Specs: []tensor.Spec{}}
		for _, shape := range f.Shapes {
			n.Specs = append(n.Specs, tensor.Spec{DType: dtype, Shape: shape})
		}
		n.Expr, err = einsum.Parse(*f.Expr)
		return n, err
	case !benchmark && !ome && !cotengra && jsonfile.Has(text, "ixs"):
		var flat struct {
			Inputs []term         `json:"ixs"`
			Output *term          `json:"iy"`
			Sizes  map[string]int `json:"sizes"`
		}
		if err := jsonfile.Decode(text, &flat); err != nil {
			return nil, err
		}
		if flat.Output == nil || flat.Sizes == nil {
			return nil, lacking(`omeco's format needs "ixs", "iy" and "sizes"`, "sizes")
		}
		return fromTerms(flat.Inputs, flat.Output, flat.Sizes, dtype)
	}
	return nil, lacking(`a network file has exactly one of the keys "einsum" (OMEinsum), "ixs" (omeco), "inputs" (cotengra, or a tree) and "format_string" (the einsum benchmark)`,
		"einsum", "inputs", "format_string")
}

// fromTree returns the network of a file from OMEinsum's writejson. That has no sizes, unless
// tfx wrote it.
func fromTree(f *file, dtype tensor.DType) (*Network, error) {
	if f.Output == nil {
		return nil, errors.New(`OMEinsum's tree needs "inputs" and "output"`)
	}
	n, err := fromTerms(f.Inputs, f.Output, f.Size, dtype)
	if err == nil {
		n.Unsized = f.Size == nil
	}
	return n, err
}

// fromTerms gives every axis the size 0 if sizes is nil.
func fromTerms(inputs []term, output *term, sizes map[string]int, dtype tensor.DType) (*Network, error) {
	if len(inputs) > maxTensors {
		return nil, errTooMany
	}
	axes := len(output.list) + utf8.RuneCountInString(output.letters)
	for _, t := range inputs {
		axes += len(t.list) + utf8.RuneCountInString(t.letters)
	}
	if axes > maxAxes {
		return nil, errTooLarge
	}
	if err := hostmem.Check(bytesPerValue * float64(axes+len(inputs))); err != nil {
		return nil, err
	}
	n := &Network{Specs: make([]tensor.Spec, len(inputs)), names: []Label{}}
	ids, terms := map[Label]int{}, make([][]int, len(inputs))
	for i, t := range inputs {
		labels, err := t.labels(sizes)
		if err != nil {
			return nil, fmt.Errorf("tensor %d: %w", i, err)
		}
		n.Specs[i].DType = dtype
		for _, label := range labels {
			size, sized := sizes[label.Text]
			_, twin := ids[Label{label.Text, !label.Number}]
			switch {
			case !sized && sizes != nil:
				return nil, fmt.Errorf("label %.40q, on tensor %d, has no size", label.Text, i)
			case size < 0:
				return nil, fmt.Errorf("label %.40q has the negative size %d", label.Text, size)
			case twin:
				return nil, fmt.Errorf("label %.40q is written both with and without quotes", label.Text)
			}
			if _, seen := ids[label]; !seen {
				ids[label], n.names = len(ids), append(n.names, label)
			}
			terms[i], n.Specs[i].Shape = append(terms[i], ids[label]), append(n.Specs[i].Shape, size)
		}
	}
	labels, err := output.labels(sizes)
	if err != nil {
		return nil, fmt.Errorf("the output: %w", err)
	}
	var kept []int
	for _, label := range labels {
		id, seen := ids[label]
		if !seen {
			return nil, fmt.Errorf("output label %.40q is on no tensor", label.Text)
		}
		kept = append(kept, id)
	}
	n.Expr, err = einsum.FromLabels(terms, kept)
	return n, err
}
