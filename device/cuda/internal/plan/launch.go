package plan

import (
	"embed"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/tfx/tfx/internal/base/ints"
)

//go:embed kernels
var kernels embed.FS

// Entry is the name of the kernel in every source.
const Entry = "tfx"

// Source identifies a kernel. It holds no size or stride, so a plan of any length
// needs only a few.
type Source struct {
	Kind                         string // a file in kernels
	wide                         bool
	tensors, columns, axes, each int
	definitions                  string
	arithmetic                   arithmetic
}

// Text returns the kernel in CUDA C++.
func (s Source) Text() string {
	var text strings.Builder
	include := func(file string) {
		data, _ := kernels.ReadFile("kernels/" + file) // embedded, and named only by this package
		text.Write(data)
	}
	integer := "int"
	if s.wide {
		integer = "long long"
	}
	fmt.Fprintf(&text, "typedef %s Index;\ntypedef unsigned %[1]s Count;\n", integer)
	fmt.Fprintf(&text, "constexpr int TENSORS = %d, COLUMNS = %d, AXES = %d, EACH = %d;\n", s.tensors, s.columns, s.axes, s.each)
	include("scalar.cuh")
	if strings.Contains(s.definitions, "Complex") {
		include("complex.cuh")
	}
	include("nest.cuh")
	text.WriteString(s.arithmetic.constants())
	include("arithmetic.cuh")
	text.WriteString(s.arithmetic.definitions() + s.definitions)
	include(s.Kind + ".cu")
	return text.String()
}

// maxParameter is the most bytes that every driver passes to a kernel.
const maxParameter = 4096

var errTooLarge = errors.New("the operation needs more than the 2^31 blocks that a GPU can launch")

// launch is a kernel and the fields of Parameters in nest.cuh.
type launch struct {
	Source
	blocks  int
	options [6]int
	nests   [4]nest
}

func (b *builder) launch(l launch, tensors []Place) {
	l.wide, l.arithmetic = l.wide || b.Wide, b.arithmetic(tensors[0])
	head := make([]uint64, len(tensors)+1) // the addresses, then the factors
	for _, z := range []complex128{b.problem.Factor(), b.problem.Beta} {
		head = append(head, math.Float64bits(real(z)), math.Float64bits(imag(z)))
	}
	l.tensors, l.columns = len(tensors), max(l.columns, len(tensors))
	bytes, greatest := 4, uint64(math.MaxUint32)
	if l.wide {
		bytes, greatest = 8, math.MaxUint64
	}

	fields, rank := slices.Clone(l.options[:]), 0
	for _, n := range l.nests {
		fields = append(fields, rank, len(n), n.count())
		rank += len(n)
	}
	// Few sizes of the parameter mean few compilations, and a small one a quick launch.
	room := (maxParameter - 8*len(head) - bytes*len(fields)) / (bytes * (2 + l.columns))
	if l.axes = min(ints.RoundUp(max(rank, 1), 32), room); l.axes < max(rank, 1) {
		b.err = fmt.Errorf("one kernel cannot take %d operands over %d axes; compute the expression in parts", l.tensors-1, rank)
		return
	}
	if l.blocks > math.MaxInt32 {
		b.err = errTooLarge
		return
	}
	length := len(fields) + l.axes*(2+l.columns)
	for _, x := range slices.Concat(l.nests[:]...) {
		fields = append(append(fields, x.size, int(greatest/uint64(x.size))), x.step...)
		fields = append(fields, make([]int, l.columns-len(x.step))...)
	}

	parameter := slices.Concat(head, make([]uint64, ints.CeilDiv(length*bytes, 8)))
	for i, field := range fields {
		parameter[len(head)+i*bytes/8] |= uint64(field) & greatest << (i * bytes % 8 * 8)
	}
	b.Steps = append(b.Steps, Step{Tensors: tensors, Source: l.Source, Blocks: l.blocks, Parameter: parameter})
}

func boolean(b bool) int {
	if b {
		return 1
	}
	return 0
}
