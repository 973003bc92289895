// Package elem describes element types by their number, which is the value of a
// tensor.DType, for code that handles them as raw memory.
package elem

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/tfx/tfx/internal/base/strided"
)

// The numbers of the built-in types. Those of user-defined types follow.
const (
	Bool = iota + 1
	Int32
	Int64
	Float32
	Float64
	Complex64
	Complex128
)

// Type is one element type.
type Type struct {
	Name string
	Size int
	Access
	// Ring is nil for a built-in type.
	Ring Ring
}

// Access moves elements in ways that the garbage collector sees.
type Access interface {
	// Load returns the element at an offset, in elements, from data.
	Load(data unsafe.Pointer, offset int) any
	// Store reports false if v has another type.
	Store(p unsafe.Pointer, v any) bool
	// Make allocates n elements.
	Make(n int) unsafe.Pointer
	// Gather copies a to dst in column-major order.
	Gather(dst unsafe.Pointer, a *strided.Array)
}

type access[T any] struct{}

func (access[T]) Load(data unsafe.Pointer, offset int) any { return *strided.At[T](data, offset) }

func (access[T]) Store(p unsafe.Pointer, v any) bool {
	elem, ok := v.(T)
	if ok {
		*(*T)(p) = elem
	}
	return ok
}

func (access[T]) Make(n int) unsafe.Pointer { return unsafe.Pointer(unsafe.SliceData(make([]T, n))) }

func (access[T]) Gather(dst unsafe.Pointer, a *strided.Array) {
	strided.Gather(unsafe.Slice((*T)(dst), a.Len()), a)
}

func describe[T any](name string, ring Ring) *Type {
	return &Type{name, int(reflect.TypeFor[T]().Size()), access[T]{}, ring}
}

var (
	builtIn = []*Type{
		Bool:       describe[bool]("bool", nil),
		Int32:      describe[int32]("int32", nil),
		Int64:      describe[int64]("int64", nil),
		Float32:    describe[float32]("float32", nil),
		Float64:    describe[float64]("float64", nil),
		Complex64:  describe[complex64]("complex64", nil),
		Complex128: describe[complex128]("complex128", nil),
	}
	extended    atomic.Pointer[[]*Type] // builtIn, then the registered types
	registering sync.Mutex
)

func all() []*Type {
	if types := extended.Load(); types != nil {
		return *types
	}
	return builtIn
}

// Lookup returns the type with the given number, or nil.
func Lookup(number uint32) *Type {
	if types := all(); number < uint32(len(types)) {
		return types[number]
	}
	return nil
}

// Number returns T's number, or 0 if it has none.
func Number[T any]() uint32 {
	for i, t := range all()[1:] {
		if _, ok := t.Access.(access[T]); ok {
			return uint32(i + 1)
		}
	}
	return 0
}

// Register gives T a number.
func Register[T any](name string, ring Semiring[T]) (uint32, error) {
	registering.Lock()
	defer registering.Unlock()
	types, goType := all(), reflect.TypeFor[T]()
	switch {
	case name == "" || ring.Add == nil || ring.Mul == nil:
		return 0, errors.New("a scalar needs an identity, Add and Mul")
	case goType.Size() == 0 || goType.Kind() == reflect.Interface:
		return 0, fmt.Errorf("%v cannot be a scalar: it is empty or an interface", goType)
	case Number[T]() != 0:
		return 0, fmt.Errorf("%v is already the dtype %s; define a new Go type", goType, types[Number[T]()].Name)
	case slices.ContainsFunc(types[1:], func(t *Type) bool { return t.Name == name }):
		return 0, fmt.Errorf("the identity %q is taken", name)
	}
	extended.Store(new(append(slices.Clip(types), describe[T](name, &ring))))
	return uint32(len(types)), nil
}
