package blocks

import (
	"fmt"
	"slices"

	"github.com/tfx/tfx/device/cpu"
	"github.com/tfx/tfx/internal/base/ints"
	"github.com/tfx/tfx/internal/run/lower"
)

// A large tensor that is copied, multiplied by a small one and copied again crosses the
// memory six times. In tiles of a few rows, which stay in the cache, it crosses twice.

const (
	// tileElements is the size of a tile and its product together.
	tileElements = 1 << 16
	// These are the least elements of the whole, and rows of a mean block, for which tiles pay.
	tiledFrom, tiledRowsFrom = 1 << 18, 512
)

// A tiling is those three steps.
type tiling struct {
	gather, scatter copying
	times           product
}

// tilingAt returns the tiling that ends with instruction k, and the registers that it reads.
func (p *program) tilingAt(k int) (t tiling, in []int, ok bool) {
	writer := func(register int) instruction {
		if register < len(p.inputs) {
			return instruction{}
		}
		return p.instructions[register-len(p.inputs)]
	}
	if t.scatter, ok = p.instructions[k].op.(copying); !ok {
		return t, nil, false
	}
	middle := writer(p.instructions[k].in[0])
	if t.times, ok = middle.op.(product); !ok {
		return t, nil, false
	}
	first := writer(middle.in[0])
	if t.gather, ok = first.op.(copying); !ok || t.times.a.side != 0 || t.times.a.Split == 0 || t.times.a.Len < tiledFrom || t.times.a.Group.IsGraded() {
		return t, nil, false
	}
	var rows, blocks float64
	for _, m := range t.times.c.matrices {
		rows, blocks = rows+float64(m.size[0]), blocks+t.times.c.sides[0].Blocks[m.sector[0]]
	}
	return t, []int{first.in[0], middle.in[1]}, rows >= tiledRowsFrom*blocks && t.times.b.Len <= tileElements/2
}

func (t tiling) emit(parent *lower.Builder, dst lower.Array, in []lower.Array) {
	to := t.scatter.other.(regrouped)
	inverse := make([]int, len(to.axes))
	for k, axis := range to.axes {
		inverse[axis] = k
	}
	team := parent.NewTeam(parent.Backend.(*cpu.Backend).Serial())
	dst, x, y := team.Share(dst), team.Share(in[0]), team.Share(in[1])
	source, _ := t.gather.other.locator(t.times.a.Structure)
	target, _ := regrouped{Structure: t.scatter.s, axes: inverse}.locator(t.times.c.Structure)
	id, last := t.gather.id()+t.scatter.id(), t.times.a.Split-1
	for k, term := range t.times.terms() {
		sector, rows := t.times.c.matrices[k].sector[0], newBlock(t.times.a.Split)
		t.times.c.sides[0].Visit(sector, rows.Sectors, rows.Strides, 1, 0, func(int) {
			shape := t.times.c.Shape(rows.Sectors)
			height := 1
			for _, size := range shape[:last] {
				height *= size
			}
			pieces := ints.CeilDiv(shape[last], max(1, tileElements/(height*(term.a.cols+term.c.cols))))
			for piece := range pieces {
				from, end := piece*shape[last]/pieces, (piece+1)*shape[last]/pieces
				own := tile{team.Builder, rows.Sectors, append(slices.Clone(shape[:last]), end-from), from, height * (end - from)}
				a, c := team.New(x.DType, []int{own.rows * term.a.cols}), team.New(dst.DType, []int{own.rows * term.c.cols})
				if term.a.cols > 0 {
					own.copy(t.times.a.Structure, sector, source, a, x, false).finish(fmt.Sprint(id, team.Len()))
				}
				part := term
				part.a, part.c = panel{rows: own.rows, cols: term.a.cols, down: 1, across: own.rows}, panel{rows: own.rows, cols: term.c.cols, down: 1, across: own.rows}
				t.times.emitTerm(team.Builder, part, c, a, y)
				own.copy(t.times.c.Structure, sector, target, dst, c, true).finish(fmt.Sprint(id, team.Len()))
				team.EndTask()
			}
		})
	}
	team.Join(threads(parent), nil)
}

// A tile is some rows of one block of rows: those from start on along its last leg.
type tile struct {
	b              *lower.Builder
	sectors, shape []int
	start, rows    int
}

// copy returns the moves between the tile of one of s's matrices and another arrangement.
func (t tile) copy(s *Structure, sector int, locate func(b, there *Block), dst, src lower.Array, scatter bool) *mover {
	cols := s.matrices[s.matrixOf[0][sector]].sector[1]
	m, here, there := newMover(t.b, dst, src, int(s.sides[1].Blocks[cols])), newBlock(len(s.Legs)), newBlock(len(s.Legs))
	copy(here.Sectors, t.sectors)
	stride := 1
	for k, size := range t.shape {
		here.Strides[k], stride = stride, stride*size
	}
	s.sides[1].Visit(cols, here.Sectors[s.Split:], here.Strides[s.Split:], t.rows, 0, func(offset int) {
		locate(here, there)
		here.Offset, there.Offset = offset, there.Offset+t.start*there.Strides[s.Split-1]
		sizes := s.Shape(here.Sectors)
		if copy(sizes, t.shape); scatter {
			m.add(sizes, there, here, false)
		} else {
			m.add(sizes, here, there, false)
		}
	})
	return m
}
