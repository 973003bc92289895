package dotgeneral_test

import (
	"errors"
	"fmt"
	"math"
	"testing"

	"github.com/tfx/tfx/dotgeneral"
	"github.com/tfx/tfx/tensor"
)

func ExampleSemiring() {
	s, _ := dotgeneral.ParseSemiring("max-plus")
	zero, _ := s.Zero(tensor.Float64)
	one, _ := s.One(tensor.Float64)
	fmt.Println(zero, one, dotgeneral.Modulo(7))
	// Output: -Inf 0 mod-7
}

func TestSemiringNames(t *testing.T) {
	for _, s := range []dotgeneral.Semiring{
		dotgeneral.Ordinary, dotgeneral.MaxPlus, dotgeneral.MinPlus, dotgeneral.MaxTimes, dotgeneral.LogSumExp,
		dotgeneral.Modulo(2), dotgeneral.Modulo(math.MaxInt64),
	} {
		if got, err := dotgeneral.ParseSemiring(s.String()); got != s || err != nil {
			t.Errorf("%v came back as %v, %v", s, got, err)
		}
	}
	for _, name := range []string{"", "maxplus", "mod-", "mod-1", "mod--3", "mod-9223372036854775808"} {
		if _, err := dotgeneral.ParseSemiring(name); !errors.Is(err, dotgeneral.ErrInvalid) {
			t.Errorf("%q gave %v", name, err)
		}
	}
	for _, p := range []int64{1, 0, -1, math.MinInt64} {
		if err := dotgeneral.Modulo(p).Check(tensor.Int64); !errors.Is(err, dotgeneral.ErrInvalid) {
			t.Errorf("a modulus of %d gave %v", p, err)
		}
	}
}

func TestKeysDiffer(t *testing.T) {
	x := []dotgeneral.Axis{{Size: 2, A: 1}}
	seen := map[string]int{}
	for i, p := range []dotgeneral.Problem{
		{}, {Kept: x}, {Summed: x}, {ConjA: true}, {ConjB: true}, {Beta: 1}, {Beta: 1i}, {Alpha: new(0i)}, {Alpha: new(1i)},
		{Semiring: dotgeneral.MaxPlus}, {Semiring: dotgeneral.Modulo(3)}, {Semiring: dotgeneral.Modulo(3), Beta: 1},
	} {
		key := string(p.AppendKey(nil))
		if j, found := seen[key]; found {
			t.Errorf("problems %d and %d have one key", j, i)
		}
		seen[key] = i
	}
}
