// Package netjson reads and writes networks, contraction paths and trees in JSON, as tfx, cotengra,
// OMEinsum, omeco and the einsum benchmark have them; docs/reference/files.md shows each format.
//
// Text is in UTF-8, or in UTF-16 with a byte order mark. An error gives the line of the fault, or
// the key that is missing or misspelt. A network can have 64 MiB, a million tensors, and 2^22 labels
// and sizes in all; a path 256 MiB and 2^23 commas; and a tree a depth of 4,990 steps.
package netjson

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/tfx/tfx/einsum"
	"github.com/tfx/tfx/internal/base/hostmem"
	"github.com/tfx/tfx/internal/base/jsonfile"
	"github.com/tfx/tfx/internal/base/textfile"
	"github.com/tfx/tfx/network"
	"github.com/tfx/tfx/tensor"
)

const (
	networkFormat  = "tfx network"
	networkVersion = "1"
	pathVersion    = 1 // of what WritePath and WriteTree write

	maxFileBytes = 64 << 20
	maxTensors   = 1_000_000
	maxAxes      = 1 << 22
	maxDepth     = 4990 // of a tree: JSON may be nested 10,000 levels, and a step takes two

	// bytesPerValue is the memory for a label or a size, with the garbage of growing lists and maps.
	bytesPerValue = 256
)

var (
	errTooMany   = fmt.Errorf("the network is over the limit of %d tensors or other lists", maxTensors)
	errSavedPlan = errors.New("it is a saved plan, which goes with a network: use --plan, or einsum.LoadPlan in Go")
)

// Read reads a network, whose format it tells by the keys. A tree from OMEinsum's writejson is
// a network too, but has sizes only if [WriteTree] wrote it: see [network.Contraction.Sized].
func Read(r io.Reader) (c network.Contraction, err error) {
	text, err := textfile.Read(r)
	if err != nil {
		return c, err
	}
	// Counting these takes far less time than decoding what is too large.
	commas := bytes.Count(text, []byte(","))
	if len(text) > maxFileBytes || commas > maxAxes {
		return c, fmt.Errorf("the network is over the limit of %d MiB, or of %d labels and sizes in all", maxFileBytes>>20, maxAxes)
	} else if bytes.Count(text, []byte("[")) > maxTensors+maxTensors/20 { // some lists are not tensors
		return c, errTooMany
	} else if err := hostmem.Check(bytesPerValue*float64(commas) + 2*float64(len(text))); err != nil {
		return c, err
	}
	var head struct {
		Format  jsontext.Value `json:"format"`
		Version jsontext.Value `json:"version"`
		DType   jsontext.Value `json:"dtype"`
	}
	if err := jsonfile.Decode(text, &head); err != nil {
		return c, err
	}
	var format, name string
	// In other programs' files the format may be anything. A dtype that is no string is refused below.
	_, _ = json.Unmarshal(head.Format, &format), json.Unmarshal(head.DType, &name)
	own := strings.HasPrefix(strings.ToLower(format), "tfx")
	dtype, err := tensor.ParseDType(cmp.Or(name, "float64"))
	switch {
	case format == "tfx plan":
		return c, errSavedPlan
	case own && format != networkFormat:
		return c, jsonfile.At(text, "format", fmt.Errorf("its format is %.40q, and not %q", format, networkFormat))
	case own && string(head.Version) != networkVersion:
		return c, jsonfile.At(text, "version", fmt.Errorf(`its "version" is %.20s, and this tfx reads version %s`, cmp.Or(string(head.Version), "missing"), networkVersion))
	case err != nil:
		return c, jsonfile.At(text, "dtype", err)
	case !own:
		return readForeign(text, dtype)
	}
	// tfx's format is cotengra's with a name and a version, and with no other keys.
	var f struct {
		cotengra
		Format  string `json:"format"`
		Version int    `json:"version"`
	}
	if err := jsonfile.Decode(text, &f, json.RejectUnknownMembers(true)); err != nil {
		return c, err
	} else if f.Inputs == nil || f.Output == nil || f.SizeDict == nil {
		return c, errors.New(`a network needs "inputs", "output" and "size_dict"`)
	}
	return fromTerms(text, f.Inputs, f.Output, f.SizeDict, dtype)
}

