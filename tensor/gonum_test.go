package tensor_test

import (
	"errors"
	"slices"
	"testing"

	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/mat"

	"github.com/tfx/tfx/tensor"
)

func TestFromMatrix(t *testing.T) {
	data := []float64{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12}
	m := mat.NewDense(3, 4, data)
	for name, c := range map[string]struct {
		m      mat.Matrix
		shared bool
	}{
		"dense":     {m, true},
		"transpose": {m.T(), true},
		"block":     {m.Slice(1, 3, 1, 4).T(), true},
		"column":    {m.ColView(2), true},
		"row":       {m.RowView(1).(*mat.VecDense).TVec(), true},
		"symmetric": {mat.NewSymDense(3, data[:9]), false},
		"triangle":  {mat.NewTriDense(3, mat.Upper, data[:9]).TTri(), false},
	} {
		x := must(tensor.FromMatrix(c.m))
		if rows, cols := c.m.Dims(); !slices.Equal(x.Shape(), []int{rows, cols}) {
			t.Fatalf("%s: shape %v", name, x.Shape())
		}
		for index, v := range x.All() {
			if v != c.m.At(index[0], index[1]) {
				t.Errorf("%s: element %v is %v", name, index, v)
			}
		}
		if err := x.Set(c.m.At(0, 0)+1, 0, 0); err != nil || (must(x.At(0, 0)) == c.m.At(0, 0)) != c.shared {
			t.Errorf("%s: sharing is not %t (error %v)", name, c.shared, err)
		}
	}
}

func TestMatrix(t *testing.T) {
	x := must(tensor.Random(tensor.Float64, 1, 4, 5))
	for name, c := range map[string]struct {
		x      *tensor.Tensor
		shared bool
	}{
		"column-major":  {x, true},
		"row-major":     {must(x.Transpose(1, 0)), true},
		"block":         {must(must(x.Slice(0, 1, 3, 1)).Slice(1, 0, 5, 2)), true},
		"one row":       {must(x.Slice(0, 2, 3, 1)), true},
		"no unit step":  {must(x.Slice(0, 0, 4, 2)), false},
		"negative step": {must(x.Slice(1, 4, -1, -1)), false},
	} {
		m := must(c.x.Matrix())
		if rows, cols := m.Dims(); rows != c.x.Dim(0) || cols != c.x.Dim(1) {
			t.Fatalf("%s: the matrix is %d×%d", name, rows, cols)
		}
		packed := mat.DenseCopyOf(m)
		for index, v := range c.x.All() {
			if v != packed.At(index[0], index[1]) {
				t.Errorf("%s: element %v differs", name, index)
			}
		}
		if err := c.x.Set(m.At(0, 0)+1, 0, 0); err != nil || (must(c.x.At(0, 0)) == m.At(0, 0)) != c.shared {
			t.Errorf("%s: sharing is not %t (error %v)", name, c.shared, err)
		}
	}
}

func TestVector(t *testing.T) {
	data := []float64{1, 2, 3, 4, 5, 6}
	row := must(must(tensor.FromColMajor(data, 2, 3)).Index(0, 1))
	must(must(row.Broadcast(3)).Vector()).SetVec(0, -1)
	v := must(row.Vector())
	v.SetVec(2, 60)
	if err := must(tensor.FromVector(v.TVec())).Set(40.0, 1); err != nil || !slices.Equal(data, []float64{1, 2, 3, 40, 5, 60}) {
		t.Errorf("got %v (error %v)", data, err)
	}
	if back := must(must(row.Slice(0, 2, -1, -1)).Vector()); !mat.Equal(back, mat.NewVecDense(3, []float64{60, 40, 2})) {
		t.Errorf("reversed: got %v", back)
	}
}

func TestCMatrix(t *testing.T) {
	data := []complex128{1i, 2, 3, 4i, 5, 6}
	m := mat.NewCDense(2, 3, data)
	if got := complexes(must(tensor.FromCMatrix(m.H()))); !slices.Equal(got, []complex128{-1i, 2, 3, -4i, 5, 6}) {
		t.Errorf("adjoint: got %v", got)
	}
	back := must(must(tensor.FromCMatrix(m.T())).CMatrix())
	if data[1] = 7i; !mat.CEqual(back, m.T()) {
		t.Errorf("the transpose does not share memory: %v", back)
	}
}

func TestGonumErrors(t *testing.T) {
	var short mat.Dense
	short.SetRawMatrix(blas64.General{Rows: 3, Cols: 2, Stride: 2, Data: make([]float64, 5)})
	for i, c := range []struct{ got, want error }{
		{failure(tensor.FromMatrix(nil)), tensor.ErrNil},
		{failure(tensor.FromVector(nil)), tensor.ErrNil},
		{failure(tensor.FromMatrix((*mat.Dense)(nil).T())), tensor.ErrNil},
		{failure(tensor.FromCMatrix((*mat.CDense)(nil).H())), tensor.ErrNil},
		{failure(tensor.FromMatrix(&short)), tensor.ErrShape},
		{failure(must(tensor.FromMatrix(&mat.Dense{})).Matrix()), tensor.ErrShape},
		{failure(tensor.Scalar(1.0).Vector()), tensor.ErrShape},
		{failure(must(tensor.Identity(tensor.Float64, 2)).CMatrix()), tensor.ErrDType},
	} {
		if !errors.Is(c.got, c.want) {
			t.Errorf("case %d: got %v, want %v", i, c.got, c.want)
		}
	}
}
