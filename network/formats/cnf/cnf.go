// Package cnf reads formulas in the DIMACS CNF format, with the weights of the model counting competition.
//
// A line "c p weight LITERAL WEIGHT 0" gives a decimal or a fraction such as 1/3. A variable with
// no weights has 1 for both literals. If only one has a weight w, it must be from 0 to 1, and the
// other gets 1-w. A line that starts with % ends the formula, as in SATLIB's files.
//
// It is an error to ask for a projected count, or to have more or fewer clauses than the header
// says. A formula may have a million variables and a million clauses.
package cnf

import (
	"io"
	"maps"
	"math"
	"math/big"
	"slices"
	"strings"

	"github.com/tfx/tfx/network/count"
	"github.com/tfx/tfx/network/formats/internal/words"
)

const maxClauses = 1_000_000

type reader struct {
	*words.Scanner
	formula  count.Formula
	header   int // its line, or 0
	clauses  int // as the header has it
	clause   []int
	weighted bool
	weights  map[int]weight
	shown    map[int]bool
	showLine int
}

type weight struct {
	value, complement float64
	line              int
}

// Read reads a formula. An error gives the line.
func Read(r io.Reader) (count.Formula, error) {
	s := reader{Scanner: words.NewScanner(r), weights: map[int]weight{}, shown: map[int]bool{}}
	for s.NextLine() && s.Rest()[0] != '%' {
		switch s.Rest()[0] {
		case 'c':
			s.comment()
		case 'p':
			s.problem()
		case 'w':
			s.Failf(`weights on "w" lines mean different things to different counters; write "c p weight LITERAL WEIGHT 0"`)
		case 'v':
			s.Failf(`a projected count, which a "vp" line asks for, is not supported`)
		default:
			s.literals()
		}
	}
	if s.finish(); s.Err != nil {
		return count.Formula{}, s.Err
	}
	return s.formula, nil
}

func (s *reader) problem() {
	if s.header > 0 {
		s.Failf("there is already a header, on line %d", s.header)
	}
	switch kind := s.Word("p") + " " + s.Word("the format"); kind {
	case "p cnf":
	case "p pcnf", "p pwcnf", "p wpcnf":
		s.Failf("a projected count is not supported")
	default:
		s.Failf(`want "p cnf", not %.40q`, kind)
	}
	s.header = s.Line
	s.formula.Variables = s.Int("the number of variables", 0, count.MaxVariables)
	s.clauses = s.Int("the number of clauses", 0, maxClauses)
	s.EndLine()
}

func (s *reader) literals() {
	if s.header == 0 {
		s.Failf(`want the header "p cnf VARIABLES CLAUSES", not %.40q`, s.Rest())
	}
	for s.More() {
		if literal := s.Int("a literal", -s.formula.Variables, s.formula.Variables); literal != 0 {
			s.clause = append(s.clause, literal)
			continue
		}
		if s.formula.Clauses, s.clause = append(s.formula.Clauses, s.clause), nil; len(s.formula.Clauses) > s.clauses {
			s.Failf("there are more clauses than the %d in the header", s.clauses)
		}
	}
}

// optional returns the next word of the line, if there is one.
func (s *reader) optional() string {
	if !s.More() {
		return ""
	}
	return s.Word("")
}

func (s *reader) comment() {
	if s.optional() != "c" {
		return
	}
	switch s.optional() {
	case "t":
		switch s.optional() {
		case "wmc":
			s.weighted = true
		case "pmc", "pwmc", "wpmc":
			s.Failf("a projected count is not supported")
		}
	case "ind":
		if strings.Trim(s.Rest(), "0123456789 \t") == "" {
			s.show()
		}
	case "p":
		switch s.optional() {
		case "show":
			s.show()
		case "weight":
			s.weight()
		}
	}
}

func (s *reader) show() {
	for s.showLine = s.Line; s.More(); {
		s.shown[s.Int("a variable of a projected count", 0, count.MaxVariables)] = true
	}
}

func (s *reader) weight() {
	const what, maxDigits = "the weight", 1000
	literal := s.Int("the literal", -count.MaxVariables, count.MaxVariables)
	word := s.Word(what)
	if len(word) > maxDigits {
		s.Failf("the weight is over the limit of %d digits", maxDigits)
	}
	exact := func(word string) *big.Rat {
		if s.Parse(what, word) != 0 && s.Err == nil {
			if x, ok := new(big.Rat).SetString(word); ok {
				return x
			}
		}
		return new(big.Rat)
	}
	above, below, fraction := strings.Cut(word, "/")
	x := exact(above)
	if fraction {
		if divisor := exact(below); divisor.Sign() == 0 {
			s.Failf("the weight %.40s divides by zero", word)
		} else {
			x.Quo(x, divisor)
		}
	}
	w := weight{line: s.Line}
	if w.value, _ = x.Float64(); x.Sign() != 0 && (math.Abs(w.value) < 0x1p-1022 || math.IsInf(w.value, 0)) {
		s.Failf("the weight %.40s is outside the range of a float64", word)
	}
	w.complement, _ = x.Sub(big.NewRat(1, 1), x).Float64() // exact, for weights close to 1
	if s.Rest() != "0" {
		s.EndLine()
	}
	if earlier, seen := s.weights[literal]; seen && earlier.value != w.value {
		s.Failf("literal %d has another weight on line %d", literal, earlier.line)
	}
	s.weights[literal], s.weighted = w, true
}

// finish checks what could not be before the end, since comments may come before the header.
func (s *reader) finish() {
	f := &s.formula
	switch {
	case s.header == 0:
		s.Failf(`the header "p cnf VARIABLES CLAUSES" is missing`)
	case s.clause != nil:
		s.Failf("the last clause does not end with 0")
	case len(f.Clauses) != s.clauses:
		s.Failf("the file ends after %d of the %d clauses in the header", len(f.Clauses), s.clauses)
	}
	for v := 1; v <= f.Variables && s.showLine > 0 && s.Err == nil; v++ {
		if !s.shown[v] {
			s.Line = s.showLine
			s.Failf("a projected count is not supported, and this one leaves out variable %d", v)
		}
	}
	if s.weighted {
		f.Weights = map[int]float64{}
	}
	for _, literal := range slices.Sorted(maps.Keys(s.weights)) {
		w := s.weights[literal]
		if s.Line = w.line; literal == 0 || max(literal, -literal) > f.Variables {
			s.Failf("there is no literal %d among %d variables", literal, f.Variables)
		}
		f.Weights[literal] = w.value
		if _, both := s.weights[-literal]; !both {
			if f.Weights[-literal] = w.complement; w.value < 0 || w.complement < 0 {
				s.Failf("literal %d needs a weight too, since that of %d is not from 0 to 1", -literal, literal)
			}
		}
	}
}
