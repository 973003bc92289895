package contract

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/tfx/tfx/dotgeneral"
	"github.com/tfx/tfx/internal/base/hostmem"
	"github.com/tfx/tfx/internal/base/lists"
)

// String describes the cost, the memory, the slices and the steps.
func (p *Plan) String() string {
	if p.Tree == nil {
		return "no plan"
	}
	s, _ := p.body()
	var largest float64
	for _, labels := range s.Labels[len(s.Operands):max(len(s.Labels)-1, len(s.Operands))] {
		largest = max(largest, s.Elements(labels))
	}
	head := fmt.Sprintf("expression\t%v\nresult\t%v\nmultiply-adds\t%s\nlargest intermediate\t%s elements\npeak memory\t%s, besides the operands",
		p.Notation, p.Result, number(p.MultiplyAdds()), number(largest), hostmem.FormatBytes(p.Peak))
	if p.Semiring != dotgeneral.Ordinary {
		head += fmt.Sprint("\nsemiring\t", p.Semiring)
	}
	if l := p.loop; l != nil {
		var sizes []string
		for _, sliced := range l.Labels {
			sizes = append(sizes, fmt.Sprintf("%s=%d", p.Notation.Name(s.Written[sliced.Label]), sliced.Size))
		}
		head += fmt.Sprintf("\nslices\t%s, %d at a time: %s", number(Combinations(l.Labels)), l.workers, strings.Join(sizes, " "))
	}
	return aligned(head) + "\n\n" + p.StepTable()
}

// StepTable returns the table of steps.
func (p *Plan) StepTable() string {
	s, runs := p.body()
	var table strings.Builder
	table.WriteString("step\tcontraction\tmultiply-adds\telements")
	if p.loop != nil {
		table.WriteString("\truns")
	}
	for i, st := range s.Steps {
		id := len(s.Operands) + i
		var ids, terms []string
		for _, input := range st.Inputs {
			ids, terms = append(ids, fmt.Sprint(input)), append(terms, p.term(s, input))
		}
		fmt.Fprintf(&table, "\n%s->%d\t%s->%s\t%s\t%s",
			strings.Join(ids, ","), id, strings.Join(terms, ","), p.term(s, id), number(st.cost), number(s.Elements(s.Labels[id])))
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
func (p *Plan) term(s *Schedule, id int) string {
	axes := s.Labels[id]
	if id < len(s.Operands) {
		axes = s.Operands[id]
	} else if id == len(s.Labels)-1 {
		axes = s.Output
	}
	return p.Notation.Spell(lists.At(s.Written, WithoutUnits(axes)))
}

func number(x float64) string {
	if x < 1e7 {
		return fmt.Sprintf("%.0f", x)
	}
	return fmt.Sprintf("%.3g", x)
}
