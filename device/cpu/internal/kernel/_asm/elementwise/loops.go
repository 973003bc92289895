package elementwise

import (
	"math"
	"slices"
)

// repeat names the loop that fills an array with one element.
const repeat = "Repeat"

func allLoops() []loop {
	return slices.Concat(realLoops(f32), realLoops(f64), complexLoops(c64, f32), complexLoops(c128, f64), []loop{
		oneArgument("Cast", f64, f32, double, same),
		oneArgument("Cast", f32, f64, double, same),
		partial(oneArgument("Sin", f32, f32, double, func(p *pass, x vec) vec { return p.coarseSine(x, 0) })),
		partial(oneArgument("Cos", f32, f32, double, func(p *pass, x vec) vec { return p.coarseSine(x, 1) })),
		partial(oneArgument("Sin", f64, f64, double, func(p *pass, x vec) vec { return p.sine(x, 0) })),
		partial(oneArgument("Cos", f64, f64, double, func(p *pass, x vec) vec { return p.sine(x, 1) })),
	})
}

func same(_ *pass, x vec) vec { return x }

func partial(l loop) loop {
	l.partial = true
	return l
}

func oneArgument(name string, dst, arg dtype, within format, f func(*pass, vec) vec) loop {
	return loop{name: name, dst: dst, args: []dtype{arg}, within: within, body: func(p *pass, dst array, args []array) {
		p.store(dst, f(p, p.load(args[0])))
	}}
}

func realLoops(t dtype) []loop {
	of := func(name string, dst dtype, args []dtype, body func(*pass, array, []array)) loop {
		return loop{name: name, dst: dst, args: args, within: t.format, body: body}
	}
	unary := func(name string, f func(*pass, vec) vec) loop { return oneArgument(name, t, t, t.format, f) }
	binary := func(name string, f func(p *pass, x, y vec) vec) loop {
		return of(name, t, []dtype{t, t}, func(p *pass, dst array, args []array) {
			p.store(dst, f(p, p.load(args[0]), p.load(args[1])))
		})
	}
	comparison := func(name string, how predicate) loop {
		return of(name, boolean, []dtype{t, t}, func(p *pass, dst array, args []array) {
			p.storeBools(dst, p.compare(p.load(args[0]), how, p.load(args[1])))
		})
	}
	return []loop{
		binary("Add", (*pass).add), binary("Sub", (*pass).sub), binary("Mul", (*pass).mul), binary("Div", (*pass).div),
		binary("Max", (*pass).larger), binary("Min", (*pass).smaller),
		comparison("Equal", equal), comparison("NotEqual", notEqual), comparison("Less", less), comparison("LessEqual", lessEqual),
		unary("Neg", (*pass).neg), unary("Abs", (*pass).abs), unary("Sign", (*pass).sign), unary("Sqrt", (*pass).sqrt),
		unary("Exp", (*pass).exp), unary("Expm1", (*pass).expm1), unary("Log", (*pass).log), unary("Log1p", (*pass).log1p),
		unary("Tanh", (*pass).tanh),
		oneArgument("Rsqrt", t, t, double, func(p *pass, x vec) vec { return p.div(p.constant(1), p.sqrt(x)) }),
		of("Select", t, []dtype{boolean, t, t}, func(p *pass, dst array, args []array) {
			p.store(dst, p.choose(p.loadBools(args[0]), p.load(args[1]), p.load(args[2])))
		}),
		of("Cast", t, []dtype{boolean}, func(p *pass, dst array, args []array) {
			p.store(dst, p.choose(p.loadBools(args[0]), p.constant(1), p.constant(0)))
		}),
		of(repeat, t, []dtype{t}, func(p *pass, dst array, args []array) { p.store(dst, p.broadcast(args[0].at)) }),
	}
}

// smaller takes the minimum both ways round. The two differ only for zeros or
// NaN, and then the union of their bits is -0 or NaN.
func (p *pass) smaller(x, y vec) vec { return p.or(p.atMost(x, y), p.atMost(y, x)) }

// larger is like smaller, but the sign must be set in both.
func (p *pass) larger(x, y vec) vec {
	a, b := p.atLeast(x, y), p.atLeast(y, x)
	return p.xor(p.or(a, b), p.and(p.xor(a, b), p.signBit()))
}

