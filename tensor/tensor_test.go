package tensor_test

import (
	"errors"
	"math"
	"math/big"
	"reflect"
	"runtime"
	"slices"
	"testing"

	"github.com/tfx/tfx/tensor"
)

var dtypes = []tensor.DType{
	tensor.Bool, tensor.Int32, tensor.Int64, tensor.Float32, tensor.Float64, tensor.Complex64, tensor.Complex128,
}

func complexes(t *tensor.Tensor) []complex128 {
	return must(tensor.As[complex128](must(t.Cast(tensor.Complex128)))).ColMajor()
}

func TestErrors(t *testing.T) {
	x := must(tensor.Zeros(tensor.Float64, 2, 3))
	vast := must(tensor.Scalar(1.0).Broadcast(1<<25, 1<<25))
	for want, errs := range map[error][]error{
		tensor.ErrShape: {
			failure(tensor.Zeros(tensor.Bool, 2, -1)),
			failure(tensor.Zeros(tensor.Bool, 1<<32, 1<<32)),
			failure(tensor.Zeros(tensor.Complex128, 1<<60)),
			failure(tensor.Zeros(tensor.Bool, 0, 1<<40, 1<<40)),
			failure(tensor.Identity(tensor.Int32, -2)),
			failure(tensor.NewDense[struct{}](math.MaxInt, 2)),
			failure(tensor.FromColMajor([]float32{1, 2, 3}, 2, 2)),
			failure(tensor.FromRowMajor([]float32(nil))),
			failure(x.ExtractDiag(0, 1)),
			failure(x.Broadcast(3)),
			failure(x.Broadcast(3, 3)),
			failure(x.Broadcast(1<<61, 2, 3)),
			failure(x.Reshape(5)),
			failure(x.Reshape(4, -1)),
			failure(x.Reshape(-1, -1)),
			failure(x.Reshape(-2, -3)),
			failure(must(x.Slice(0, 0, 0, 1)).Reshape(0, -1)),
		},
		tensor.ErrIndex: {
			failure(x.At(0)),
			failure(x.At(2, 0)),
			x.Set(1.0, 0, -1),
			failure(x.Transpose(0)),
			failure(x.Transpose(1, 1)),
			failure(x.Transpose(0, 2)),
			failure(x.Slice(-1, 0, 1, 1)),
			failure(x.Slice(0, 0, 3, 1)),
			failure(x.Slice(0, 1, 0, 1)),
			failure(x.Slice(0, 0, 1, 0)),
			failure(x.Slice(0, 2, 0, -1)),
			failure(x.Slice(0, 1, -2, -1)),
			failure(x.Index(1, 3)),
			failure(x.ExtractDiag(1, 1)),
		},
		tensor.ErrDType: {
			failure(tensor.Zeros(0)),
			failure(tensor.Random(99, 1)),
			failure(tensor.ParseDType("float16")),
			failure(tensor.As[float32](x)),
			failure(tensor.As[any](x)),
			failure(x.Cast(0)),
			x.Set(1, 0, 0),
			x.Set(nil, 0, 0),
		},
		tensor.ErrNoMemory: {
			failure(tensor.Zeros(tensor.Float64, 1<<50)),
			failure(tensor.NewDense[string](1 << 50)),
			failure(vast.Clone()),
			failure(vast.Matrix()),
		},
	} {
		for i, err := range errs {
			if !errors.Is(err, want) {
				t.Errorf("case %d: got %v, want %v", i, err, want)
			}
		}
	}
	if e, ok := errors.AsType[*tensor.MemoryError](failure(vast.Clone())); !ok || e.Need != 1<<53 {
		t.Errorf("got %v, want a need of 2^53 bytes", e)
	}
	if must(tensor.As[float64](vast)).ColMajor() != nil {
		t.Error("ColMajor is not nil for a copy that cannot fit")
	}
}

