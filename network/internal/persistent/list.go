// Package persistent has a list that never changes once it is made.
package persistent

import (
	"iter"
	"slices"
)

// List is a sequence that grows at its end. Unlike a slice it has no spare room, so
// copies can be appended to separately, from any goroutines. The zero List is empty.
type List[T any] struct {
	_    [0]func() // bars ==, which would compare addresses
	last *link[T]
}

type link[T any] struct {
	value  T
	before *link[T]
}

// Append returns the list with one more value, in constant time.
func (l List[T]) Append(value T) List[T] { return List[T]{last: &link[T]{value, l.last}} }

// Backward yields the values, from the last to the first.
func (l List[T]) Backward() iter.Seq[T] {
	return func(yield func(T) bool) {
		for at := l.last; at != nil && yield(at.value); {
			at = at.before
		}
	}
}

// Slice returns the values in a new slice.
func (l List[T]) Slice() []T {
	values := slices.Collect(l.Backward())
	slices.Reverse(values)
	return values
}
