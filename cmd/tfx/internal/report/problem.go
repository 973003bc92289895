package report

import (
	"fmt"
	"io"
	"math"
	"math/big"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/tfx/tfx/einsum"
	"github.com/tfx/tfx/internal/base/hostmem"
	"github.com/tfx/tfx/network"
	"github.com/tfx/tfx/pathopt"
)

// ProblemVersion is that of the JSON of tfx circuit, tfx infer and tfx count.
const ProblemVersion = 1

// Decimal spells a finite number to so many digits, or with -1 to all those of a float64. Its
// exponent may be of any size.
func Decimal(x *big.Float, digits int) string {
	if x.Sign() == 0 {
		return "0"
	}
	exponent := x.MantExp(nil)
	if -1021 <= exponent && exponent <= 1024 {
		f, _ := x.Float64()
		return strconv.FormatFloat(f, 'g', digits, 64)
	}
	// Float.Text would take time quadratic in the exponent.
	tens := int(float64(exponent) * math.Log10(2))
	scaled, power := new(big.Float).SetPrec(128).Set(x), big.NewFloat(10).SetPrec(128)
	for n := max(tens, -tens); n > 0; n /= 2 {
		if n%2 == 1 && tens > 0 {
			scaled.Quo(scaled, power)
		} else if n%2 == 1 {
			scaled.Mul(scaled, power)
		}
		power.Mul(power, power)
	}
	f, _ := scaled.Float64()
	mantissa, rest, _ := strings.Cut(strconv.FormatFloat(f, 'e', max(digits-1, -1), 64), "e")
	more, _ := strconv.Atoi(rest)
	return fmt.Sprintf("%se%+d", mantissa, tens+more)
}

// Cost is that of a network along a tree.
type Cost struct {
	Tensors   int     `json:"tensors"`
	Log2Flops float64 `json:"log2_flops"`
	Log2Size  float64 `json:"log2_size"`
}

// NewCost returns the cost of c.
func NewCost(c network.Contraction, tree *pathopt.Tree) Cost {
	return Cost{len(c.Specs), max(tree.Log2Flops(), 0), max(tree.Log2Size(), 0)}
}

// Simplification is what it has done to a cost.
type Simplification struct {
	Version int  `json:"version"`
	Before  Cost `json:"before"`
	After   Cost `json:"after"`
}

// WriteText writes a table, and the time and memory of the plan for the simplified network.
func (s Simplification) WriteText(w io.Writer, plan *einsum.Plan) error {
	text := "\ttensors\tmultiply-adds\tlargest tensor\n"
	for i, c := range []Cost{s.Before, s.After} {
		text += fmt.Sprintf("%s\t%d\t%s\t%s\n", []string{"as read", "simplified"}[i], c.Tensors, withPower(c.Log2Flops), withPower(c.Log2Size))
	}
	text += fmt.Sprintf("A contraction takes about %s and %s; slices: %s\n",
		Duration(plan.Seconds()), hostmem.FormatBytes(plan.PeakMemory()), count(plan.Tree().Log2Slices()))
	table := tabwriter.NewWriter(w, 0, 0, 3, ' ', 0)
	if _, err := io.WriteString(table, text); err != nil {
		return err
	}
	return table.Flush()
}
