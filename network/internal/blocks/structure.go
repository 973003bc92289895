// Package blocks stores a symmetric tensor as one flat value, and computes on it.
//
// A [Structure] divides the legs into rows and columns. The tensor is then a block-diagonal
// matrix, with one dense matrix for each charge that flows from the columns to the rows, and
// the value holds those one after another. Two ops do all the work: a signed copy of blocks
// between arrangements, and a product of matching matrices. So a contraction is a few large
// matrix products, however many blocks there are.
//
// With fermions, the elements are the coefficients of the row legs in order, followed by the
// column legs in reverse. A leg that points out is a ket, and one that points in is a bra. So
// the product of two matrices has no sign where the left one's columns are bras.
package blocks

import (
	"encoding/binary"
	"slices"

	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/internal/base/cache"
	"github.com/tfx/tfx/internal/base/hostmem"
	"github.com/tfx/tfx/network/internal/abelian"
)

type value = *graph.Value

// A Structure says where the allowed elements of a tensor lie. It never changes.
type Structure struct {
	Group *abelian.Group
	// Legs has those of the rows, of which there are Split, and then those of the columns.
	Legs  []abelian.Leg
	Split int
	// Total is the sum of the legs' charges in every allowed block.
	Total abelian.Charge
	// Len is the number of allowed elements, and Blocks that of the blocks.
	Len, Blocks int

	// sides has the product of the rows, and that of the flipped columns.
	sides    [2]*abelian.Fusion
	matrices []matrix
	matrixOf [2][]int32 // by side and sector, or -1
	key      string
}

// A matrix is column-major.
type matrix struct {
	sector, size [2]int // by side
	offset       int
}

var structures = cache.New[*Structure](2 << 20)

// bytesToPlan is about the memory that planning a copy takes for each block.
const bytesToPlan = 160

// New returns the structure of legs that have the given group. It takes them over.
func New(g *abelian.Group, legs []abelian.Leg, split int, total abelian.Charge) (*Structure, error) {
	key := g.AppendCharge(g.AppendKey(make([]byte, 0, 192)), total)
	key = binary.AppendUvarint(binary.AppendUvarint(key, uint64(len(legs))), uint64(split))
	for _, leg := range legs {
		key = leg.AppendKey(key)
	}
	if s, known := structures.Get(key); known {
		return s, nil
	}
	s := &Structure{Group: g, Legs: legs, Split: split, Total: total, key: string(key)}
	for side, legs := range [][]abelian.Leg{legs[:split], abelian.Flipped(legs[split:])} {
		var err error
		if s.sides[side], err = abelian.Fuse(legs); err != nil {
			return nil, err
		}
		s.matrixOf[side] = slices.Repeat([]int32{-1}, len(s.sides[side].Sectors))
	}
	var elements, blocks float64
	lost := g.Neg(total)
	for i, row := range s.sides[0].Sectors {
		if j, found := s.sides[1].Find(g.Add(row.Charge, lost)); found {
			m := matrix{[2]int{i, j}, [2]int{row.Dim, s.sides[1].Sectors[j].Dim}, s.Len}
			s.matrixOf[0][i], s.matrixOf[1][j] = int32(len(s.matrices)), int32(len(s.matrices))
			s.matrices, s.Len = append(s.matrices, m), s.Len+m.size[0]*m.size[1]
			elements += float64(m.size[0]) * float64(m.size[1])
			blocks += s.sides[0].Blocks[i] * s.sides[1].Blocks[j]
		}
	}
	if elements >= abelian.Huge {
		return nil, hostmem.Check(4 * elements)
	}
	s.Blocks = int(blocks)
	structures.Put(key, s, s.sides[0].Held+s.sides[1].Held+64*len(s.matrices)+256)
	return s, nil
}

// Equal reports whether the structures are the same.
func (s *Structure) Equal(other *Structure) bool { return s.key == other.key }

// IsOdd reports whether the tensor anticommutes with others that are.
func (s *Structure) IsOdd() bool { return s.Group.IsOdd(s.Total) }

// A Block is the elements that have one sector of each leg.
type Block struct {
	Sectors, Strides []int
	Offset           int
}

func newBlock(rank int) *Block { return &Block{Sectors: make([]int, rank), Strides: make([]int, rank)} }

// visit calls f for each block, from the last to the first. It reuses the Block.
func (s *Structure) visit(f func(*Block)) {
	b := newBlock(len(s.Legs))
	for _, m := range slices.Backward(s.matrices) {
		each := func(offset int) {
			b.Offset = offset
			f(b)
		}
		s.sides[1].Visit(m.sector[1], b.Sectors[s.Split:], b.Strides[s.Split:], m.size[0], m.offset, func(offset int) {
			s.sides[0].Visit(m.sector[0], b.Sectors, b.Strides, 1, offset, each)
		})
	}
}

// Listed returns the sectors of each block, in lexicographic order.
func (s *Structure) Listed() (all [][]int, err error) {
	if err := hostmem.Check(bytesToPlan * float64(s.Blocks)); err != nil {
		return nil, err
	}
	s.visit(func(b *Block) { all = append(all, slices.Clone(b.Sectors)) })
	slices.SortFunc(all, slices.Compare)
	return all, nil
}

// Shape returns that of the block with the given sectors.
func (s *Structure) Shape(sectors []int) []int {
	shape := make([]int, len(sectors))
	for k, sector := range sectors {
		shape[k] = s.Legs[k].Sectors()[sector].Dim
	}
	return shape
}

// locate fills in where the allowed block with b's sectors lies.
func (s *Structure) locate(b *Block) {
	row, down := s.sides[0].Locate(b.Sectors[:s.Split], b.Strides, 1)
	m := &s.matrices[s.matrixOf[0][row]]
	_, across := s.sides[1].Locate(b.Sectors[s.Split:], b.Strides[s.Split:], m.size[0])
	b.Offset = m.offset + down + across
}

// place returns the position of a leg in the order to which the signs of fermions refer.
func (s *Structure) place(leg int) int {
	if leg < s.Split {
		return leg
	}
	return len(s.Legs) - 1 - (leg - s.Split)
}