func TestNilAndZeroValues(t *testing.T) {
	var errs []error
	for _, x := range []*tensor.Tensor{nil, {}} {
		if x.Rank()+x.Len()+x.Dim(0)+len(x.Shape())+len(x.Strides())+len(slices.Collect(x.Values())) != 0 ||
			x.DType().Valid() || x.String() != "<nil>" {
			t.Errorf("%v does not look empty", x.Spec())
		}
		errs = append(errs, failure(x.At()), x.Set(1.0), failure(x.Clone()), failure(x.Cast(tensor.Bool)),
			failure(x.Transpose()), failure(x.Slice(0, 0, 0, 1)), failure(x.Index(0, 0)), failure(x.ExtractDiag(0, 1)),
			failure(x.Broadcast(2)), failure(x.Reshape(1)), failure(x.Matrix()), failure(tensor.As[string](x)))
	}
	for _, d := range []*tensor.Dense[float64]{nil, {}} {
		if d.Rank()+d.Len()+d.Dim(0)+len(d.Strides())+len(d.ColMajor())+len(d.RowMajor()) != 0 ||
			d.Tensor() != nil || d.String() != "<nil>" {
			t.Errorf("%v does not look empty", d)
		}
		errs = append(errs, failure(d.At()), d.Set(1), failure(d.Clone()), failure(d.Reshape(1)))
	}
	for i, err := range errs {
		if !errors.Is(err, tensor.ErrNil) {
			t.Errorf("case %d: got %v, want ErrNil", i, err)
		}
	}
}

func TestShapesAreCopied(t *testing.T) {
	shape := []int{2, 3}
	x := must(tensor.FromRowMajor(count(6), shape...))
	shape[0], x.Shape()[0], x.Spec().Shape[0], x.Strides()[0] = 9, 9, 9, 9
	if x.Spec().String() != "int64[2,3]" || !slices.Equal(x.Strides(), []int{3, 1}) {
		t.Errorf("got %v with strides %v", x.Spec(), x.Strides())
	}
}

func TestFlatAccessorsShareCompactMemory(t *testing.T) {
	data := count(6)
	rows, cols := must(tensor.DenseFromRowMajor(data, 2, 1, 3)), must(tensor.DenseFromColMajor(data, 2, 1, 3))
	if &rows.RowMajor()[0] != &data[0] || &cols.ColMajor()[0] != &data[0] {
		t.Error("compact data was copied")
	}
}

func TestIdentityAndZeros(t *testing.T) {
	for _, dtype := range dtypes {
		x := must(tensor.Identity(dtype, 2))
		if must(tensor.ParseDType(dtype.String())) != x.DType() || !slices.Equal(complexes(x), []complex128{1, 0, 0, 1}) {
			t.Errorf("%v: got %v", dtype, x)
		}
		must(tensor.Random(dtype, 1, 5000))
		runtime.GC() // so that dirty memory is there to be reused
		if !slices.Equal(complexes(must(tensor.Zeros(dtype, 5000))), make([]complex128, 5000)) {
			t.Errorf("%v: Zeros is not zero", dtype)
		}
	}
}

func TestRandom(t *testing.T) {
	const n = 20000
	for _, dtype := range dtypes {
		values := complexes(must(tensor.Random(dtype, 7, n)))
		if !slices.Equal(values, complexes(must(tensor.Random(dtype, 7, n)))) ||
			slices.Equal(values, complexes(must(tensor.Random(dtype, 8, n)))) {
			t.Errorf("%v: the seed does not decide the values", dtype)
		}
		var parts []float64
		for _, v := range values {
			if parts = append(parts, real(v)); dtype.IsComplex() {
				parts = append(parts, imag(v))
			}
		}
		lo, hi := -1.0, 1.0
		switch dtype {
		case tensor.Bool:
			lo = 0
		case tensor.Int32, tensor.Int64:
			lo, hi = -9, 9
		}
		var mean float64
		for _, v := range parts {
			mean += v / float64(len(parts))
		}
		least, most := slices.Min(parts), slices.Max(parts)
		if least < lo || least > lo+0.01 || most > hi || most < hi-0.01 || math.Abs(mean-(lo+hi)/2) > 0.02*hi {
			t.Errorf("%v: from %v to %v with mean %v", dtype, least, most, mean)
		}
	}
}

