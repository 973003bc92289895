package einsum

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/tfx/tfx/internal/base/hostmem"
)

// String describes the plan: its cost, its memory, its slices and each of its
// steps. In the steps, tensors are numbered from 0, operands first, and labels that
// are sliced or of size 1 are left out.
func (p *Plan) String() string {
	if p == nil || p.schedule == nil {
		return "no plan"
	}
	s, _ := p.body()
	var largest float64
	for _, labels := range s.labels[len(s.operands):max(len(s.labels)-1, len(s.operands))] {
		largest = max(largest, s.elements(labels))
	}
	head := fmt.Sprintf("expression\t%v\nresult\t%v\nmultiply-adds\t%s\nlargest intermediate\t%s elements\npeak memory\t%s, besides the operands",
		p.expr, p.schedule.result, number(p.multiplyAdds()), number(largest), hostmem.FormatBytes(p.PeakMemory()))
	if l := p.loop; l != nil {
		var wheels []string
		for _, wheel := range l.labels {
			wheels = append(wheels, fmt.Sprintf("%s=%d", p.expr.name(s.written[wheel.label]), wheel.size))
		}
		head += fmt.Sprintf("\nslices\t%s, %d at a time: %s", number(combinations(l.labels)), l.workers, strings.Join(wheels, " "))
	}
	return aligned(head) + "\n\n" + p.steps()
}

// steps returns the table of steps.
func (p *Plan) steps() string {
	s, runs := p.body()
	var table strings.Builder
	table.WriteString("step\tcontraction\tmultiply-adds\telements")
	if p.loop != nil {
		table.WriteString("\truns")
	}
	for i, st := range s.steps {
		id := len(s.operands) + i
		var ids, terms []string
		for _, input := range st.inputs {
			ids, terms = append(ids, fmt.Sprint(input)), append(terms, p.term(s, input))
		}
		fmt.Fprintf(&table, "\n%s->%d\t%s->%s\t%s\t%s",
			strings.Join(ids, ","), id, strings.Join(terms, ","), p.term(s, id), number(st.cost), number(s.elements(s.labels[id])))
		if p.loop != nil {
			table.WriteString("\t" + number(runs(i)))
		}
	}
	return aligned(table.String())
}

// aligned lines up the columns of a table whose cells end in tabs.
func aligned(table string) string {
	var out strings.Builder
	w := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	// Writes to a Builder cannot fail.
	_, _ = io.WriteString(w, table)
	_ = w.Flush()
	return out.String()
}

// term spells the labels of a tensor. Those of an intermediate are in no
// particular order, as the order in memory depends on the operands' strides.
func (p *Plan) term(s *schedule, id int) string {
	axes := s.labels[id]
	if id < len(s.operands) {
		axes = s.operands[id]
	} else if id == len(s.labels)-1 {
		axes = s.output
	}
	var written []int
	for _, label := range axes {
		if label != unit {
			written = append(written, s.written[label])
		}
	}
	return p.expr.spell(written)
}

func number(x float64) string {
	if x < 1e7 {
		return fmt.Sprintf("%.0f", x)
	}
	return fmt.Sprintf("%.3g", x)
}
