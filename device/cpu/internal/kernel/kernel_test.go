package kernel

import (
	"bytes"
	"context"
	"math/rand/v2"
	"testing"
	"unsafe"

	"github.com/tfx/tfx/device/internal/trial"
	"github.com/tfx/tfx/dotgeneral"
	"github.com/tfx/tfx/tensor"
)

// halves runs a block as two halves of its depth, so that the second adds to C.
type halves struct {
	tile  Func
	block Block
}

func (h halves) Run(_ context.Context, c unsafe.Pointer, operands []unsafe.Pointer) error {
	a, b := operands[0], operands[1]
	first, second, middle := h.block, h.block, len(h.block.Depth)/2
	first.Depth, second.Depth = h.block.Depth[:middle], h.block.Depth[middle:]
	first.FindStrides()
	second.FindStrides()
	h.tile(&first, a, b, c, false)
	h.tile(&second, a, b, c, true)
	return nil
}

func (halves) Memory() (held, workspace int) { return 0, 0 }

// tileCase lays out two tiles each way, with the last vector short by some lanes.
func tileCase(set *Set, dtype tensor.DType, form Form, mr, nr, depth, short int) (trial.Case, Block) {
	const batch, rows, cols, sum = 0, 1, 2, 3
	lanes, size := set.Family(dtype).Lanes, dtype.Size()
	vector := []int{AlongRows: rows, AlongBatch: batch, AlongDepth: sum}[form]
	axes := []dotgeneral.Axis{{Size: 2}, {Size: 2 * mr}, {Size: 2 * nr}, {Size: depth}}
	axes[vector].Size = axes[vector].Size*lanes - short
	next := [3]int{1, 1, 1}
	for k := range axes {
		g := (vector + k) % len(axes)
		for t, stride := range []*int{&axes[g].A, &axes[g].B, &axes[g].C} {
			if g != []int{cols, rows, sum}[t] {
				*stride = next[t]
				next[t] = next[t]*axes[g].Size + 1
			}
		}
	}
	var lists [4][]Entry
	for g, x := range axes {
		step := 1
		if g == vector {
			step = lanes
		}
		for i := 0; i < x.Size; i += step {
			lists[g] = append(lists[g], Entry{i * x.A * size, i * x.B * size, i * x.C * size, set.Mask(dtype, min(step, x.Size-i))})
		}
	}
	c := trial.Case{A: dtype, B: dtype, C: dtype, Problem: dotgeneral.Problem{Kept: axes[:sum], Summed: axes[sum:]}}
	return c, Block{Batch: lists[batch], Rows: lists[rows], Cols: lists[cols], Depth: lists[sum]}
}

func TestEveryTile(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for _, set := range Supported() {
		for _, dtype := range trial.DTypes {
			family := set.Family(dtype)
			for form, tiles := range family.tiles {
				for i, row := range tiles {
					for j, tile := range row {
						for short := range family.Lanes {
							depth := 2 + short%3
							if short == 0 && Form(form) == AlongRows {
								depth = 4*runLength + 1 // so that one half ends with a run, and the other after one
							}
							c, block := tileCase(set, dtype, Form(form), i+1, j+1, depth, short)
							block.Fetch, block.Distant, block.Ahead = rng.IntN(2) == 0, rng.IntN(2) == 0, int32(rng.Uint32())
							if dtype.IsComplex() {
								c.ConjA, c.ConjB = rng.IntN(2) == 0, rng.IntN(2) == 0
								block.ConjA, block.ConjB = c.ConjA, c.ConjB
							}
							if family.Scales && rng.IntN(2) == 0 {
								c.Alpha = c.Scaled(rng).Alpha
								block.Alpha = NewFactor(*c.Alpha, dtype)
							}
							f := trial.NewFixture(t, rng, c)
							if err := f.Check(t, halves{tile, block}); err != nil {
								t.Errorf("%s, form %d, %dx%d: %v", set.Name, form, i+1, j+1, err)
							}
							f.Free()
						}
					}
				}
			}
		}
	}
}

