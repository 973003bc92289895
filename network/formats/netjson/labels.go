package netjson

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/tfx/tfx/einsum"
	"github.com/tfx/tfx/internal/jsonfile"
	"github.com/tfx/tfx/network"
	"github.com/tfx/tfx/tensor"
)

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