// cotengra and einCode have the keys that more than one format has.
type (
	cotengra struct {
		Inputs   []term         `json:"inputs"`
		Output   *term          `json:"output"`
		SizeDict map[string]int `json:"size_dict"`
		DType    string         `json:"dtype"`
	}
	einCode struct {
		Inputs []term `json:"ixs"`
		Output *term  `json:"iy"`
	}
)

// readForeign reads other programs' formats, and ignores the keys that it does not know.
func readForeign(text []byte, dtype tensor.DType) (c network.Contraction, err error) {
	var f struct {
		cotengra
		Einsum *einCode       `json:"einsum"`
		Size   map[string]int `json:"size"`
		Expr   *string        `json:"format_string"`
		Shapes [][]int        `json:"shapes"`
	}
	if err := cmp.Or(jsonfile.Decode(text, &f), jsonfile.CheckSpelling(text, "dtype")); err != nil {
		return c, err
	}
	lacking := func(need string, keys ...string) (network.Contraction, error) {
		return c, cmp.Or(jsonfile.CheckSpelling(text, keys...), errors.New(need))
	}
	whole := func(inputs []term, output *term, sizes map[string]int, need string, keys ...string) (network.Contraction, error) {
		if inputs == nil || output == nil || sizes == nil {
			return lacking(need, keys...)
		}
		return fromTerms(text, inputs, output, sizes, dtype)
	}
	switch ome, lists, benchmark := f.Einsum != nil, f.Inputs != nil, f.Expr != nil; {
	case ome && (lists || benchmark) || lists && benchmark:
	case ome:
		return whole(f.Einsum.Inputs, f.Einsum.Output, f.Size, `OMEinsum's format needs "ixs" and "iy" in "einsum", and "size"`, "size")
	case lists && f.SizeDict == nil && jsonfile.Has(text, "tree"):
		return fromTerms(text, f.Inputs, f.Output, f.Size, dtype)
	case lists:
		return whole(f.Inputs, f.Output, f.SizeDict, `cotengra's format needs "inputs", "output" and "size_dict"`, "output", "size_dict")
	case benchmark && f.Shapes == nil:
		return lacking(`the einsum benchmark's format needs "format_string" and "shapes"`, "shapes")
	case benchmark:
		return fromString(text, *f.Expr, f.Shapes, dtype)
	case jsonfile.Has(text, "ixs"):
		var omeco struct {
			einCode
			Sizes map[string]int `json:"sizes"`
		}
		if err := jsonfile.Decode(text, &omeco); err != nil {
			return c, err
		}
		return whole(omeco.Inputs, omeco.Output, omeco.Sizes, `omeco's format needs "ixs", "iy" and "sizes"`, "sizes")
	}
	return lacking(`a network file has exactly one of the keys "einsum" (OMEinsum), "ixs" (omeco), "inputs" (cotengra, or a tree) and "format_string" (the einsum benchmark)`,
		"einsum", "inputs", "format_string")
}

// reserve refuses more axes than the limit or the memory allows.
func reserve(axes, tensors int) error {
	if axes > maxAxes {
		return fmt.Errorf("the network is over the limit of %d axes in all", maxAxes)
	}
	return hostmem.Check(bytesPerValue * float64(axes+tensors))
}

func fromString(text []byte, expr string, shapes [][]int, dtype tensor.DType) (c network.Contraction, err error) {
	if err = reserve(utf8.RuneCountInString(expr), 0); err == nil {
		c.Expr, err = einsum.Parse(expr)
	}
	if err != nil {
		return c, jsonfile.At(text, "format_string", err)
	}
	for i, shape := range shapes {
		if len(shape) > 0 && slices.Min(shape) < 0 {
			return c, jsonfile.At(text, "shapes", fmt.Errorf("tensor %d has the negative size %d", i, slices.Min(shape)))
		}
		c.Specs = append(c.Specs, tensor.Spec{DType: dtype, Shape: shape})
	}
	return c, nil
}

