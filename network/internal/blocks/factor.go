package blocks

import (
	"slices"

	"github.com/tfx/tfx/internal/base/lists"
	"github.com/tfx/tfx/internal/symbolic/opkit"
	"github.com/tfx/tfx/linalg"
	"github.com/tfx/tfx/network/internal/abelian"
)

// Factors is a tensor split between its rows and its columns. The bond is the last leg of Left,
// where it points in, and the first of Right. Its sectors are in order of charge.
type Factors struct {
	Left, Right Tensor
	Spectrum    value
}

// Join returns the tensors that have the factors of each of t's matrices, which may have no
// Spectrum. The total charge goes to the left one or to the right.
func (t Tensor) Join(parts []linalg.Factors, chargeLeft bool) (f Factors, err error) {
	side, totals := 0, [2]abelian.Charge{{}, t.Total}
	if chargeLeft {
		side, totals = 1, [2]abelian.Charge{t.Total, {}}
	}
	var kept []int // the matrices
	sectors := make([]abelian.Sector, len(parts))
	for k, p := range parts {
		if err := opkit.Failure([]value{p.Left, p.Right}); err != nil {
			return f, err
		}
		rank, _ := p.Left.Dim(1).Int()
		if sectors[k] = (abelian.Sector{Charge: t.sides[side].Sectors[t.matrices[k].sector[side]].Charge, Dim: rank}); rank > 0 {
			kept = append(kept, k)
		}
	}
	byCharge := slices.SortedFunc(slices.Values(kept), func(j, k int) int { return slices.Compare(sectors[j].Charge[:], sectors[k].Charge[:]) })
	bond, err := abelian.NewSpace(t.Group, lists.At(sectors, byCharge))
	if err != nil {
		return f, err
	}
	left, err := New(t.Group, append(slices.Clone(t.Legs[:t.Split]), abelian.Leg{Space: bond, In: true}), t.Split, totals[0])
	if err != nil {
		return f, err
	}
	right, err := New(t.Group, append([]abelian.Leg{{Space: bond}}, t.Legs[t.Split:]...), 1, totals[1])
	if err != nil {
		return f, err
	}
	f.Left = Tensor{left, concatenate(t.Value, lists.Map(kept, func(k int) value { return parts[k].Left }))}
	f.Right = Tensor{right, concatenate(t.Value, lists.Map(byCharge, func(k int) value { return parts[k].Right }))}
	if len(parts) == 0 {
		f.Spectrum = concatenate(t.Value, nil).Real()
	} else if parts[0].Spectrum != nil {
		f.Spectrum = concatenate(parts[0].Spectrum, lists.Map(byCharge, func(k int) value { return parts[k].Spectrum }))
	}
	return f, opkit.Failure([]value{f.Left.Value, f.Right.Value})
}
