// Package report writes what the path commands have found, as text, JSON and CSV.
package report

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/tfx/tfx/dotgeneral"
	"github.com/tfx/tfx/einsum"
	"github.com/tfx/tfx/internal/base/hostmem"
	"github.com/tfx/tfx/internal/base/ints"
	"github.com/tfx/tfx/network"
)

// maxListed is the most labels or steps that are spelt out on one line.
const maxListed = 16

// Path is the plan that was made for a network.
type Path struct {
	Network     network.Contraction
	Plan        *einsum.Plan
	Took        time.Duration
	Interrupted bool
}

// WriteText writes the figures, and a table of the dearest steps.
func (p *Path) WriteText(w io.Writer, steps uint) error {
	t, out := p.Plan.Tree(), new(strings.Builder)
	fmt.Fprintf(out, "network\t%s\n", Printable(p.Network.Name))
	fmt.Fprintf(out, "tensors\t%d, with %d labels\n", len(p.Network.Specs), len(p.Plan.Labels()))
	if s := p.Plan.Semiring(); s != dotgeneral.Ordinary {
		fmt.Fprintf(out, "semiring\t%v\n", s)
	}
	fmt.Fprintf(out, "multiply-adds\t%s\n", withPower(t.Log2Flops()))
	fmt.Fprintf(out, "largest intermediate\t%s elements\n", withPower(t.Log2Size()))
	if sliced := t.Sliced(); len(sliced) > 0 {
		fmt.Fprintf(out, "slices\t%s, over %s\n", withPower(t.Log2Slices()), p.list(sliced))
	}
	fmt.Fprintf(out, "peak memory\t%s in %v, besides the operands\n", hostmem.FormatBytes(p.Plan.PeakMemory()), p.Plan.Result().DType)
	fmt.Fprintf(out, "predicted time\t%s\n", Duration(p.Plan.Seconds()))
	fmt.Fprintf(out, "planned in\t%s\n", Duration(p.Took.Seconds()))
	if path := t.Path(); len(path) <= maxListed {
		fmt.Fprintf(out, "path\t%s\n", strings.ReplaceAll(fmt.Sprint(path), " ", ","))
	} else {
		fmt.Fprintf(out, "path\t%d steps, which --json lists\n", len(path))
	}
	if steps > 0 && !math.IsInf(t.Log2Flops(), -1) {
		p.dearest(out, steps)
	}
	return writeAligned(w, out.String())
}

func (p *Path) dearest(out *strings.Builder, n uint) {
	t := p.Plan.Tree()
	steps := t.Steps()
	order := ints.Range(len(steps))
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(steps[b].Log2Flops, steps[a].Log2Flops) })
	out.WriteString("\nstep\tshare\tmultiply-adds\telements\tresult\n")
	for _, i := range order[:min(n, uint(len(order)))] {
		st := steps[i]
		share := math.Exp2(st.Log2Flops + t.Log2Slices() - t.Log2Flops())
		fmt.Fprintf(out, "%s->%d\t%.1f%%\t%s\t%s\t%s\n", strings.ReplaceAll(strings.Trim(fmt.Sprint(st.Inputs), "[]"), " ", ","),
			len(p.Network.Specs)+i, 100*share, count(st.Log2Flops), count(st.Log2Size), p.list(st.Labels))
	}
}

func (p *Path) list(labels []int) string {
	if len(labels) > maxListed {
		return fmt.Sprintf("%d labels", len(labels))
	}
	var names []string
	written := p.Plan.Labels()
	for _, label := range labels {
		names = append(names, Printable(p.Network.Spell(written[label]).Text))
	}
	return "[" + strings.Join(names, " ") + "]"
}

// writeAligned lines up the columns of tables whose cells end in tabs.
func writeAligned(w io.Writer, tables string) error {
	aligned := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	if _, err := io.WriteString(aligned, tables); err != nil {
		return err
	}
	return aligned.Flush()
}