func TestCastBetweenAllDTypes(t *testing.T) {
	source := must(tensor.FromRowMajor([]complex128{0, 2.75 + 1i, -3.5, 2i}, 2, 2))
	// keep returns what is left of v in a dtype.
	keep := func(v complex128, dtype tensor.DType) complex128 {
		switch {
		case dtype.IsComplex() || v == 0:
			return v
		case dtype == tensor.Bool:
			return 1
		case dtype == tensor.Int32 || dtype == tensor.Int64:
			return complex(math.Trunc(real(v)), 0)
		}
		return complex(real(v), 0)
	}
	for _, from := range dtypes {
		for _, to := range dtypes {
			got := must(must(must(source.Cast(from)).Transpose(1, 0)).Cast(to))
			want := []complex128{0, 2.75 + 1i, -3.5, 2i}
			for i, v := range want {
				want[i] = keep(keep(v, from), to)
			}
			if got.DType() != to || !slices.Equal(complexes(got), want) {
				t.Errorf("%v to %v: got %v, want %v", from, to, complexes(got), want)
			}
		}
	}
}

func TestCastAtTheLimits(t *testing.T) {
	for _, c := range []struct {
		from *tensor.Tensor
		to   tensor.DType
		want any
	}{
		{tensor.Scalar(math.NaN()), tensor.Int64, int64(0)},
		{tensor.Scalar(math.NaN()), tensor.Bool, true},
		{tensor.Scalar(math.Inf(-1)), tensor.Int64, int64(math.MinInt64)},
		{tensor.Scalar(0x1p63), tensor.Int64, int64(math.MaxInt64)},
		{tensor.Scalar(float32(0x1p31)), tensor.Int32, int32(math.MaxInt32)},
		{tensor.Scalar(-1e10 + 1i), tensor.Int32, int32(math.MinInt32)},
		{tensor.Scalar(int64(1<<32 + 5)), tensor.Int32, int32(5)},
		{tensor.Scalar(int64(1 << 32)), tensor.Bool, true},
		{tensor.Scalar(1e300), tensor.Float32, float32(math.Inf(1))},
	} {
		if got := must(must(c.from.Cast(c.to)).At()); got != c.want {
			t.Errorf("%v to %v: got %v, want %v", c.from, c.to, got, c.want)
		}
	}
}

func TestDenseKeepsPointersAlive(t *testing.T) {
	d := must(tensor.NewDense[*big.Int](40, 50))
	for index := range d.All() {
		if err := d.Set(big.NewInt(int64(100*index[0]+index[1])), index...); err != nil {
			t.Fatal(err)
		}
	}
	d = must(must(d.Transpose(1, 0)).Clone())
	runtime.GC()
	for range 4000 {
		runtime.KeepAlive(big.NewInt(-1))
	}
	for index, v := range d.All() {
		if v.Int64() != int64(100*index[1]+index[0]) {
			t.Fatalf("element %v is %v", index, v)
		}
	}
	if d.Tensor() != nil {
		t.Error("a Dense of pointers became a Tensor")
	}
	if reflect.TypeOf(d).ConvertibleTo(reflect.TypeFor[*tensor.Dense[int64]]()) {
		t.Error("a Dense converts to one of another element type")
	}
}

func TestHighRank(t *testing.T) {
	shape := slices.Repeat([]int{1}, 1000)
	shape[3], shape[900] = 2, 3
	d := must(tensor.DenseFromRowMajor(count(6), shape...))
	if got := d.ColMajor(); !slices.Equal(got, []int64{0, 3, 1, 4, 2, 5}) {
		t.Errorf("got %v", got)
	}
}

func BenchmarkRandom(b *testing.B) {
	b.SetBytes(8 << 20)
	for b.Loop() {
		must(tensor.Random(tensor.Float64, 1, 1<<20))
	}
}

func BenchmarkCloneTransposed(b *testing.B) {
	x := must(must(tensor.Random(tensor.Float64, 1, 2048, 2048)).Transpose(1, 0))
	b.SetBytes(8 * int64(x.Len()))
	for b.Loop() {
		must(x.Clone())
	}
}

func TestIndicesCanBeKept(t *testing.T) {
	var kept [][]int
	for index := range must(tensor.Zeros(tensor.Float64, 7, 30)).All() {
		kept = append(kept, index)
	}
	for k, index := range kept {
		if got, want := append(index, 0), []int{k % 7, k / 7, 0}; !slices.Equal(got, want) { //nolint:gocritic // It must not reach the next.
			t.Fatalf("index %d is %v, want %v", k, got, want)
		}
	}
}
