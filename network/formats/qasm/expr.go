package qasm

import (
	"math"
	"strconv"
)

// An expr is an expression in postfix order.
type expr []instruction

// An instruction is a function of one or two values, or else pushes a parameter or a constant.
type instruction struct {
	unary     func(x float64) float64
	binary    func(x, y float64) float64
	parameter int // from 1
	constant  float64
}

func (e expr) eval(parameters []float64) float64 {
	stack := make([]float64, 0, 8)
	for _, in := range e {
		switch top := len(stack) - 1; {
		case in.unary != nil:
			stack[top] = in.unary(stack[top])
		case in.binary != nil:
			stack = append(stack[:top-1], in.binary(stack[top-1], stack[top]))
		case in.parameter > 0:
			stack = append(stack, parameters[in.parameter-1])
		default:
			stack = append(stack, in.constant)
		}
	}
	return stack[0]
}

var functions = map[string]func(float64) float64{
	"sin": math.Sin, "cos": math.Cos, "tan": math.Tan, "exp": math.Exp, "ln": math.Log, "sqrt": math.Sqrt,
	"asin": math.Asin, "acos": math.Acos, "atan": math.Atan,
}

// A sign binds more tightly than a product and less than a power.
const signPrecedence = 3

var operators = map[string]struct {
	precedence, right int // right is the least precedence within the right operand
	apply             func(x, y float64) float64
}{
	"+": {1, 2, func(x, y float64) float64 { return x + y }},
	"-": {1, 2, func(x, y float64) float64 { return x - y }},
	"*": {2, 3, func(x, y float64) float64 { return x * y }},
	"/": {2, 3, func(x, y float64) float64 { return x / y }},
	"^": {4, 4, math.Pow},
}

// An exprParser reads one expression.
type exprParser struct {
	*lexer
	parameters map[string]int
	code       expr
}

func (p *exprParser) emit(in instruction) {
	if p.code = append(p.code, in); len(p.code) > maxTerms {
		p.failf("an expression is over the limit of %d terms", maxTerms)
	}
}

// parse reads as far as the operators have at least the given precedence.
func (p *exprParser) parse(precedence, depth int) {
	if depth > maxDepth {
		p.failf("an expression is nested over the limit of %d deep", maxDepth)
		return
	}
	p.operand(depth + 1)
	for op := operators[p.token]; op.precedence >= precedence; op = operators[p.token] {
		p.next()
		p.parse(op.right, depth+1)
		p.emit(instruction{binary: op.apply})
	}
}

func (p *exprParser) operand(depth int) {
	parameter, isParameter := p.parameters[p.token]
	switch function := functions[p.token]; {
	case isParameter:
		p.next()
		p.emit(instruction{parameter: parameter + 1})
	case p.accept("pi"):
		p.emit(instruction{constant: math.Pi})
	case p.accept("+"):
		p.parse(signPrecedence, depth)
	case p.accept("-"):
		p.parse(signPrecedence, depth)
		p.emit(instruction{unary: func(x float64) float64 { return -x }})
	case p.accept("("):
		p.parse(1, depth)
		p.expect(")")
	case function != nil:
		p.next()
		p.expect("(")
		p.parse(1, depth)
		p.expect(")")
		p.emit(instruction{unary: function})
	default:
		x, err := strconv.ParseFloat(p.token, 64)
		if err != nil || isName(p.token) {
			p.last = p.line
			p.unexpected("a finite number, pi or a parameter")
		}
		p.next()
		p.emit(instruction{constant: x})
	}
}
