package linalg_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/tfx/tfx/linalg"
	"github.com/tfx/tfx/tensor"
)

func TestGMRES(t *testing.T) {
	const n = 60
	for _, dtype := range dtypes {
		within := map[tensor.DType]float64{tensor.Float32: 1e-3, tensor.Float64: 1e-10}[dtype.Real()]
		general, b := random(dtype, 1, n, n), random(dtype, 2, 6, 10)
		easy := general.Scale(0.1).Add(identity(dtype, n))
		shift := tabulate(n, n, func(i, j int) float64 { return float64(1 - min((j+1+n-i)%n, 1)) }).Cast(dtype)
		for i, c := range []struct {
			a, b value
			opts linalg.GMRESOptions
		}{
			{easy, b, linalg.GMRESOptions{}},
			{easy, b, linalg.GMRESOptions{Vectors: 3}},
			{easy, b, linalg.GMRESOptions{Start: b}},
			{easy, b, linalg.GMRESOptions{Start: b.Scale(1e20)}},
			{easy, b, linalg.GMRESOptions{Tolerance: 1e-30}},
			{easy.Scale(1e-15), b.Scale(1e15), linalg.GMRESOptions{}},
			{easy, b.Scale(0), linalg.GMRESOptions{Start: b}},
			{identity(dtype, n), b, linalg.GMRESOptions{}},
			// No cycle of 30 vectors gets anywhere on these two.
			{general, b, linalg.GMRESOptions{}},
			{shift, identity(dtype, n).Slice(1, 0, 1, 1).Reshape(6, 10), linalg.GMRESOptions{}},
		} {
			x, err := linalg.GMRES(t.Context(), operator(c.a), c.b, c.opts)
			if err != nil || x.DType() != dtype {
				t.Fatalf("%v, case %d: got %v and %v", dtype, i, x, err)
			}
			want := linalg.Solve(wide(c.a), wide(c.b).Reshape(n)).Reshape(6, 10)
			near(t, fmt.Sprint(dtype, " case ", i), x, want, within*size(want))
		}
	}
}

func TestGMRESFromTheSolution(t *testing.T) {
	a, calls := operator(diagonal(1, 2, 4)), 0
	x := must(linalg.GMRES(t.Context(), func(v value) value { calls++; return a(v) }, vector(1, 1, 1), linalg.GMRESOptions{Start: vector(1, 0.5, 0.25)}))
	if near(t, "solution", x, vector(1, 0.5, 0.25), 0); calls != 1 {
		t.Errorf("it took %d products", calls)
	}
}

func TestGMRESErrors(t *testing.T) {
	general, b := random(tensor.Float64, 1, 40, 40), random(tensor.Float64, 2, 40)
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	solve := func(a linalg.Operator, b value, opts linalg.GMRESOptions) error {
		_, err := linalg.GMRES(t.Context(), a, b, opts)
		return err
	}
	none, a := linalg.GMRESOptions{}, operator(general)
	_, stopped := linalg.GMRES(cancelled, a, b, none)
	for want, err := range map[string]error{
		"operator is nil":    solve(nil, b, none),
		"nil or zero":        solve(a, nil, none),
		"NaN or an infinity": solve(a, b.Scale(math.NaN()), none),
		"the start is":       solve(a, b, linalg.GMRESOptions{Start: vector(1)}),
		"gave float64[1]":    solve(func(value) value { return vector(1) }, b, linalg.GMRESOptions{Start: b}),
		"want 2 to":          solve(a, b, linalg.GMRESOptions{Vectors: -1}),
		"after 9 products":   solve(a, b, linalg.GMRESOptions{MaxProducts: 9}),
		"canceled":           stopped,
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
	for name, err := range map[string]error{
		"zero":        solve(operator(general.Scale(0)), b, none),
		"singular":    solve(operator(diagonal(1, 2, 0)), vector(1, 1, 1), none),
		"of low rank": solve(operator(withSpectrum(tensor.Float64, 40, 40, 3, 2, 1)), b, none),
		"restarted":   solve(a, b, linalg.GMRESOptions{Vectors: 2}),
	} {
		if !errors.Is(err, linalg.ErrNotConverged) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