func TestEveryTileOfSemirings(t *testing.T) {
	rng, rounds := rand.New(rand.NewPCG(3, 4)), 40
	if testing.Short() {
		rounds = 3
	}
	for _, set := range Supported() {
		for _, a := range trial.Algebras {
			family := set.semirings[algebra{a.Semiring, a.DType}]
			if family == nil {
				continue
			}
			for form, tiles := range family.tiles {
				for i, row := range tiles {
					for j, tile := range row {
						for range rounds {
							c, block := tileCase(set, a.DType, Form(form), i+1, j+1, 2+rng.IntN(3), rng.IntN(2)*rng.IntN(family.Lanes))
							c.Semiring = a.Semiring
							if err := trial.CheckSemiring(t, rng, c, halves{tile, block}); err != nil {
								t.Fatalf("%s, form %d, %dx%d: %v", set.Name, form, i+1, j+1, err)
							}
						}
					}
				}
			}
		}
	}
}

func TestStridesEndAtTheFirstUnevenRun(t *testing.T) {
	for _, c := range []struct {
		a, b []int
		want int
	}{
		{[]int{0, 1, 2}, []int{0, 5, 10}, 0},
		{[]int{0, 1, 2, 3, 9, 10, 11, 12, 13}, []int{9, 7, 5, 3, 20, 18, 16, 14, 12}, 8},
		{[]int{0, 1, 2, 3, 4, 5, 6, 8}, []int{0, 0, 0, 0, 0, 0, 0, 0}, 4},
		{[]int{0, 1, 2, 3, 4, 5, 6, 7}, []int{0, 1, 9, 10, 11, 12, 13, 14}, 0},
	} {
		var b Block
		for i := range c.a {
			b.Depth = append(b.Depth, Entry{A: c.a[i], B: c.b[i]})
		}
		if b.FindStrides(); b.strided != c.want {
			t.Errorf("%v and %v have %d strided entries, want %d", c.a, c.b, b.strided, c.want)
		}
	}
}

// guardedBytes returns random bytes that end at a guard page.
func guardedBytes(t *testing.T, n int, seed byte) []byte {
	m := trial.NewMemory(t, tensor.Bool, n, true)
	t.Cleanup(m.Free)
	data := unsafe.Slice((*byte)(m.Pointer()), n)
	if _, err := rand.NewChaCha8([32]byte{seed}).Read(data); err != nil {
		t.Fatal(err)
	}
	return data
}

func TestCopyRuns(t *testing.T) {
	for _, set := range Supported() {
		for n := 1; n < 200; n++ {
			r := Runs{Outer: []Hop{{0, 0}, {n, 2*n + 2}}, Inner: []Hop{{0, 0}, {2 * n, n + 1}}, Bytes: n}
			src, dst := guardedBytes(t, 4*n, 1), guardedBytes(t, 4*n+3, 2)
			want := bytes.Clone(dst)
			for i, from := range []int{0, 2, 1, 3} {
				copy(want[i*(n+1):][:n], src[from*n:])
			}
			set.CopyRuns(&r, unsafe.Pointer(&dst[0]), unsafe.Pointer(&src[0]))
			if !bytes.Equal(dst, want) {
				t.Errorf("%s: runs of %d bytes are wrong", set.Name, n)
			}
		}
	}
}

func TestTranspose(t *testing.T) {
	multiples := func(n, step int) (offsets []int) {
		for i := range n {
			offsets = append(offsets, i*step)
		}
		return offsets
	}
	for _, set := range Supported() {
		for size := range set.transposes {
			side := set.TransposeSide(size)
			for m := 1; m <= side+2; m++ {
				for n := 1; n <= side+2; n++ {
					// The destination has a gap after each column but the last.
					src, dst := guardedBytes(t, m*n*size, 1), guardedBytes(t, (m*(n+1)-1)*size, 2)
					want := bytes.Clone(dst)
					for i := range m * n {
						copy(want[(i/m+i%m*(n+1))*size:][:size], src[i*size:])
					}
					tiles := Transpose{Outer: []Hop{{}}, Src: set.Strips(size, multiples(m, (n+1)*size)), Dst: set.Strips(size, multiples(n, m*size))}
					order := Order((m + n) % 2)
					set.Transposer(size, order)(&tiles, unsafe.Pointer(&dst[0]), unsafe.Pointer(&src[0]))
					if !bytes.Equal(dst, want) {
						t.Errorf("%s: %d by %d elements of %d bytes are wrong in order %d", set.Name, m, n, size, order)
					}
				}
			}
		}
	}
}
