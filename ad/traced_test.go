package ad_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/tfx/tfx/ad"
	"github.com/tfx/tfx/einsum"
	"github.com/tfx/tfx/graph"
	"github.com/tfx/tfx/graph/engine"
	"github.com/tfx/tfx/tensor"
)

func TestFuncOf(t *testing.T) {
	if *onDevice {
		t.Skip("the function holds weights that are on the host")
	}
	weights := random(tensor.Float64, 1, 3, 3)
	f := func(x ...value) value {
		return einsum.Apply("ij,jk,k->i", x[0], weights, x[1].Sin()).Div(x[0].ShapeOf(0)).Pad(0, 1, 0)
	}
	args := values{random(tensor.Float64, 2, 2, 3), random(tensor.Float64, 3, 3)}
	for _, leaf := range []func(value) value{concrete, symbolic, data} {
		inputs := values{leaf(args[0]), leaf(args[1])}
		g := ad.FuncOf(values{f(inputs...), inputs[1]}, inputs)
		allNear(t, "the results", must(g(args...)), values{f(args...), args[1]}, 1e-14)
		checkVmap(t, "the function", g, args, like(4, args), like(7, args))
		checkDerivatives(t, "the function", g, args, 1)
	}
}

func TestFuncOfRefuses(t *testing.T) {
	x, v := graph.Input(tensor.Float64, 2), vector(1.0, 2)
	y := x.Neg()
	for want, c := range map[string]struct {
		inputs, args values
		kind         error
	}{
		"computed":                 {values{y}, values{v}, nil},
		"eager":                    {values{v}, values{v}, nil},
		"twice":                    {values{x, x}, values{v, v}, nil},
		"nil":                      {values{nil}, values{v}, nil},
		"2 arguments for 1 inputs": {values{x}, values{v, v}, nil},
		"is float32":               {values{x}, values{vector[float32](1, 2)}, tensor.ErrDType},
		"has shape [3]":            {values{x}, values{vector(1.0, 2, 3)}, tensor.ErrShape},
		"has shape []":             {values{x}, values{scalar(1.0)}, tensor.ErrShape},
	} {
		_, err := ad.FuncOf(values{y}, c.inputs)(c.args...)
		if err == nil || !strings.Contains(err.Error(), want) || c.kind != nil && !errors.Is(err, c.kind) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// mostAlive returns how many results of instructions a program needs at one time.
func mostAlive(p *engine.Program) (most int) {
	lastUse, step := map[int]int{}, 0
	for in := range p.View().Instructions() {
		for _, slot := range in.Inputs {
			lastUse[slot] = step
		}
		step++
	}
	alive, step := map[int]bool{}, 0
	for in := range p.View().Instructions() {
		for _, slot := range in.Outputs {
			alive[slot] = p.View().Meta(slot).Rank() > 0
		}
		n := 0
		for slot, large := range alive {
			if large && lastUse[slot] >= step {
				n++
			}
		}
		most, step = max(most, n), step+1
	}
	return most
}

func TestForwardModeKeepsNoHistory(t *testing.T) {
	alive := func(steps int) int {
		x, dx, w := graph.Input(tensor.Float64, 4), graph.Input(tensor.Float64, 4), graph.Input(tensor.Float64, 4, 4)
		results, tangents, err := ad.JVP(func(x value) value {
			for i := range steps {
				x = x.Greater(graph.Scalar(0)).Select(x.Sin(), w.Scale(float64(i)).MatMul(x))
			}
			return x
		}, values{x}, values{dx})
		if err != nil {
			t.Fatal(err)
		}
		return mostAlive(must(engine.Compile(results[0], tangents[0])))
	}
	if short, long := alive(3), alive(30); long != short {
		t.Errorf("3 steps keep %d values, and 30 keep %d", short, long)
	}
}

func TestForwardRuleMayCloseOverItsTrace(t *testing.T) {
	f := single(func(x ...value) value {
		y := x[0].Sin()
		return ad.Custom("exp", value.Exp, ad.Rules{
			JVP: func(_, _, tangents values) ([]value, error) { return values{tangents[0].Mul(y.Exp())}, nil },
		})(y)
	})
	x, v := values{vector(0.3, 0.7)}, values{vector(1.0, -2)}
	allNear(t, "the tangent", must(traced(concrete, jvp(f, 1), append(x, v...))), differences(f, x, v), 1e-8)
}
