// Package operand turns command-line arguments into tensors.
package operand

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tfx/tfx/cmd/tfx/internal/overflow"
	"github.com/tfx/tfx/cmd/tfx/internal/table"
	"github.com/tfx/tfx/dotgeneral"
	"github.com/tfx/tfx/einsum"
	"github.com/tfx/tfx/internal/base/hostmem"
	"github.com/tfx/tfx/tensor"
	"github.com/tfx/tfx/tensor/npy"
)

// Options say how to read operands.
type Options struct {
	// DType, if not 0, is what they are all converted to.
	DType tensor.DType
	// Semiring says which integers stand for infinities, which a conversion keeps.
	Semiring dotgeneral.Semiring
	// Terms has the labels of each. They tell a vector from a matrix of one column.
	Terms [][]int
	// Table returns how to read the table in a file.
	Table func(file string) table.Options
}

// List is the operands of a command. Their shapes are known at once, and the
// data of .npy files is read only by Load.
type List struct {
	Options
	sources  []*source // an array that is repeated has one source
	tables   []*source
	archives map[string]*npy.Archive
}

type source struct {
	arg    string
	spec   tensor.Spec
	load   func() (*tensor.Tensor, error)
	loaded *tensor.Tensor
	table  *table.Table // instead of the others, since it takes its shape from each use
}

func held(arg string, t *tensor.Tensor) *source { return &source{arg: arg, spec: t.Spec(), loaded: t} }

func (s *source) name() string {
	if s.arg == Stdin {
		return "standard input"
	}
	return shorten(s.arg)
}

// Open checks the operands that args name. The caller must close the list.
func Open(args []string, o Options) (*List, error) {
	l := &List{Options: o, archives: map[string]*npy.Archive{}}
	args, err := l.spread(args, len(o.Terms))
	known := map[string]*source{}
	for i := 0; i < len(args) && err == nil; i++ {
		s := known[args[i]]
		if s == nil {
			s = &source{arg: args[i]}
			known[s.arg], err = s, l.open(s)
		} else if s.arg == Stdin && s.table == nil {
			err = checkStdinEnded()
		}
		if err == nil {
			err = l.add(s)
		}
		if err != nil {
			err = fmt.Errorf("operand %d: %w", i, err)
		}
	}
	if err != nil {
		l.Close()
		return nil, err
	}
	return l, nil
}

// Hold returns the list of tensors that have been read already.
func Hold(tensors []*tensor.Tensor, o Options) (*List, error) {
	l := &List{Options: o}
	for i, t := range tensors {
		if err := l.add(held(fmt.Sprint("tensor ", i), t)); err != nil {
			return nil, err
		}
	}
	return l, nil
}

func (l *List) add(s *source) error {
	if s.table != nil {
		// The plan says so if there are too many operands.
		term := []int{einsum.Ellipsis}
		if i := len(l.sources); i < len(l.Terms) {
			term = l.Terms[i]
		}
		named := slices.DeleteFunc(slices.Clone(term), func(label int) bool { return label == einsum.Ellipsis })
		t, err := s.table.Shaped(len(named), len(named) < len(term))
		if err != nil {
			return fmt.Errorf("%s: %w", s.name(), err)
		}
		s = held(s.arg, t)
	}
	if l.DType != 0 && kind(l.DType) < kind(s.spec.DType) {
		return fmt.Errorf("converting %s from %v to %v would change its values", s.name(), s.spec.DType, l.DType)
	}
	l.sources = append(l.sources, s)
	return nil
}

// kind orders bool, integers, reals and complex numbers. A conversion within a
// kind or to a later one can only round, or be out of range.
func kind(d tensor.DType) int {
	return map[tensor.DType]int{tensor.Int32: 1, tensor.Int64: 1, tensor.Float32: 2, tensor.Float64: 2, tensor.Complex64: 3, tensor.Complex128: 3}[d]
}

func (l *List) open(s *source) (err error) {
	if member := archiveMember.FindStringSubmatch(s.arg); member != nil {
		return l.openMember(s, member[1], member[3])
	}
	if isLiteral(s.arg) {
		s.loaded, err = parseLiteral(s.arg)
		s.spec = s.loaded.Spec()
	} else if err = l.openFile(s); s.table != nil {
		l.tables = append(l.tables, s)
	}
	return err
}

// Tables returns the arguments that proved to be tables.
func (l *List) Tables() (args []string) {
	for _, s := range l.tables {
		args = append(args, s.arg)
	}
	return args
}

// Notes returns what the user should know of how the tables were read.
func (l *List) Notes() (notes []string) {
	for _, s := range l.tables {
		if len(s.table.Notes) > 0 {
			notes = append(notes, s.name()+": "+strings.Join(s.table.Notes, "; "))
		}
	}
	return notes
}

// Close releases the files.
func (l *List) Close() {
	for _, archive := range l.archives {
		_ = archive.Close() // they were only read
	}
}

// Specs returns the dtypes and shapes that Load will give.
func (l *List) Specs() []tensor.Spec {
	specs := make([]tensor.Spec, len(l.sources))
	for i, s := range l.sources {
		specs[i] = s.spec
		if l.DType != 0 {
			specs[i].DType = l.DType
		}
	}
	return specs
}

// Describe names operand i for a message.
func (l *List) Describe(i int) string {
	return fmt.Sprintf("%s, %v", l.sources[i].name(), l.sources[i].spec)
}

// Bytes returns the memory that the operands will take, besides any already read.
func (l *List) Bytes() (total float64) {
	counted := map[*source]bool{}
	for i, spec := range l.Specs() {
		if s := l.sources[i]; s.loaded == nil && !counted[s] {
			counted[s] = true
			total += hostmem.Bytes(spec.Shape, spec.DType.Size())
		}
	}
	return total
}

// Load reads the operands, unless they cannot fit in memory.
func (l *List) Load() ([]*tensor.Tensor, error) {
	// An original is there only while it is converted.
	var original float64
	for _, s := range l.sources {
		if s.loaded == nil && l.DType != 0 && l.DType != s.spec.DType {
			original = max(original, hostmem.Bytes(s.spec.Shape, s.spec.DType.Size()))
		}
	}
	if err := hostmem.Check(l.Bytes() + original); err != nil {
		return nil, fmt.Errorf("the operands: %w", err)
	}
	operands := make([]*tensor.Tensor, len(l.sources))
	for i, s := range l.sources {
		var err error
		if s.loaded == nil {
			s.loaded, err = s.load()
		}
		if err == nil && l.DType != 0 && s.loaded.DType() != l.DType {
			s.loaded, err = overflow.CastIn(l.Semiring, s.loaded, l.DType)
		}
		if err != nil {
			return nil, fmt.Errorf("operand %d: %w", i, err)
		}
		operands[i] = s.loaded
	}
	return operands, nil
}

func shorten(text string) string {
	const most = 80
	if runes := []rune(text); len(runes) > most {
		return string(runes[:most]) + "…"
	}
	return text
}
