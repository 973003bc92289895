package count

import (
	"context"
	"fmt"
	"math"
	"math/big"
	"slices"

	"github.com/tfx/tfx/dotgeneral"
	"github.com/tfx/tfx/einsum"
	"github.com/tfx/tfx/network"
	"github.com/tfx/tfx/network/internal/build"
	"github.com/tfx/tfx/network/solve"
	"github.com/tfx/tfx/tensor"
)

// Weight returns the sum, over the assignments that satisfy f, of the product of the weights of
// their literals. It has the precision of a float64, and no bounds on its exponent.
func (f Formula) Weight(ctx context.Context, opts solve.Options) (*big.Float, error) {
	c, err := f.weighted()
	if err != nil {
		return nil, err
	}
	mantissa, exponent, err := solve.Contract(ctx, c, opts)
	if err != nil {
		return nil, err
	}
	x, err := build.Item[float64](mantissa)
	return new(big.Float).SetMantExp(big.NewFloat(x), exponent), err
}

// Count returns the number of assignments that satisfy f, whatever its weights.
//
// A contraction in floating point gives the size of the count, and the count itself if that is
// under 2^53. A larger one is put together from its residues modulo enough primes, on the same
// path. Each of those has its own checkpoint, whose name ends in a dot and its number, from 1.
func (f Formula) Count(ctx context.Context, opts solve.Options) (*big.Int, error) {
	f.Weights = nil
	c, err := f.Contraction()
	if err != nil {
		return nil, err
	}
	exact, err := solve.New(ctx, c, false, opts)
	if err != nil {
		return nil, err
	}
	factor, err := takeScalars(&exact.Network.Contraction)
	if err != nil {
		return nil, err
	}
	estimate, plan, err := estimate(ctx, exact)
	if err != nil {
		return nil, err
	}
	// No term is negative, so whatever contributes to a small count is small, and has not been rounded.
	count, _ := estimate.Int(nil)
	if count.BitLen() > 53 {
		if count, err = byResidues(ctx, exact, plan, count.BitLen()+1); err != nil {
			return nil, err
		}
	}
	return count.Mul(count, factor), nil
}

// takeScalars sets the scalar operands to 1 and returns their product, so that free variables and
// small components call for no primes.
func takeScalars(c *network.Contraction) (*big.Int, error) {
	product := big.NewInt(1)
	c.Tensors = slices.Clone(c.Tensors)
	for i, t := range c.Tensors {
		if t.Rank() == 0 {
			x, err := build.Item[int64](t)
			if err != nil {
				return nil, err
			}
			product.Mul(product, big.NewInt(x))
			c.Tensors[i] = tensor.Scalar(int64(1))
		}
	}
	return product, nil
}

// estimate contracts an integer network in float64.
func estimate(ctx context.Context, p solve.Problem) (_ *big.Float, plan *einsum.Plan, err error) {
	p.Options.Job.Scaled, p.Network.Tensors = true, slices.Clone(p.Network.Tensors)
	for i, t := range p.Network.Tensors {
		if p.Network.Tensors[i], err = t.Cast(tensor.Float64); err != nil {
			return nil, nil, err
		}
	}
	if plan, err = p.Plan(ctx); err != nil {
		return nil, nil, err
	}
	outcome, err := p.Options.Job.Run(ctx, plan, p.Network.Tensors...)
	if err != nil {
		return nil, nil, err
	}
	x, err := build.Item[float64](outcome.Value)
	return new(big.Float).SetMantExp(big.NewFloat(x), outcome.Exponent), plan, err
}

// byResidues returns the value of an integer network that has at most so many bits.
func byResidues(ctx context.Context, p solve.Problem, like *einsum.Plan, bits int) (*big.Int, error) {
	opts, checkpoint := &p.Options.Einsum, p.Options.Job.Checkpoint
	opts.Optimizer, opts.Saved, opts.Path, opts.Sliced = nil, nil, like.Tree().Path(), nil
	for _, label := range like.Tree().Sliced() {
		opts.Sliced = append(opts.Sliced, like.Labels()[label])
	}
	p.Options.Job.Scaled = false
	value, modulus, prime := new(big.Int), big.NewInt(1), big.NewInt(math.MaxInt64>>2+2)
	for run := 1; modulus.BitLen() <= bits; run++ {
		for prime.Sub(prime, big.NewInt(2)); !prime.ProbablyPrime(0); { // which is certain under 2^64
			prime.Sub(prime, big.NewInt(2))
		}
		if opts.Semiring = dotgeneral.Modulo(prime.Int64()); checkpoint != "" {
			p.Options.Job.Checkpoint = fmt.Sprint(checkpoint, ".", run)
		}
		outcome, err := p.Run(ctx)
		if err != nil {
			return nil, err
		}
		residue, err := build.Item[int64](outcome.Value)
		if err != nil {
			return nil, err
		}
		// Add the multiple of the modulus so far that gives this residue too.
		step := big.NewInt(residue)
		step.Sub(step, value).Mul(step, new(big.Int).ModInverse(modulus, prime)).Mod(step, prime)
		value.Add(value, step.Mul(step, modulus))
		modulus.Mul(modulus, prime)
	}
	return value, nil
}
