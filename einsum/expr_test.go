package einsum_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/tfx/tfx/einsum"
	"github.com/tfx/tfx/tensor"
)

func TestParse(t *testing.T) {
	for text, want := range map[string]string{
		"":                    "->",
		",":                   ",->",
		"zk,kb":               "zk,kb->bz",
		"bA,a1":               "bA,a1->1Aab",
		"p,p,pq":              "p,p,pq->q",
		"iji":                 "iji->j",
		"k...z,k":             "k...z,k->...z",
		" a b\t,\nb -> a\r\n": "ab,b->a",
		"α×,×\U000e01f0":      "α×,×\U000e01f0->α\U000e01f0",
		"\ufffd":              "\ufffd->\ufffd",
		"i->...ii":            "i->...ii",
	} {
		if e, err := einsum.Parse(text); err != nil || e.String() != want {
			t.Errorf("%q: got %v, %v; want %s", text, e, err, want)
		}
	}
}

func TestSyntaxErrorsMarkTheFault(t *testing.T) {
	for _, marked := range []string{
		"ij,j|$", "α,β|_", "a|..b", "...|.", "a|. ..", "...a|...", "a->...a|...", "ab|-ba", "ab|- >a", "ab|>a",
		"a->a|->a", "a->a|,a", "ab->a|c", "a->|A", "a|\xff", "|(ab)",
	} {
		before, after, _ := strings.Cut(marked, "|")
		_, err := einsum.Parse(before + after)
		if e, ok := errors.AsType[*einsum.SyntaxError](err); !ok || e.Offset != len(before) || !errors.Is(err, einsum.ErrExpr) {
			t.Errorf("%q: got %v", marked, err)
		}
	}
	_, err := einsum.Parse(strings.Repeat("αβ,", 100) + "c?" + strings.Repeat(",d", 100))
	lines := strings.Split(err.Error(), "\n")
	if shown := []rune(lines[1]); len(shown) > 90 || shown[len(lines[2])-1] != '?' || !strings.Contains(lines[0], "character 302") {
		t.Errorf("got %v", err)
	}
}

func TestFromLabels(t *testing.T) {
	e, err := einsum.FromLabelsImplicit([][]int{{1000, 7, einsum.Ellipsis}, {7, 2}})
	if want := "[1000 7 ...],[7 2]->[... 2 1000]"; err != nil || e.String() != want {
		t.Errorf("got %v, %v; want %s", e, err, want)
	}
	for _, terms := range [][][]int{{{}}, {{-2}, {}}, {{-1, -1}, {}}, {{0}, {1}}, {{0}, {-1, 0, -1}}} {
		if _, err := einsum.FromLabels(terms[:len(terms)-1], terms[len(terms)-1]); !errors.Is(err, einsum.ErrExpr) {
			t.Errorf("%v: got %v", terms, err)
		}
	}
}

func counting(shape ...int) *tensor.Tensor {
	data := make([]int64, must(tensor.Zeros(tensor.Bool, shape...)).Len())
	for i := range data {
		data[i] = int64(i*i%11 - 4)
	}
	return must(tensor.FromColMajor(data, shape...))
}

func countingAll(shapes [][]int) (operands []*tensor.Tensor) {
	for _, shape := range shapes {
		operands = append(operands, counting(shape...))
	}
	return operands
}

func TestEllipsisIsShorthand(t *testing.T) {
	for _, c := range []struct {
		short, long string
		shapes      [][]int
	}{
		{"...ij,...jk", "abij,bjk->abik", [][]int{{2, 3, 4, 5}, {3, 5, 2}}},
		{"i...,i...->...", "ib,iab->ab", [][]int{{2, 3}, {2, 4, 3}}},
		{"i...i->i...", "iabi->iab", [][]int{{2, 3, 4, 2}}},
		{"...,...", "ab,ab->ab", [][]int{{3, 1}, {1, 4}}},
		{"...,...", ",ab->ab", [][]int{{}, {2, 3}}},
		{"i...j->ji", "ij->ji", [][]int{{2, 3}}},
		{"i->...i", "i->i", [][]int{{2}}},
		{"...i->i...i", "ai->iai", [][]int{{3, 2}}},
	} {
		operands := countingAll(c.shapes)
		if got, err := einsum.Contract(c.short, operands...); err != nil || !equal(got, must(einsum.Contract(c.long, operands...))) {
			t.Errorf("%s is not %s: got %v, %v", c.short, c.long, got, err)
		}
	}
}

func TestOperandErrorsNameTheCause(t *testing.T) {
	for _, c := range []struct {
		expr   string
		shapes [][]int
		want   string
	}{
		{"ij,jk", [][]int{{2, 3}, {4, 5}}, "label 'j' has size 3 in operand 0 (axis 1) but size 4 in operand 1 (axis 0)"},
		{"i,i,i", [][]int{{1}, {0}, {3}}, "size 0 in operand 1 (axis 0) but size 3 in operand 2"},
		{"i,ii", [][]int{{3}, {3, 1}}, "size 3 in operand 1 (axis 0) but size 1 in operand 1 (axis 1)"},
		{"i,ii", [][]int{{3}, {1, 3}}, "size 1 in operand 1 (axis 0) but size 3 in operand 1 (axis 1)"},
		{"...,...", [][]int{{2, 3}, {2}}, "label '...' has size 3 in operand 0 (axis 1) but size 2"},
		{"i,j,", [][]int{{2}, {2}}, "has 3 inputs, for 2 operands"},
		{"i", nil, "has 1 input, for 0 operands"},
		{"i", [][]int{{2, 3}}, `operand 0 has 2 axes, but its term "i" has 1 label`},
		{"ij...", [][]int{{2}}, "has 2 labels"},
		{"ij→ji", [][]int{{2, 2}}, "U+2192 '→' is a label"},
		{"i...->i", [][]int{{2, 1}}, `the output needs "..." too`},
	} {
		if _, err := einsum.Contract(c.expr, countingAll(c.shapes)...); !errors.Is(err, einsum.ErrOperand) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %s", c.expr, err, c.want)
		}
	}
}
