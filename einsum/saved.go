package einsum

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/tfx/tfx/internal/base/atomicfile"
	"github.com/tfx/tfx/internal/base/jsonfile"
	"github.com/tfx/tfx/internal/base/textfile"
	"github.com/tfx/tfx/pathopt"
)

const (
	planFormat  = "tfx plan"
	planVersion = 1
)

// SavedPlan is a path and slices from [Plan.Save], for [Options]. It suits every
// contraction of the same network: the operands must be in the same order, and
// joined by labels of the same sizes. The names of labels, the order of axes,
// diagonals, axes of size 1 and dtypes do not matter.
type SavedPlan struct{ file planFile }

type planHeader struct {
	Format  string `json:"format"`
	Version int    `json:"version"`
}

type planFile struct {
	planHeader
	Operands int          `json:"operands"`
	Labels   []savedLabel `json:"labels"`
	Path     [][]int      `json:"path"`
	Peak     float64      `json:"peak,omitzero"` // the memory limit it was made for, in elements
}

// savedLabel knows a label by what it does. Two that do the same can be swapped.
type savedLabel struct {
	On     []int `json:"on"` // the operands that have it, ascending
	Size   int   `json:"size"`
	Output bool  `json:"output,omitzero"`
	Sliced bool  `json:"sliced,omitzero"`
	id     int   // in a binding
}

func (l savedLabel) compare(other savedLabel) int {
	rank := func(l savedLabel) int {
		if l.Output {
			return 1
		}
		return 0
	}
	return cmp.Or(slices.Compare(l.On, other.On), rank(l)-rank(other), cmp.Compare(l.Size, other.Size))
}

func (l savedLabel) String() string {
	kind := "a summed label"
	if l.Output {
		kind = "an output label"
	}
	if len(l.On) > 8 {
		return fmt.Sprintf("%s of size %d on %d operands, the first %d", kind, l.Size, len(l.On), l.On[0])
	}
	return fmt.Sprintf("%s of size %d on operands %v", kind, l.Size, l.On)
}

// describe returns the labels that are not of size 1, sorted.
func (b *binding) describe() []savedLabel {
	labels := make([]savedLabel, len(b.sizes))
	for id, size := range b.sizes {
		labels[id] = savedLabel{Size: size, id: id}
	}
	for i, axes := range b.operands {
		for _, id := range distinct(axes) {
			labels[id].On = append(labels[id].On, i)
		}
	}
	for _, id := range distinct(b.output) {
		labels[id].Output = true
	}
	labels = slices.DeleteFunc(labels, func(l savedLabel) bool { return l.Size == 1 })
	slices.SortStableFunc(labels, savedLabel.compare)
	return labels
}

// Save writes the plan to a file as [WritePlan] does. An existing file is replaced whole
// or not at all.
func (p *Plan) Save(ctx context.Context, path string) error {
	return atomicfile.Write(ctx, path, func(w io.Writer) error { return WritePlan(w, p) })
}

// WritePlan writes a plan's network, path and slices, as JSON.
func WritePlan(w io.Writer, p *Plan) error {
	if p == nil || p.schedule == nil {
		return errNoPlan
	}
	text, err := p.marshal()
	if err == nil {
		_, err = w.Write(append(text, '\n'))
	}
	return err
}

func (p *Plan) marshal() ([]byte, error) {
	f := planFile{
		planHeader: planHeader{planFormat, planVersion},
		Operands:   len(p.operands),
		Labels:     p.schedule.describe(),
		Path:       p.tree.Path(),
		Peak:       min(p.allowance, 1e300) / float64(max(p.schedule.result.DType.Size(), 1)),
	}
	sliced := p.tree.Sliced()
	for i, l := range f.Labels {
		f.Labels[i].Sliced = has(sliced, l.id)
	}
	return jsonfile.Encode(f)
}

// LoadPlan reads a file from [Plan.Save]. [NewPlan] checks it against a network.
func LoadPlan(path string) (*SavedPlan, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close() //nolint:errcheck // it is only read
	s, err := ReadPlan(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return s, nil
}

// ReadPlan is like [LoadPlan] for what [WritePlan] wrote.
func ReadPlan(r io.Reader) (*SavedPlan, error) {
	text, err := textfile.Read(r)
	if err != nil {
		return nil, err
	}
	// The header comes first, as another version may have any other keys.
	s := new(SavedPlan)
	switch err = jsonfile.Decode(text, &s.file.planHeader); {
	case err != nil:
	case s.file.Format != planFormat:
		err = fmt.Errorf(`it lacks "format": %q`, planFormat)
	case s.file.Version != planVersion:
		err = fmt.Errorf("it is of version %d, and this tfx reads version %d", s.file.Version, planVersion)
	default:
		err = jsonfile.Decode(text, &s.file, json.RejectUnknownMembers(true))
		if err == nil && (s.file.Labels == nil || s.file.Path == nil || s.file.Peak < 0) {
			err = errors.New(`"labels" or "path" is missing, or "peak" is negative`)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrSavedPlan, err)
	}
	slices.SortStableFunc(s.file.Labels, savedLabel.compare)
	return s, nil
}

// apply returns the path, and the sliced labels as b numbers them.
func (s *SavedPlan) apply(e *Expr, b *binding) (path pathopt.Path, sliced []int, err error) {
	foreign := func(format string, args ...any) (pathopt.Path, []int, error) {
		return nil, nil, fmt.Errorf("%w: it was made for another network, %s", ErrSavedPlan, fmt.Sprintf(format, args...))
	}
	if s.file.Operands != len(b.operands) {
		return foreign("with %s, not %d", count(s.file.Operands, "operand"), len(b.operands))
	}
	saved, own := s.file.Labels, b.describe()
	for i := range max(len(saved), len(own)) {
		switch {
		case i == len(own) || i < len(saved) && saved[i].compare(own[i]) < 0:
			return foreign("with %v that this one lacks", saved[i])
		case i == len(saved) || saved[i].compare(own[i]) > 0:
			return foreign("without '%s', %v", e.name(b.written[own[i].id]), own[i])
		case saved[i].Sliced:
			sliced = append(sliced, own[i].id)
		}
	}
	if _, err := pathopt.NewTree(b.network(), s.file.Path); err != nil {
		return nil, nil, fmt.Errorf("%w: %w", ErrSavedPlan, err)
	}
	return s.file.Path, sliced, nil
}
