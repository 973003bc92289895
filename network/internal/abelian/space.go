package abelian

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"math"
	"runtime"
	"strings"
	"sync"
	"weak"
)

// A Sector is a run of basis states that have one charge.
type Sector struct {
	Charge Charge
	Dim    int
}

// A Space is a list of sectors. It never changes, and equal spaces are one pointer.
type Space struct {
	group   Group
	sectors []Sector
	starts  []int // of each sector, and then the size
	digest  digest
}

// A digest identifies a space in every process.
type digest [16]byte

var spaces sync.Map // from digest to weak.Pointer[Space]

// NewSpace returns the space with the given sectors, which it takes over.
func NewSpace(g *Group, sectors []Sector) (*Space, error) {
	s := &Space{group: *g, sectors: sectors, starts: make([]int, 1, len(sectors)+1)}
	text := g.AppendKey(nil)
	for k, sector := range sectors {
		if sector.Dim < 0 || sector.Dim > math.MaxInt/2-s.starts[k] {
			return nil, fmt.Errorf("the size of the sector %s is negative or too large: %d", g.Format(sector.Charge), sector.Dim)
		}
		s.starts = append(s.starts, s.starts[k]+sector.Dim)
		text = binary.AppendUvarint(g.AppendCharge(text, sector.Charge), uint64(sector.Dim))
	}
	sum := sha256.Sum256(text)
	s.digest = digest(sum[:])
	for own := weak.Make(s); ; {
		known, found := spaces.LoadOrStore(s.digest, own)
		if !found {
			runtime.AddCleanup(s, func(d digest) { spaces.CompareAndDelete(d, own) }, s.digest)
			return s, nil
		}
		if same := known.(weak.Pointer[Space]).Value(); same != nil {
			return same, nil
		}
		spaces.CompareAndDelete(s.digest, known)
	}
}

// IsValid reports whether s came from [NewSpace].
func (s *Space) IsValid() bool { return s != nil && s.starts != nil }

// Group returns the group of the charges.
func (s *Space) Group() *Group { return &s.group }

// Sectors returns the sectors, which must not be changed.
func (s *Space) Sectors() []Sector { return s.sectors }

// Start returns the position of a sector's first state.
func (s *Space) Start(sector int) int { return s.starts[sector] }

// Dim returns the number of states.
func (s *Space) Dim() int { return s.starts[len(s.sectors)] }

// SectorOf returns the sector that has a position.
func (s *Space) SectorOf(position int) (sector int) {
	for s.starts[sector+1] <= position {
		sector++
	}
	return sector
}

// Width returns the size of the sector in which a typical state lies.
func (s *Space) Width() (width float64) {
	for _, sector := range s.sectors {
		width += float64(sector.Dim) * float64(sector.Dim) / float64(max(s.Dim(), 1))
	}
	return width
}

func (s *Space) String() string {
	parts := make([]string, len(s.sectors))
	for k, sector := range s.sectors {
		parts[k] = fmt.Sprintf("%s: %d", s.group.Format(sector.Charge), sector.Dim)
	}
	return "{" + strings.Join(parts, "; ") + "}"
}

// AppendKey appends what identifies the group.
func (g *Group) AppendKey(key []byte) []byte {
	key = append(key, byte(g.count))
	for _, f := range g.Factors() {
		key = append(binary.AppendUvarint(key, uint64(len(f.Name))), f.Name...)
		key = appendBool(binary.AppendUvarint(key, uint64(f.Modulus)), f.Fermionic)
	}
	return key
}

// AppendCharge appends what identifies a charge within the group.
func (g *Group) AppendCharge(key []byte, q Charge) []byte {
	for _, x := range q[:g.count] {
		key = binary.AppendVarint(key, int64(x))
	}
	return key
}

func appendBool(key []byte, b bool) []byte {
	if b {
		return append(key, 1)
	}
	return append(key, 0)
}

// A Leg is a space with a direction. The charges of a leg that points in count negatively.
type Leg struct {
	*Space
	In bool
}

// Flip returns the leg that contracts with l.
func (l Leg) Flip() Leg { return Leg{l.Space, !l.In} }

// Flipped returns the legs that contract with the given ones.
func Flipped(legs []Leg) []Leg {
	flipped := make([]Leg, len(legs))
	for k, l := range legs {
		flipped[k] = l.Flip()
	}
	return flipped
}

// Charge returns what a sector adds to the charge of a block.
func (l Leg) Charge(sector int) Charge {
	if l.In {
		return l.group.Neg(l.sectors[sector].Charge)
	}
	return l.sectors[sector].Charge
}

// AppendKey appends what identifies the leg.
func (l Leg) AppendKey(key []byte) []byte { return appendBool(append(key, l.digest[:]...), l.In) }
