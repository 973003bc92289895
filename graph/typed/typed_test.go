package typed_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/tfx/tfx/graph/typed"
	"github.com/tfx/tfx/tensor"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func TestRankIsAsserted(t *testing.T) {
	x := must(typed.FromColMajor(2, []float64{1, 2, 3, 4}, 2, 2))
	if err := x.Set(5, 0, 1); err != nil || x.Rank() != 2 || must(x.At(1, 0)) != 2 || must(x.At(1, 1)) != 4 || must(must(typed.SumAxes(nil, x, 0, 1)).At()) != 12 {
		t.Errorf("got %v, %v", x, err)
	}
	_, fromSlice := typed.FromColMajor(1, []float64{1, 2, 3, 4}, 2, 2)
	_, fromTensor := typed.As[float64](3, x.Tensor())
	if !errors.Is(fromSlice, tensor.ErrShape) || !errors.Is(fromTensor, tensor.ErrShape) || must(typed.As[float64](2, x.Tensor())).Len() != 4 {
		t.Errorf("a wrong rank gave %v and %v", fromSlice, fromTensor)
	}
}

func TestResultsAreNewAndWritable(t *testing.T) {
	m, z := must(typed.FromColMajor(2, []float64{1, 2, 3, 4, 5, 6}, 2, 3)), must(typed.FromColMajor(1, []complex128{3 + 4i}, 1))
	for range 2 {
		for i, c := range []struct {
			got  *tensor.Dense[float64]
			want []float64
		}{
			{must(typed.Reshape(nil, m, 6)), []float64{1, 2, 3, 4, 5, 6}},
			{must(typed.Conj(nil, m)), []float64{1, 2, 3, 4, 5, 6}},
			{must(typed.Transpose(nil, m, 1, 0)), []float64{1, 3, 5, 2, 4, 6}},
			{must(typed.BroadcastInDim(nil, must(typed.MinAxes(nil, m, 1)), []int{2, 2}, []int{1})), []float64{1, 1, 2, 2}},
			{must(typed.MatMul(nil, m, must(typed.MaxAxes(nil, m, 0)))), []float64{44, 56}},
			{must(typed.Imag(nil, must(typed.AbsComplex128(nil, z)))), []float64{0}},
			{must(typed.AbsComplex128(nil, z)), []float64{5}},
		} {
			for k, data := 0, c.got.ColMajor(); k < len(data); k++ {
				data[k] *= 2
				data[k]++
				c.want[k] = 2*c.want[k] + 1
			}
			if !slices.Equal(c.got.ColMajor(), c.want) {
				t.Errorf("case %d: got %v, want %v", i, c.got.ColMajor(), c.want)
			}
		}
	}
}

func TestSumsWiden(t *testing.T) {
	mask, large := must(typed.FromColMajor(1, []bool{true, false, true}, 3)), must(typed.FromColMajor(1, []int32{2e9, 2e9}, 2))
	if count, sum := must(must(typed.SumAxesBool(nil, mask, 0)).At()), must(must(typed.SumAxesInt32(nil, large, 0)).At()); count != 2 || sum != 4e9 {
		t.Errorf("got %d and %d", count, sum)
	}
}

func TestWrongDTypeDoesNotCompile(t *testing.T) {
	const file = "testdata/wrong/main.go"
	out, _ := exec.Command("go", "build", "-o", os.DevNull, file).CombinedOutput()
	for i, line := range strings.Split(string(must(os.ReadFile(file))), "\n") {
		if strings.HasSuffix(line, "// wrong") != strings.Contains(string(out), fmt.Sprintf("main.go:%d:", i+1)) {
			t.Errorf("for the line %q, the compiler said:\n%s", line, out)
		}
	}
}
