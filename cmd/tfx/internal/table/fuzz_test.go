package table

import (
	"bytes"
	"fmt"
	"math"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/tfx/tfx/tensor"
)

// comesBack reports how a matrix differs once it has been written and read, if it does.
func comesBack(m *tensor.Tensor, delimiter byte) error {
	var text bytes.Buffer
	if err := Write(&text, m, delimiter); err != nil {
		return err
	}
	var o Options
	if m.DType() == tensor.Int64 {
		o.DType = tensor.Int64
	}
	again, err := Parse(bytes.Clone(text.Bytes()), o)
	if err == nil && spell(again.Matrix) != spell(m) {
		err = fmt.Errorf("got %s, want %s", spell(again.Matrix), spell(m))
	}
	if err != nil {
		return fmt.Errorf("%q: %w", &text, err)
	}
	return nil
}

func TestWrittenTablesNeedNoFlags(t *testing.T) {
	labels := rapid.SampledFrom([]int64{0, 1, 2, 3, -1, 2023, 2024, 100, 125, math.MinInt64})
	floats := rapid.OneOf(rapid.Float64(), rapid.SampledFrom([]float64{0, 1, 1.125, 12.375, math.Inf(-1), math.NaN(), math.Copysign(0, -1)}))
	complexes := rapid.Custom(func(t *rapid.T) complex128 { return complex(floats.Draw(t, "re"), floats.Draw(t, "im")) })
	cases := rapid.Custom(func(t *rapid.T) *tensor.Tensor {
		height, width := rapid.IntRange(1, 3).Draw(t, "height"), rapid.IntRange(1, 3).Draw(t, "width")
		var m *tensor.Tensor
		switch n := height * width; rapid.IntRange(0, 2).Draw(t, "dtype") {
		case 0:
			m, _ = tensor.FromRowMajor(rapid.SliceOfN(labels, n, n).Draw(t, "cells"), height, width)
		case 1:
			m, _ = tensor.FromRowMajor(rapid.SliceOfN(floats, n, n).Draw(t, "cells"), height, width)
		default:
			m, _ = tensor.FromRowMajor(rapid.SliceOfN(complexes, n, n).Draw(t, "cells"), height, width)
		}
		return m
	})
	for seed := range 600 {
		if err := comesBack(cases.Example(seed), ",\t "[seed%3]); err != nil {
			t.Error(err)
		}
	}
}

// plain reads numbers between commas as numpy.loadtxt does, and returns "" for anything else.
func plain(text string) string {
	var rows []string
	for line := range strings.Lines(text) {
		var cells []string
		for cell := range strings.SplitSeq(strings.TrimSuffix(line, "\n"), ",") {
			x, err := strconv.ParseFloat(cell, 64)
			if err != nil {
				return ""
			}
			cells = append(cells, fmt.Sprint(x))
		}
		rows = append(rows, strings.Join(cells, " "))
	}
	return strings.Join(rows, "; ")
}

// Whatever is read must survive being written, and be the same with other ends of lines.
// Plain numbers between commas are those numbers, or are refused.
func FuzzParse(f *testing.F) {
	flags := []string{"", "", "", "--lines 2-", "--lines 2-3", "--columns 2-", "--columns 2-3", "--empty nan", "--empty 0 --lines 1-",
		"--decimal comma", "--delimiter space", "--delimiter none --decimal point", "--dtype int64", "--comments none", "--comments hash"}
	for _, texts := range forms {
		for _, text := range texts {
			f.Add(text, uint8(0))
		}
	}
	for i, d := range doubts {
		f.Add(d.text, uint8(i))
	}
	f.Fuzz(func(t *testing.T, text string, choice uint8) {
		flags := flags[int(choice)%len(flags)]
		got, err := parse(text, flags)
		if err != nil {
			return
		}
		if err := Check(got.Matrix.Spec()); err != nil {
			t.Fatal(err)
		}
		if err := comesBack(got.Matrix, ",\t "[choice%3]); err != nil {
			t.Error(err)
		}
		if want := plain(text); flags == "" && want != "" && spell(got.Matrix) != want {
			t.Errorf("got %s, want %s", spell(got.Matrix), want)
		}
		if !strings.Contains(text, "\r") && len(text) < 1000 {
			if again, err := parse(strings.ReplaceAll(text, "\n", "\r\n"), flags); err != nil || spell(again.Matrix) != spell(got.Matrix) {
				t.Errorf("got %s, but with CRLF %v, %v", spell(got.Matrix), again, err)
			}
		}
	})
}
