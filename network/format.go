package network

import (
	"fmt"
	"strings"

	"github.com/tfx/tfx/internal/base/strided"
)

// maxPrintedBlocks keeps the printing of a large tensor short.
const maxPrintedBlocks = 16

func (t *Tensor) formatBlocks(f fmt.State, verb rune) {
	s := t.structure
	_, _ = fmt.Fprintf(f, "%v with the charge %s, in %d blocks of %d elements in all", t.value.DType(), s.Group.Format(s.Total), s.Blocks, s.Len)
	for _, l := range t.Legs() {
		_, _ = fmt.Fprintf(f, "\n%v %v", l, l.Index.Space())
	}
	all, err := s.Listed()
	if t.value.IsTraced() || err != nil {
		return
	}
	list, start := t.blocks().List(), 0
	for _, sectors := range all[:min(len(all), maxPrintedBlocks)] {
		charges, shape := make([]string, len(sectors)), s.Shape(sectors)
		for k, sector := range sectors {
			charges[k] = s.Group.Format(s.Legs[k].Sectors()[sector].Charge)
		}
		n, _ := strided.Count(shape, 1)
		_, _ = fmt.Fprintf(f, "\nblock %s\n", strings.Join(charges, " | "))
		list.Slice(0, start, start+n, 1).Reshape(shape...).Format(f, verb)
		start += n
	}
	if len(all) > maxPrintedBlocks {
		_, _ = fmt.Fprintf(f, "\nand %d more blocks", len(all)-maxPrintedBlocks)
	}
}
