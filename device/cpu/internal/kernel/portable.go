package kernel

import (
	"slices"
	"unsafe"

	"github.com/tfx/tfx/tensor"
)

type (
	float  interface{ float32 | float64 }
	number interface{ uint8 | int32 | int64 | float }
)

// portable is plain Go. Its vectors have one lane, so any layout suits it and
// it needs only one form.
var portable = &Set{
	Name:     "portable",
	CopyRuns: copyRunsPortable,
	families: families{
		tensor.Bool:       scalarFamily(boolBlock, 4, 1),
		tensor.Int32:      scalarFamily(realBlock[int32], 4, 2),
		tensor.Int64:      scalarFamily(realBlock[int64], 4, 2),
		tensor.Float32:    scalarFamily(realBlock[float32], 4, 2),
		tensor.Float64:    scalarFamily(realBlock[float64], 4, 2),
		tensor.Complex64:  scalarFamily(complexBlock[float32], 1, 1),
		tensor.Complex128: scalarFamily(complexBlock[float64], 1, 1),
	},
	mask: func(int, int) uint64 { return 1 },
}

// scalarFamily makes a family of a kernel that takes tiles of any size, and is
// fastest on those of mr by nr.
func scalarFamily(f Func, mr, nr int) *Family {
	row := slices.Repeat([]Func{f}, nr)
	return &Family{Lanes: 1, tiles: [numForms][][]Func{AlongRows: slices.Repeat([][]Func{row}, mr)}}
}

func store[T number](c unsafe.Pointer, offset int, v T, add bool) {
	if add {
		v += *at[T](c, offset)
	}
	*at[T](c, offset) = v
}

func realBlock[T number](blk *Block, a, b, c unsafe.Pointer, add bool) {
	rows, cols := blk.Rows, blk.Cols
	m, n := len(rows)&^3, len(cols)&^1
	for _, h := range blk.Batch {
		a, b, c := unsafe.Add(a, h.A), unsafe.Add(b, h.B), unsafe.Add(c, h.C)
		for j := 0; j < n; j += 2 {
			for i := 0; i < m; i += 4 {
				realTile[T]((*[4]Entry)(rows[i:]), (*[2]Entry)(cols[j:]), blk.Depth, a, b, c, add)
			}
		}
		if m < len(rows) {
			realEdge[T](rows[m:], cols, blk.Depth, a, b, c, add)
		}
		if m > 0 && n < len(cols) {
			realEdge[T](rows[:m], cols[n:], blk.Depth, a, b, c, add)
		}
	}
}

func realTile[T number](rows *[4]Entry, cols *[2]Entry, depth []Entry, a, b, c unsafe.Pointer, add bool) {
	var s00, s10, s20, s30, s01, s11, s21, s31 T
	for p := range depth {
		ap, bp := unsafe.Add(a, depth[p].A), unsafe.Add(b, depth[p].B)
		b0, b1 := *at[T](bp, cols[0].B), *at[T](bp, cols[1].B)
		x := *at[T](ap, rows[0].A)
		s00, s01 = s00+x*b0, s01+x*b1
		x = *at[T](ap, rows[1].A)
		s10, s11 = s10+x*b0, s11+x*b1
		x = *at[T](ap, rows[2].A)
		s20, s21 = s20+x*b0, s21+x*b1
		x = *at[T](ap, rows[3].A)
		s30, s31 = s30+x*b0, s31+x*b1
	}
	for i, s := range [4][2]T{{s00, s01}, {s10, s11}, {s20, s21}, {s30, s31}} {
		store(c, rows[i].C+cols[0].C, s[0], add)
		store(c, rows[i].C+cols[1].C, s[1], add)
	}
}

func realEdge[T number](rows, cols, depth []Entry, a, b, c unsafe.Pointer, add bool) {
	for j := range cols {
		for i := range rows {
			ai, bj := unsafe.Add(a, rows[i].A), unsafe.Add(b, cols[j].B)
			var sum T
			for p := range depth {
				sum += *at[T](ai, depth[p].A) * *at[T](bj, depth[p].B)
			}
			store(c, rows[i].C+cols[j].C, sum, add)
		}
	}
}

// complexBlock keeps the four real products apart until the end, where
// conjugation is a choice of signs.
func complexBlock[F float](blk *Block, a, b, c unsafe.Pointer, add bool) {
	signA, signB := sign[F](blk.ConjA), sign[F](blk.ConjB)
	imag := int(unsafe.Sizeof(F(0)))
	for _, h := range blk.Batch {
		for _, j := range blk.Cols {
			for _, i := range blk.Rows {
				ai, bj := unsafe.Add(a, h.A+i.A), unsafe.Add(b, h.B+j.B)
				var rr, ii, ri, ir F
				for _, p := range blk.Depth {
					x, y := at[[2]F](ai, p.A), at[[2]F](bj, p.B)
					rr += x[0] * y[0]
					ii += x[1] * y[1]
					ri += x[0] * y[1]
					ir += x[1] * y[0]
				}
				store(c, h.C+i.C+j.C, rr-signA*signB*ii, add)
				store(c, h.C+i.C+j.C+imag, signA*ir+signB*ri, add)
			}
		}
	}
}

func sign[F float](negative bool) F {
	if negative {
		return -1
	}
	return 1
}

// boolBlock takes AND for the product and OR for the sum.
func boolBlock(blk *Block, a, b, c unsafe.Pointer, add bool) {
	for _, h := range blk.Batch {
		for _, j := range blk.Cols {
			for _, i := range blk.Rows {
				ai, bj, out := unsafe.Add(a, h.A+i.A), unsafe.Add(b, h.B+j.B), at[uint8](c, h.C+i.C+j.C)
				var sum uint8
				if add {
					sum = *out
				}
				for p := 0; sum == 0 && p < len(blk.Depth); p++ {
					sum = *at[uint8](ai, blk.Depth[p].A) & *at[uint8](bj, blk.Depth[p].B)
				}
				*out = sum
			}
		}
	}
}
