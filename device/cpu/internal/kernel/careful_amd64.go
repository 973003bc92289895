//go:build !purego

package kernel

import "unsafe"

// hastyFunc is a Func for a semiring in which x+x is x. It gives up, and reports false, before it
// stores anything that depends on a NaN or on another number that is not in the semiring.
type hastyFunc func(blk *Block, a, b, c unsafe.Pointer, add bool) bool

// careful returns a family that does a block again in Go if its kernel gives up. To add a
// tile for a second time does no harm. count gives the lanes that a mask selects.
func careful(in algebra, lanes int, count func(mask uint64, elemBytes int) int, tiles [numForms][][]hastyFunc) *Family {
	f, exact, size := &Family{Lanes: lanes, Extra: 1}, ringOf(in.semiring, in.dtype), in.dtype.Size()
	for form, rows := range tiles {
		redo := func(blk Block, a, b, c unsafe.Pointer, add bool) {
			list := [...]*[]Entry{AlongRows: &blk.Rows, AlongBatch: &blk.Batch, AlongDepth: &blk.Depth}[form]
			single := make([]Entry, 0, lanes*len(*list))
			for _, e := range *list {
				for i := range count(e.Mask, size) {
					single = append(single, Entry{A: e.A + i*size, B: e.B + i*size, C: e.C + i*size})
				}
			}
			*list = single
			exact.block(&blk, a, b, c, add)
		}
		for _, row := range rows {
			var funcs []Func
			for _, hasty := range row {
				funcs = append(funcs, func(blk *Block, a, b, c unsafe.Pointer, add bool) {
					if !hasty(blk, a, b, c, add) {
						redo(*blk, a, b, c, add)
					}
				})
			}
			f.tiles[form] = append(f.tiles[form], funcs)
		}
	}
	return f
}