// name is a label in JSON: a string or an integer.
type name network.Label

func (n *name) UnmarshalJSONFrom(d *jsontext.Decoder) error {
	token, err := d.ReadToken()
	if err != nil {
		return err
	}
	*n = name{Text: token.String(), Number: token.Kind() != '"'}
	if _, err := strconv.ParseInt(n.Text, 10, 64); n.Number && err != nil {
		return errors.New("want a label, which is a string or a whole number")
	}
	return nil
}

func (n name) MarshalJSON() ([]byte, error) {
	if n.Number {
		return []byte(n.Text), nil
	}
	return json.Marshal(n.Text)
}

// lookup returns the labels of c that a key of the file lists.
func lookup(c network.Contraction, text []byte, key string, names []name) ([]int, error) {
	var texts []string
	for _, n := range names {
		texts = append(texts, n.Text)
	}
	labels, err := c.Lookup(texts...)
	if err != nil {
		err = jsonfile.At(text, key, fmt.Errorf("%q: %w", key, err))
	}
	return labels, err
}

// term is the labels of a tensor: a list, or a string with a character for each.
type term struct {
	list    []name
	letters string
	after   int64 // the offset of the end of the token before it
}

func (t *term) UnmarshalJSONFrom(d *jsontext.Decoder) error {
	switch t.after = d.InputOffset(); d.PeekKind() {
	case '[':
		return json.UnmarshalDecode(d, &t.list)
	case '"':
		return json.UnmarshalDecode(d, &t.letters)
	}
	return cmp.Or(d.SkipValue(), errors.New("want a list of labels"))
}

// fromTerms numbers the labels as they come. If sizes is nil, each has the size AnyDim.
func fromTerms(text []byte, inputs []term, output *term, sizes map[string]int, dtype tensor.DType) (c network.Contraction, err error) {
	if output == nil {
		return c, errors.New(`OMEinsum's tree needs "inputs" and "output"`)
	} else if len(inputs) > maxTensors {
		return c, errTooMany
	}
	all, axes := append(inputs, *output), 0
	for _, t := range all {
		axes += len(t.list) + utf8.RuneCountInString(t.letters)
	}
	if err := reserve(axes, len(inputs)); err != nil {
		return c, err
	}
	ids, terms, specs := map[name]int{}, make([][]int, len(all)), make([]tensor.Spec, len(all))
	for i, t := range all {
		fail := func(format string, args ...any) (network.Contraction, error) {
			start := len(text) - len(bytes.TrimLeft(text[t.after:], " \t\r\n,:"))
			return network.Contraction{}, fmt.Errorf("line %d: %w", jsonfile.Line(text, int64(start)), fmt.Errorf(format, args...))
		}
		for _, r := range t.letters {
			t.list = append(t.list, name{Text: string(r)})
		}
		if _, sized := sizes[t.letters]; sized && t.letters != "" && len(t.list) > 1 {
			return fail("%.40q may be one label or a label for each character; write it as a list", t.letters)
		}
		specs[i].DType = dtype
		for _, label := range t.list {
			size, sized := sizes[label.Text]
			_, seen := ids[label]
			_, twin := ids[name{label.Text, !label.Number}]
			switch {
			case twin:
				return fail("label %.40q is written both with and without quotes", label.Text)
			case !seen && i == len(inputs):
				return fail("output label %.40q is on no tensor", label.Text)
			case sizes == nil:
				size = network.AnyDim
			case !sized:
				return fail("label %.40q, on tensor %d, has no size", label.Text, i)
			case size < 0:
				return fail("label %.40q has the negative size %d", label.Text, size)
			}
			if !seen {
				ids[label], c.Labels = len(ids), append(c.Labels, network.Label(label))
			}
			terms[i], specs[i].Shape = append(terms[i], ids[label]), append(specs[i].Shape, size)
		}
	}
	c.Specs = specs[:len(inputs)]
	c.Expr, err = einsum.FromLabels(terms[:len(inputs)], terms[len(inputs)])
	return c, err
}
