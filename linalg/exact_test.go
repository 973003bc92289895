package linalg_test

import (
	"math"
	"math/big"

	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/tensor"
)

// bigMatrix is a real matrix of many digits, by rows. A complex one is [Re −Im; Im Re].
type bigMatrix [][]*big.Float

func tabulateBig(m, n int, bits uint, f func(i, j int) float64) bigMatrix {
	a := make(bigMatrix, m)
	for i := range a {
		for j := range n {
			a[i] = append(a[i], big.NewFloat(f(i, j)).SetPrec(bits))
		}
	}
	return a
}

func toBig(v value, bits uint) bigMatrix {
	shape, _ := v.Shape()
	m, n, z, blocks := shape[0], shape[1], numbers(v), 1
	if v.DType().IsComplex() {
		blocks = 2
	}
	return tabulateBig(blocks*m, blocks*n, bits, func(i, j int) float64 {
		x := z[i%m+j%n*m]
		return [2][2]float64{{real(x), -imag(x)}, {imag(x), real(x)}}[i/m][j/n]
	})
}

// rounded returns a in double precision, with the shape of like.
func (a bigMatrix) rounded(like value) value {
	shape, _ := like.Shape()
	m, n := shape[0], shape[1]
	z := make([]complex128, m*n)
	for at := range z {
		var im float64
		re, _ := a[at%m][at/m].Float64()
		if len(a) > m {
			im, _ = a[m+at%m][at/m].Float64()
		}
		z[at] = complex(re, im)
	}
	return graph.Eager(nil, must(tensor.FromColMajor(z, m, n)))
}

func (a bigMatrix) times(b bigMatrix) bigMatrix {
	c := tabulateBig(len(a), len(b[0]), a[0][0].Prec(), func(int, int) float64 { return 0 })
	var term big.Float
	for i, row := range a {
		for k, x := range row {
			for j := 0; j < len(b[k]) && x.Sign() != 0; j++ {
				// A sum takes as many bits as its terms are apart.
				if term.Mul(x, b[k][j]).MantExp(nil) > -5000 {
					c[i][j].Add(c[i][j], &term)
				}
			}
		}
	}
	return c
}

// exactExp squares a Taylor series, with digits to spare.
func exactExp(a value) value {
	const terms = 16
	_, squarings := math.Frexp(size(a))
	squarings = max(squarings, 0) + 12
	x := toBig(a, uint(squarings+180))
	sum := tabulateBig(len(x), len(x), x[0][0].Prec(), func(int, int) float64 { return 0 })
	for k := terms; k > 0; k-- {
		divisor := big.NewFloat(math.Ldexp(float64(k), squarings))
		sum = x.times(sum)
		for i, row := range sum {
			for _, y := range row {
				y.Quo(y, divisor)
			}
			row[i].Add(row[i], big.NewFloat(1))
		}
	}
	for range squarings {
		sum = sum.times(sum)
	}
	return sum.rounded(a)
}

// exactSolve is Gauss–Jordan elimination, for matrices of one dtype.
func exactSolve(a, b value) value {
	const bits = 512
	rows := toBig(a, bits)
	for i, right := range toBig(b, bits) {
		rows[i] = append(rows[i], right...)
	}
	var term, factor big.Float
	for k := range rows {
		for i := k; i < len(rows); i++ {
			if term.Abs(rows[i][k]).Cmp(factor.Abs(rows[k][k])) > 0 {
				rows[i], rows[k] = rows[k], rows[i]
			}
		}
		for i, row := range rows {
			if i != k && row[k].Sign() != 0 {
				factor.Quo(row[k], rows[k][k])
				for j := k; j < len(row); j++ {
					row[j].Sub(row[j], term.Mul(&factor, rows[k][j]))
				}
			}
		}
	}
	for i, row := range rows {
		rows[i] = row[len(rows):]
		for _, x := range rows[i] {
			x.Quo(x, row[i])
		}
	}
	return rows.rounded(b)
}

func matrix(rows int, elements ...float64) value {
	return graph.FromRowMajor(elements, rows, len(elements)/rows)
}

// scales returns a column of n powers of ten, at random within the given number of decades of 1.
func scales(seed uint64, n int, decades float64) value {
	return random(tensor.Float64, seed, n, 1).Scale(decades * math.Ln10).Exp()
}

// band returns a mask of the n×n elements that are at most so far below and above the diagonal.
func band(n, below, above int) value {
	return tabulate(n, n, func(i, j int) float64 {
		if i-j > below || j-i > above {
			return 0
		}
		return 1
	})
}

// decades returns about half of the decades above 1 that a dtype holds.
func decades(dtype tensor.DType) float64 {
	if dtype.Real() == tensor.Float32 {
		return 16
	}
	return 140
}
