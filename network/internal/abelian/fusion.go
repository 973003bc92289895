package abelian

import (
	"fmt"
	"math"
	"math/bits"
	"slices"

	"github.com/tfx/tfx/internal/base/cache"
)

// maxEdges bounds the sectors of a product of legs, times those of the next leg.
const maxEdges = 1 << 24

// Huge stands for any size of a sector that is as large or larger.
const Huge = math.MaxInt / 4

// A Fusion is the product of some legs, with one sector for each charge. It is built a leg at
// a time, so that its size follows the number of charges and not that of their combinations.
//
// Within a sector, states are in the order of the last leg's sectors. Within each of those, the
// product of the other legs varies fastest. Neither that order nor the numbering of the
// sectors changes if all the legs are flipped.
type Fusion struct {
	// Sectors must not be changed.
	Sectors []Sector
	// Blocks has, for each sector, the number of ways to choose one sector of every leg.
	Blocks []float64
	// Held is about the bytes that it takes.
	Held int

	// slots is a hash table of the sectors' numbers, plus one. A map would take most of the time of planning.
	slots []int32
	// prefixes[k] is the product of the first k legs. It ends with this one.
	prefixes []*Fusion
	// edges has an entry for each sector of the last leg and, faster, each of the prefix.
	edges []edge
	// last has the last of the edges into each sector.
	last []int32
}

// An edge says where a sector of a prefix, times one of the next leg, lies in their product.
type edge struct {
	to       int32
	previous int32 // into the same sector, or -1
	offset   int
}

var (
	nothing = newNothing()
	fusions = cache.New[*Fusion](2 << 20)
)

func newNothing() *Fusion {
	f := &Fusion{Sectors: []Sector{{Dim: 1}}, Blocks: []float64{1}}
	f.rehash(2)
	f.prefixes = []*Fusion{f}
	return f
}

// Fuse returns the product of legs that have one group.
func Fuse(legs []Leg) (f *Fusion, err error) {
	f = nothing
	key := make([]byte, 0, 128)
	for _, leg := range legs {
		key = leg.AppendKey(key)
		next, known := fusions.Get(key)
		if !known {
			if next, err = f.times(leg); err != nil {
				return nil, err
			}
			fusions.Put(key, next, next.Held-f.Held)
		}
		f = next
	}
	return f, nil
}

func (f *Fusion) times(leg Leg) (*Fusion, error) {
	n := len(f.Sectors)
	if n*len(leg.sectors) > maxEdges {
		return nil, fmt.Errorf("an index with %d sectors and others with %d charges have over %d combinations", len(leg.sectors), n, maxEdges)
	}
	room := min(n*len(leg.sectors), 2*(n+len(leg.sectors)))
	p := &Fusion{Sectors: make([]Sector, 0, room), Blocks: make([]float64, 0, room), last: make([]int32, 0, room), edges: make([]edge, n*len(leg.sectors))}
	p.rehash(2 * room)
	p.prefixes = append(slices.Clip(f.prefixes), p)
	for s, sector := range leg.sectors {
		added := leg.Charge(s)
		for from := 0; from < n && sector.Dim > 0; from++ {
			before := &f.Sectors[from]
			q := leg.group.Add(before.Charge, added)
			slot := p.slot(&q)
			to := *slot - 1
			if to < 0 {
				to, p.Sectors, p.Blocks, p.last = int32(len(p.Sectors)), append(p.Sectors, Sector{Charge: q}), append(p.Blocks, 0), append(p.last, -1)
				if *slot = to + 1; 2*len(p.Sectors) > len(p.slots) {
					p.rehash(4 * len(p.Sectors))
				}
			}
			e, dim := s*n+from, &p.Sectors[to].Dim
			p.edges[e], p.last[to] = edge{to, p.last[to], *dim}, int32(e)
			p.Blocks[to] += f.Blocks[from]
			if float64(before.Dim)*float64(sector.Dim) >= Huge {
				*dim = Huge
			} else {
				*dim = min(*dim+before.Dim*sector.Dim, Huge)
			}
		}
	}
	p.Held = f.Held + 16*len(p.edges) + 64*cap(p.Sectors) + 8*len(p.prefixes) + 256
	return p, nil
}

// rehash makes a table with more slots than the given number.
func (f *Fusion) rehash(slots int) {
	f.slots = make([]int32, 1<<bits.Len(uint(slots)))
	for k := range f.Sectors {
		*f.slot(&f.Sectors[k].Charge) = int32(k + 1)
	}
}

// slot returns the one that has a charge, or the empty one where it would go.
func (f *Fusion) slot(q *Charge) *int32 {
	var hash uint64
	for _, x := range q {
		hash = (hash + uint64(x)) * 0x9e3779b97f4a7c15
	}
	for k := hash >> 32; ; k++ {
		if slot := &f.slots[k&uint64(len(f.slots)-1)]; *slot == 0 || f.Sectors[*slot-1].Charge == *q {
			return slot
		}
	}
}

// Find returns the sector with a charge.
func (f *Fusion) Find(q Charge) (sector int, found bool) {
	sector = int(*f.slot(&q)) - 1
	return sector, sector >= 0
}

// Locate says where the block with the given sector of each leg lies, none of which may be
// empty. It fills in the step along each leg, which like the offset is a multiple of unit.
func (f *Fusion) Locate(sectors, strides []int, unit int) (sector, offset int) {
	for k, s := range sectors {
		before := f.prefixes[k].Sectors
		e := f.prefixes[k+1].edges[s*len(before)+sector]
		strides[k], sector, offset = unit*before[sector].Dim, int(e.to), offset+e.offset
	}
	return sector, unit * offset
}

// Visit fills in the sectors and strides of each block of a sector in turn, as [Fusion.Locate]
// has them, and calls visit with its offset. It goes from the last block to the first.
func (f *Fusion) Visit(sector int, sectors, strides []int, unit, offset int, visit func(offset int)) {
	k := len(f.prefixes) - 2
	if k < 0 {
		visit(offset)
		return
	}
	before := f.prefixes[k]
	for e := int(f.last[sector]); e >= 0; e = int(f.edges[e].previous) {
		from := e % len(before.Sectors)
		sectors[k], strides[k] = e/len(before.Sectors), unit*before.Sectors[from].Dim
		before.Visit(from, sectors, strides, unit, offset+unit*f.edges[e].offset, visit)
	}
}
