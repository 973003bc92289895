package cnf_test

import (
	"context"
	"fmt"
	"log"
	"strings"
	"testing"

	"github.com/tfx/tfx/network/count"
	"github.com/tfx/tfx/network/formats/cnf"
	"github.com/tfx/tfx/network/formats/internal/readtest"
	"github.com/tfx/tfx/network/solve"
)

func ExampleRead() {
	formula, err := cnf.Read(strings.NewReader("p cnf 3 2\n1 2 0\n-1 3 0\n"))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(formula.Count(context.Background(), solve.Options{}))
	// Output: 4 <nil>
}

const text = `c t wmc
c p weight 1 1/4 0
p cnf 4 3
c p weight 2 2.5e1 0
c p weight -2 -1
c p weight -3 0.99999999999999999999 0
c p show 1 2 3 4 0
1 -2
c independent of the line
3 0 0 2 2 -2 0
%
0
`

func TestRead(t *testing.T) {
	readtest.AsSaved(t, cnf.Read, text, count.Formula{Variables: 4, Clauses: [][]int{{1, -2, 3}, nil, {2, 2, -2}},
		Weights: map[int]float64{1: 0.25, -1: 0.75, 2: 25, -2: -1, 3: 1e-20, -3: 1}})
	readtest.AsSaved(t, cnf.Read, "p cnf 0 0\n", count.Formula{})
}

const head = "p cnf 2 1\n1 2 0\n"

var faults = map[string]string{
	"":                             "line 1: .*header",
	"1 2 0":                        "line 1: .*header",
	"p wcnf 1 1":                   "line 1: want",
	"p cnf 2000000 0":              "line 1: the number of variables",
	"p cnf 2 1\n1 3 0":             "line 2: a literal",
	"p cnf 2 1\n1 2":               "line 2: .*end with 0",
	"p cnf 2 2\n1 2 0":             "line 2: .*1 of the 2",
	head + "1 0":                   "line 3: .*more clauses",
	head + "p cnf 2 1":             "line 3: .*already",
	head + "c p show 1 0\nc":       "line 3: .*projected",
	head + "c p show 0":            "line 3: .*projected",
	head + "c ind 2 0":             "line 3: .*projected",
	"c t pmc\n" + head:             "line 1: .*projected",
	head + "w 1 0.5":               "line 3: .*c p weight",
	head + "c p weight 3 0.5 0":    "line 3: there is no literal 3",
	head + "c p weight 1 2 0":      "line 3: literal -1 needs",
	head + "c p weight 1 1/0 0":    "line 3: .*zero",
	head + "c p weight 1 0,5 0":    "line 3: .*number",
	head + "c p weight 1 1e-999 0": "line 3: .*range",
	head + "c p weight 1 1 0\nc p weight 1 0 0": "line 4: .*another weight",
}

func TestFaults(t *testing.T) { readtest.Refuses(t, cnf.Read, faults) }

func FuzzRead(f *testing.F) {
	readtest.Fuzz(f, cnf.Read, func(formula count.Formula) error {
		_, err := formula.Contraction()
		return err
	}, text, faults)
}
