package network

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/tfx/tfx/network/internal/abelian"
	"github.com/tfx/tfx/network/symmetry"
)

// AnyDim is the Dim of an index whose size is symbolic, or depends on data.
const AnyDim = -1

// Index names an axis. Two are the same, and equal under ==, if they come from one call
// of [NewIndex] and have the same tags and prime level. The zero Index is not valid.
type Index struct {
	id    uint64
	dim   int
	level int
	tags  tagSet
	space *abelian.Space
	// opposed has a byte for each part of a fused index: '1' if it points against the first, or else '0'.
	opposed string
}

// NewIndex returns an index of the given size, or [AnyDim], that is unlike any other in
// any process. Commas separate tags, so "site,n=3" is two.
func NewIndex(dim int, tags ...string) Index {
	return Index{id: rand.Uint64() | 1, dim: dim, tags: newTagSet(tags)}
}

// NewSymmetricIndex is like [NewIndex] for an index whose states carry the charges of a space.
// A nil space gives the zero Index.
func NewSymmetricIndex(space *symmetry.Space, tags ...string) Index {
	s := (*abelian.Space)(space)
	if !s.IsValid() {
		return Index{}
	}
	i := NewIndex(s.Dim(), tags...)
	i.space = s
	return i
}

// Space returns the sectors of the index, or nil if it has none.
func (i Index) Space() *symmetry.Space { return (*symmetry.Space)(i.space) }

// Similar returns a new index with the size, the sectors and the tags of i, and no primes.
func (i Index) Similar() Index {
	i.id, i.level = rand.Uint64()|1, 0
	return i
}

// Dim returns the size of the axis, or [AnyDim].
func (i Index) Dim() int { return i.dim }

// Tags returns the tags, sorted.
func (i Index) Tags() []string { return i.tags.list() }

// HasTags reports whether i has all the given tags.
func (i Index) HasTags(tags ...string) bool { return i.tags.has(newTagSet(tags)) }

// WithTags returns i with the given tags in place of its own.
func (i Index) WithTags(tags ...string) Index {
	i.tags = newTagSet(tags)
	return i
}

// Level returns the prime level, which starts at 0.
func (i Index) Level() int { return i.level }

// WithLevel returns i at the given prime level.
func (i Index) WithLevel(level int) Index {
	i.level = level
	return i
}

// Prime returns i at the next prime level.
func (i Index) Prime() Index { return i.WithLevel(i.level + 1) }

// String returns the size, a few digits of the identity, the tags and the primes, as in
// "(2 #3fa1 site)'".
func (i Index) String() string {
	text := strings.TrimSpace(fmt.Sprintf("%s #%04x %s", i.size(), i.id>>48, i.tags))
	return "(" + text + ")" + i.primes()
}

func (i Index) size() string {
	if i.dim == AnyDim {
		return "?"
	}
	return fmt.Sprint(i.dim)
}

func (i Index) primes() string {
	if i.level < 0 || i.level > 3 {
		return fmt.Sprint("'", i.level)
	}
	return strings.Repeat("'", i.level)
}

// tagSet is distinct tags, sorted and joined by commas.
type tagSet string

func newTagSet(tags []string) tagSet {
	var all []string
	for tag := range strings.SplitSeq(strings.ToValidUTF8(strings.Join(tags, ","), "\uFFFD"), ",") {
		if tag = strings.TrimSpace(tag); tag != "" {
			all = append(all, tag)
		}
	}
	slices.Sort(all)
	return tagSet(strings.Join(slices.Compact(all), ","))
}

func (s tagSet) list() []string {
	if s == "" {
		return nil
	}
	return strings.Split(string(s), ",")
}

func (s tagSet) has(tags tagSet) bool {
	own := s.list()
	return !slices.ContainsFunc(tags.list(), func(tag string) bool { return !slices.Contains(own, tag) })
}

// except returns the indices that are not among others.
func except(indices, others []Index) []Index {
	return slices.DeleteFunc(slices.Clone(indices), func(i Index) bool { return slices.Contains(others, i) })
}
