package plan

import (
	"fmt"
	"math"

	"github.com/tfx/tfx/dotgeneral"
	"github.com/tfx/tfx/internal/base/ints"
)

// tileShape is the part of a matrix product that a block of product.cu has at once.
type tileShape struct{ rows, cols, depth int }

var tileShapes = []tileShape{{64, 64, 16}, {256, 16, 8}}

// product is a launch of product.cu.
type product struct {
	contraction
	tile                     tileShape
	rows, cols, depth, batch nest
}

// tiled returns the best of product.cu's tiles and orders of axes.
func (p Planner) tiled(c contraction) way {
	tensors := places(2)
	if _, rows, cols := c.Groups(); dotgeneral.Count(rows) < dotgeneral.Count(cols) {
		c, tensors = c.swapped()
	}
	batch, rows, cols := c.Groups()
	best := impossible
	for _, tile := range tileShapes {
		for _, order := range [][2]int{{0, 0}, {1, 0}, {0, 2}, {1, 2}} {
			k := product{c, tile, nestOf(rows, 2).ordered(order[0]), nestOf(cols, 2).ordered(order[1]),
				nestOf(c.Summed, 2).ordered(1), nestOf(batch, 2).ordered(0)}
			if cycles := p.productCycles(k); cycles < best.cycles && k.blocks() <= math.MaxInt32 {
				best = way{cycles, func(b *builder) { b.launch(k.launch(), tensors) }}
			}
		}
	}
	return best
}

func (k product) blocks() int {
	return ints.CeilDiv(k.rows.count(), k.tile.rows) * ints.CeilDiv(k.cols.count(), k.tile.cols) * k.batch.count()
}

// leads reports whether tensor t lies more closely along the first axis of n than of other.
func leads(n, other nest, t int) bool {
	return n[:min(len(n), 1)].nearest(t) < other[:min(len(other), 1)].nearest(t)
}

func (k product) launch() launch {
	definitions := fmt.Sprintf("typedef %s Result;\ntypedef %s Left;\ntypedef %s Right;\nconstexpr int ROWS = %d, COLS = %d, DEPTH = %d;\n",
		typeNames[k.dtypes[0]], typeNames[k.dtypes[1]], typeNames[k.dtypes[2]], k.tile.rows, k.tile.cols, k.tile.depth)
	nests := [4]nest{k.rows, k.cols, k.depth, k.batch}
	return launch{
		Source: Source{Kind: "product", wide: needsWide(nests[:]...), each: 4, definitions: definitions},
		blocks: k.blocks(), nests: nests,
		options: [6]int{
			boolean(leads(k.depth, k.rows, 1)), boolean(leads(k.depth, k.cols, 2)), boolean(leads(k.cols, k.rows, 0)),
			boolean(k.ConjA), boolean(k.ConjB),
		},
	}
}