func (p *pass) sign(x vec) vec {
	zero := p.constant(0)
	unit := p.or(p.and(x, p.signBit()), p.constant(1))
	magnitude := p.abs(x)
	return p.choose(p.compare(zero, less, magnitude), unit, magnitude)
}

// complexLoops compute in double precision, as Go does.
func complexLoops(t, part dtype) []loop {
	binary := func(name string, f func(p *pass, a, b, c, d vec) (re, im vec)) loop {
		return loop{name: name, dst: t, args: []dtype{t, t}, within: double, body: func(p *pass, dst array, args []array) {
			a, b := p.loadParts(args[0])
			c, d := p.loadParts(args[1])
			re, im := f(p, a, b, c, d)
			p.storeParts(dst, re, im)
		}}
	}
	toReal := func(name string, f func(p *pass, re, im vec) vec) loop {
		return loop{name: name, dst: part, args: []dtype{t}, within: double, body: func(p *pass, dst array, args []array) {
			re, im := p.loadParts(args[0])
			p.store(dst, p.inOrder(f(p, re, im)))
		}}
	}
	div := func(p *pass, a, b, c, d vec) (re, im vec) { return p.complexDiv(a, b, c, d, part.format) }
	return []loop{
		binary("Mul", (*pass).complexMul), partial(binary("Div", div)),
		partial(toReal("Abs", (*pass).modulus)),
		toReal("Real", func(_ *pass, re, _ vec) vec { return re }),
		toReal("Imag", func(_ *pass, _, im vec) vec { return im }),
		{name: "Conj", dst: t, args: []dtype{t}, within: double, body: func(p *pass, dst array, args []array) {
			re, im := p.loadParts(args[0])
			p.storeParts(dst, re, p.neg(im))
		}},
	}
}

// complexMul fuses nothing, so that a number times its conjugate is real.
func (p *pass) complexMul(a, b, c, d vec) (re, im vec) {
	return p.sub(p.mul(a, c), p.mul(b, d)), p.add(p.mul(a, d), p.mul(b, c))
}

// complexDiv divides a+bi by c+di by Smith's method, which squares nothing. It leaves
// operands so far from 1 that a step may be out of range, which those from single
// precision never are, and quotients that come out as NaN, since some should be zero or infinite.
func (p *pass) complexDiv(a, b, c, d vec, from format) (re, im vec) {
	sizeC, sizeD := p.abs(c), p.abs(d)
	swap := p.compare(sizeC, less, sizeD)
	if from == double {
		above, below := p.add(p.abs(a), p.abs(b)), p.add(sizeC, sizeD)
		p.leaveIf(p.compare(p.add(above, below), notLess, p.constant(0x1p340)))
		// One bit less makes a dividend of 0 a NaN, which is passed over.
		least := p.atMost(below, p.addBits(above, p.bits(math.MaxUint64)))
		p.leaveIf(p.compare(least, less, p.constant(0x1p-340)))
	}
	a, b = p.choose(swap, b, a), p.choose(swap, a, b)
	c, d = p.choose(swap, d, c), p.choose(swap, c, d)
	ratio := p.div(d, c)
	denominator, scaled := p.add(c, p.mul(ratio, d)), p.mul(a, ratio)
	re = p.div(p.add(a, p.mul(b, ratio)), denominator)
	im = p.div(p.choose(swap, p.sub(scaled, b), p.sub(b, scaled)), denominator)
	if from != double {
		p.leaveIf(p.compare(re, unordered, im))
	}
	return re, im
}

// modulus leaves the numbers whose squares overflow or underflow, but not zero.
func (p *pass) modulus(re, im vec) vec {
	square, one := p.mulAdd(re, re, p.mul(im, im)), p.constant(1)
	p.leaveIf(p.compare(square, notLess, p.constant(math.Inf(1))))
	isZero := p.compare(p.or(re, im), equal, p.constant(0))
	p.leaveIf(p.compare(p.choose(isZero, one, square), less, p.constant(0x1p-960)))
	return p.sqrt(square)
}
