package circuit

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"math"
	"math/big"
	"slices"
	"strings"

	"github.com/tfx/tfx/internal/base/hostmem"
	"github.com/tfx/tfx/network"
	"github.com/tfx/tfx/network/internal/build"
	"github.com/tfx/tfx/network/solve"
)

// Amplitude is ⟨Bits|C|0…0⟩ for a circuit C. It is Mantissa times 2^Exponent.
type Amplitude struct {
	Bits     string
	Mantissa complex128
	Exponent int
}

// Complex returns the amplitude, which is 0 if it is under the range of a float64.
func (a Amplitude) Complex() complex128 {
	return complex(math.Ldexp(real(a.Mantissa), a.Exponent), math.Ldexp(imag(a.Mantissa), a.Exponent))
}

// Probability returns the square of the amplitude's modulus, or nil if that is NaN.
func (a Amplitude) Probability() *big.Float {
	re, im := real(a.Mantissa), imag(a.Mantissa)
	if math.IsNaN(re) || math.IsNaN(im) {
		return nil
	}
	_, e := math.Frexp(max(math.Abs(re), math.Abs(im)))
	re, im = math.Ldexp(re, -e), math.Ldexp(im, -e)
	p := big.NewFloat(re*re + im*im)
	return p.SetMantExp(p, 2*(a.Exponent+e))
}

// CheckBits reports whether bits is a bitstring for the circuit. Character i is the state of
// qubit i: 0, 1, or * to leave it open.
func (c Circuit) CheckBits(bits string) error {
	for _, r := range bits {
		if r != '0' && r != '1' && r != '*' {
			return fmt.Errorf("a bitstring has only 0, 1 and *, not %q", r)
		}
	}
	if len(bits) != c.Qubits {
		return fmt.Errorf("the circuit has %d qubits, and the bitstring %d", c.Qubits, len(bits))
	}
	return nil
}

// Contraction returns the network for the amplitudes of some bitstrings, as [Circuit.CheckBits]
// describes them. All must leave the same qubits open. The result has an axis for the bitstrings,
// if there are several, and then one for each open qubit.
func (c Circuit) Contraction(bitstrings ...string) (network.Contraction, error) {
	if err := c.checkBatch(bitstrings); err != nil {
		return network.Contraction{}, err
	}
	var n build.Network[complex128]
	w := make(wires, c.Qubits)
	for q := range w {
		w[q] = n.Label(2)
		n.Add([]complex128{1, 0}, w[q])
	}
	for _, g := range c.Gates {
		n.Add(g.elements(), w.pass(g, n.Label)...)
	}
	// With one label for all the bitstrings, a path can put off meeting it, and so share the work.
	var batch, open []int
	if len(bitstrings) > 1 {
		batch = []int{n.Label(len(bitstrings))}
		n.Add(slices.Repeat([]complex128{1}, len(bitstrings)), batch...)
	}
	for q, label := range w {
		if bitstrings[0][q] == '*' {
			open = append(open, label)
			continue
		}
		choice := make([]complex128, 2*len(bitstrings))
		for i, bits := range bitstrings {
			choice[2*i+int(bits[q]-'0')] = 1
		}
		n.Add(choice, append(batch[:len(batch):len(batch)], label)...)
	}
	return n.Contraction(append(batch, open...)...)
}

func (c Circuit) checkBatch(bitstrings []string) error {
	if err := c.check(); err != nil {
		return err
	}
	if len(bitstrings) == 0 {
		return errors.New("there are no bitstrings")
	}
	for i, bits := range bitstrings {
		if err := c.CheckBits(bits); err != nil {
			return err
		}
		for q := range bits {
			if (bits[q] == '*') != (bitstrings[0][q] == '*') {
				return fmt.Errorf("bitstrings must leave the same qubits open, but the first and number %d differ on qubit %d", i+1, q)
			}
		}
	}
	return hostmem.Check(32 * float64(c.Qubits) * float64(len(bitstrings)))
}

// Amplitudes returns those of the bitstrings, in one contraction that shares work among them. They
// come in order, and the open qubits of each count up in binary. It is an error if one is not 0, but
// smaller than the largest by more than the range of a float64.
func (c Circuit) Amplitudes(ctx context.Context, bitstrings []string, opts solve.Options) (iter.Seq[Amplitude], error) {
	n, err := c.Contraction(bitstrings...)
	if err != nil {
		return nil, err
	}
	mantissa, exponent, err := solve.Contract(ctx, n, opts)
	if err == nil {
		err = hostmem.Check(16 * float64(mantissa.Len()))
	}
	if err != nil {
		return nil, err
	}
	values, err := build.RowMajor[complex128](mantissa)
	if err != nil {
		return nil, err
	}
	return func(yield func(Amplitude) bool) {
		each := len(values) / len(bitstrings)
		for i, value := range values {
			bits, rest := []byte(bitstrings[i/each]), i%each
			for q := len(bits) - 1; q >= 0; q-- {
				if bits[q] == '*' {
					bits[q], rest = '0'+byte(rest%2), rest/2
				}
			}
			if !yield(Amplitude{string(bits), value, exponent}) {
				return
			}
		}
	}, nil
}

// Amplitude returns that of one bitstring with no open qubits.
func (c Circuit) Amplitude(ctx context.Context, bits string, opts solve.Options) (a Amplitude, err error) {
	if strings.Contains(bits, "*") {
		return a, errors.New("a bitstring with * has several amplitudes; call Amplitudes")
	}
	all, err := c.Amplitudes(ctx, []string{bits}, opts)
	if err == nil {
		for a = range all {
			break
		}
	}
	return a, err
}
