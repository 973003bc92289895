package blocks

import (
	"fmt"

	"github.com/tfx/tfx/internal/base/strided"
	"github.com/tfx/tfx/internal/run/lower"
)

// An arrangement is another vector in which the blocks of a structure have their places.
type arrangement interface {
	len() int
	// locator returns a function that fills in the offset and the strides there of a block.
	locator(s *Structure) (func(b, there *Block), error)
	appendKey(key []byte) []byte
}

// regrouped is another structure. It has leg k of ours as its leg axes[k], where the first
// shifts[k] sectors, if shifts is not nil, are not ours.
type regrouped struct {
	*Structure
	axes, shifts []int
}

func (r regrouped) len() int { return r.Len }

func (r regrouped) locator(*Structure) (func(b, there *Block), error) {
	own := newBlock(len(r.axes))
	return func(b, there *Block) {
		for k, axis := range r.axes {
			if own.Sectors[axis] = b.Sectors[k]; r.shifts != nil {
				own.Sectors[axis] += r.shifts[k]
			}
		}
		r.locate(own)
		for k, axis := range r.axes {
			there.Strides[k] = own.Strides[axis]
		}
		there.Offset = own.Offset
	}, nil
}

func (r regrouped) appendKey(key []byte) []byte {
	return lower.AppendInts(lower.AppendInts(append(appendFlags(append(key, 'r'), r.shifts != nil), r.key...), r.axes...), r.shifts...)
}

// dense is a column-major tensor, with the zeros.
type dense struct{ length int }

func (d dense) len() int { return d.length }

func (dense) locator(s *Structure) (func(b, there *Block), error) {
	strides := strided.ColMajor(s.DenseShape())
	return func(b, there *Block) {
		there.Offset, there.Strides = 0, strides
		for k, sector := range b.Sectors {
			there.Offset += s.Legs[k].Start(sector) * strides[k]
		}
	}, nil
}

func (dense) appendKey(key []byte) []byte { return append(key, 'd') }

// listed is the blocks in the order of [Structure.Listed], each column-major.
type listed struct{ length int }

func (l listed) len() int { return l.length }

func (listed) locator(s *Structure) (func(b, there *Block), error) {
	all, err := s.Listed()
	offsets, end := make(map[string]int, len(all)), 0
	for _, sectors := range all {
		offsets[fmt.Sprint(sectors)] = end
		n, _ := strided.Count(s.Shape(sectors), 1)
		end += n
	}
	return func(b, there *Block) {
		there.Offset, there.Strides = offsets[fmt.Sprint(b.Sectors)], strided.ColMajor(s.Shape(b.Sectors))
	}, err
}

func (listed) appendKey(key []byte) []byte { return append(key, 'l') }

// signs says which blocks change sign in a copy. The zero value says none.
type signs struct {
	// places has the position of each leg in the other order of fermions, or is nil if that is the same.
	places []int
	// twisted has the legs whose odd sectors change sign.
	twisted []int
	negate  bool
}

// flips returns the function that says whether a block of s changes sign.
func (g signs) flips(s *Structure) func(*Block) bool {
	if !s.Group.IsGraded() {
		return func(*Block) bool { return g.negate }
	}
	odd := make([]bool, len(s.Legs))
	return func(b *Block) bool {
		flip := g.negate
		for k, sector := range b.Sectors {
			odd[k] = s.Group.IsOdd(s.Legs[k].Sectors()[sector].Charge)
			for j := 0; j < k && odd[k] && g.places != nil; j++ {
				flip = flip != (odd[j] && (s.place(j) < s.place(k)) != (g.places[j] < g.places[k]))
			}
		}
		for _, k := range g.twisted {
			flip = flip != odd[k]
		}
		return flip
	}
}

func (g signs) appendKey(key []byte) []byte {
	key = lower.AppendInts(lower.AppendInts(key, len(g.places), len(g.twisted)), g.places...)
	return appendFlags(lower.AppendInts(key, g.twisted...), g.negate)
}

func appendFlags(key []byte, flags ...bool) []byte {
	var bits byte
	for k, set := range flags {
		if set {
			bits |= 1 << k
		}
	}
	return append(key, bits)
}
