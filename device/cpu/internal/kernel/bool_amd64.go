//go:build !purego

package kernel

import (
	"slices"
	"unsafe"
)

// boolLanes is an AVX2 vector. That has no masks for bytes, so the assembly takes only tiles of
// whole vectors along the rows, and Go the rest, by words. The Mask of an entry is its length.
const boolLanes = 32

func boolFamily(whole [][]Func) *Family {
	f := &Family{Lanes: boolLanes}
	for i, row := range whole {
		var funcs []Func
		for _, tile := range row {
			funcs = append(funcs, func(blk *Block, a, b, c unsafe.Pointer, add bool) {
				tile(blk, a, b, c, add)
				for rows := range slices.Chunk(blk.Rows, i+1) {
					if slices.ContainsFunc(rows, func(e Entry) bool { return e.Mask != boolLanes }) {
						boolRows(blk, rows, a, b, c, add)
					}
				}
			})
		}
		f.tiles[AlongRows] = append(f.tiles[AlongRows], funcs)
	}
	f.tiles[AlongBatch], f.tiles[AlongDepth] = [][]Func{{boolBatch}}, [][]Func{{boolDepth}}
	return f
}

func boolRows(blk *Block, rows []Entry, a, b, c unsafe.Pointer, add bool) {
	for _, h := range blk.Batch {
		for _, j := range blk.Cols {
			for _, i := range rows {
				boolLine(blk.Depth, int(i.Mask), 0, unsafe.Add(a, h.A+i.A), unsafe.Add(b, h.B+j.B), unsafe.Add(c, h.C+i.C+j.C), add)
			}
		}
	}
}

func boolBatch(blk *Block, a, b, c unsafe.Pointer, add bool) {
	for _, h := range blk.Batch {
		for _, j := range blk.Cols {
			for _, i := range blk.Rows {
				boolLine(blk.Depth, int(h.Mask), 1, unsafe.Add(a, h.A+i.A), unsafe.Add(b, h.B+j.B), unsafe.Add(c, h.C+i.C+j.C), add)
			}
		}
	}
}

// boolLine computes n adjacent results, along which B has a step of 0 or 1.
func boolLine(depth []Entry, n, step int, a, b, c unsafe.Pointer, add bool) {
	switch {
	case n >= 8:
		boolWords[uint64](depth, n, step, a, b, c, add)
	case n >= 4:
		boolWords[uint32](depth, n, step, a, b, c, add)
	default:
		boolWords[uint8](depth, n, step, a, b, c, add)
	}
}

// boolWords is boolLine in words, the last of which may overlap the one before.
func boolWords[W uint8 | uint32 | uint64](depth []Entry, n, step int, a, b, c unsafe.Pointer, add bool) {
	width, allTrue := int(unsafe.Sizeof(W(0))), ^W(0)/255
	for i := 0; i < n; i += width {
		first := min(i, n-width)
		var sum W
		if add {
			sum = *at[W](c, first)
		}
		for p := 0; sum != allTrue && p < len(depth); p++ {
			if x := *at[W](a, first+depth[p].A); step == 0 {
				sum |= x & -W(*at[uint8](b, depth[p].B))
			} else {
				sum |= x & *at[W](b, first+depth[p].B)
			}
		}
		*at[W](c, first) = sum
	}
}

func boolDepth(blk *Block, a, b, c unsafe.Pointer, add bool) {
	for _, h := range blk.Batch {
		for _, j := range blk.Cols {
			for _, i := range blk.Rows {
				out := at[bool](c, h.C+i.C+j.C)
				*out = add && *out || meet(blk.Depth, unsafe.Add(a, h.A+i.A), unsafe.Add(b, h.B+j.B))
			}
		}
	}
}

// meet reports whether a and b are both true anywhere along depth.
func meet(depth []Entry, a, b unsafe.Pointer) bool {
	for _, e := range depth {
		var both uint64
		i := 0
		for ; i+8 <= int(e.Mask); i += 8 {
			both |= *at[uint64](a, e.A+i) & *at[uint64](b, e.B+i)
		}
		for ; i < int(e.Mask); i++ {
			both |= uint64(*at[uint8](a, e.A+i) & *at[uint8](b, e.B+i))
		}
		if both != 0 {
			return true
		}
	}
	return false
}
