package device

import (
	"errors"
	"fmt"

	"github.com/tfx/tfx/dotgeneral"
	"github.com/tfx/tfx/tensor"
)

// Dot is b.Dot for a caller that may set the Semiring, Alpha or Beta of p. A back end that does
// not know those fields would ignore them, so unless its kernel comes from [Attest] with the same
// values, Dot returns an error that matches [errors.ErrUnsupported].
func Dot(b Backend, p dotgeneral.Problem, dst, left, right tensor.DType) (Kernel, error) {
	if b == nil {
		return nil, errors.New("device: the back end is nil")
	}
	k, err := b.Dot(p, dst, left, right)
	if err != nil || p.IsPlain() {
		return k, err
	}
	if a, ok := k.(*attested); ok && a.arithmetic == arithmeticOf(p) {
		return a.Kernel, nil
	}
	return nil, fmt.Errorf("device: %T does not attest to the semiring %v with alpha %v and beta %v: %w", b, p.Semiring, p.Factor(), p.Beta, errors.ErrUnsupported)
}

// Attest is how [Backend.Dot] returns a kernel that heeds the Semiring, Alpha and Beta of p.
func Attest(k Kernel, p dotgeneral.Problem) Kernel {
	if p.IsPlain() {
		return k
	}
	return &attested{k, arithmeticOf(p)}
}

type attested struct {
	Kernel
	arithmetic
}

type arithmetic struct {
	semiring    dotgeneral.Semiring
	alpha, beta complex128
}

func arithmeticOf(p dotgeneral.Problem) arithmetic { return arithmetic{p.Semiring, p.Factor(), p.Beta} }
