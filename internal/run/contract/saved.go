package contract

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/tfx/tfx/internal/base/jsonfile"
	"github.com/tfx/tfx/internal/base/textfile"
	"github.com/tfx/tfx/pathopt"
)

const (
	planFormat  = "tfx plan"
	planVersion = 1
)

// SavedPlan is a path and slices, for any contraction of one network.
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
func (b *Binding) describe() []savedLabel {
	labels := make([]savedLabel, len(b.Sizes))
	for id, size := range b.Sizes {
		labels[id] = savedLabel{Size: size, id: id}
	}
	for i, axes := range b.Operands {
		for _, id := range Distinct(axes) {
			labels[id].On = append(labels[id].On, i)
		}
	}
	for _, id := range Distinct(b.Output) {
		labels[id].Output = true
	}
	labels = slices.DeleteFunc(labels, func(l savedLabel) bool { return l.Size == 1 })
	slices.SortStableFunc(labels, savedLabel.compare)
	return labels
}

// Marshal returns the network, the path and the slices, as JSON.
func (p *Plan) Marshal() ([]byte, error) {
	if p.Tree == nil {
		return nil, errNoPlan
	}
	f := planFile{
		planHeader: planHeader{planFormat, planVersion},
		Operands:   len(p.Specs),
		Labels:     p.describe(),
		Path:       p.Tree.Path(),
		Peak:       min(p.Allowance, 1e300) / float64(max(p.Result.DType.Size(), 1)),
	}
	sliced := p.Tree.Sliced()
	for i, l := range f.Labels {
		f.Labels[i].Sliced = Has(sliced, l.id)
	}
	return jsonfile.Encode(f)
}

// ReadPlan reads the text from Marshal.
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

// Limit returns the MaxMemory for which the plan was made, or 0.
func (s *SavedPlan) Limit(b *Binding) float64 { return s.file.Peak * float64(b.Result.DType.Size()) }

// Apply returns the path, and the sliced labels as b numbers them.
func (s *SavedPlan) Apply(b *Binding) (path pathopt.Path, sliced []int, err error) {
	foreign := func(format string, args ...any) (pathopt.Path, []int, error) {
		return nil, nil, fmt.Errorf("%w: it was made for another network, %s", ErrSavedPlan, fmt.Sprintf(format, args...))
	}
	if s.file.Operands != len(b.Operands) {
		return foreign("with %s, not %d", Plural(s.file.Operands, "operand"), len(b.Operands))
	}
	saved, own := s.file.Labels, b.describe()
	for i := range max(len(saved), len(own)) {
		switch {
		case i == len(own) || i < len(saved) && saved[i].compare(own[i]) < 0:
			return foreign("with %v that this one lacks", saved[i])
		case i == len(saved) || saved[i].compare(own[i]) > 0:
			return foreign("without '%s', %v", b.Notation.Name(b.Written[own[i].id]), own[i])
		case saved[i].Sliced:
			sliced = append(sliced, own[i].id)
		}
	}
	if _, err := pathopt.NewTree(b.Network(), s.file.Path); err != nil {
		return nil, nil, fmt.Errorf("%w: %w", ErrSavedPlan, err)
	}
	return s.file.Path, sliced, nil
}
