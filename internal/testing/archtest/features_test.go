package archtest

import (
	"fmt"
	"go/types"
	"slices"
	"strings"
	"testing"
)

// features lists what a program can rely on in a package, a line for each fact. A compatible
// change only adds lines.
func features(pkg *types.Package) []string {
	d := describer{pkg: pkg}
	for _, name := range pkg.Scope().Names() {
		if object := pkg.Scope().Lookup(name); object.Exported() {
			d.object(object)
		}
	}
	slices.Sort(d.lines)
	return d.lines
}

type describer struct {
	pkg   *types.Package
	lines []string
}

func (d *describer) add(format string, args ...any) {
	d.lines = append(d.lines, strings.TrimPrefix(d.pkg.Path(), module)+": "+fmt.Sprintf(format, args...))
}

func (d *describer) object(object types.Object) {
	switch object := object.(type) {
	case *types.Const:
		d.add("const %s %s = %s", object.Name(), d.spell(object.Type()), object.Val().ExactString())
	case *types.Var:
		d.add("var %s %s", object.Name(), d.spell(object.Type()))
	case *types.Func:
		d.add("func %s%s%s", object.Name(), d.typeParams(object.Signature().TypeParams()), d.signature(object.Signature()))
	case *types.TypeName:
		d.named(object)
	}
}

// named describes an alias of an internal type as if that were declared in its place.
func (d *describer) named(object *types.TypeName) {
	name := object.Name()
	t, isNamed := types.Unalias(object.Type()).(*types.Named)
	if !isNamed || object.IsAlias() && !strings.Contains(t.Obj().Pkg().Path(), "/internal/") {
		d.add("type %s = %s", name, d.spell(types.Unalias(object.Type())))
		return
	}
	declared := name + d.typeParams(t.TypeParams())
	switch under := t.Underlying().(type) {
	case *types.Struct:
		d.add("type %s struct", declared)
		d.fields(name, under)
		if types.Comparable(t) {
			d.add("type %s is comparable", name)
		}
	case *types.Interface:
		// One line, since one more method would break those who implement it.
		d.add("type %s %s", declared, d.spell(under))
		return
	default:
		d.add("type %s %s", declared, d.spell(under))
	}
	onValue := types.NewMethodSet(t)
	for selection := range types.NewMethodSet(types.NewPointer(t)).Methods() {
		if method := selection.Obj().(*types.Func); method.Exported() {
			receiver := name
			if onValue.Lookup(nil, method.Name()) == nil {
				receiver = "*" + name
			}
			d.add("method (%s) %s%s", receiver, method.Name(), d.signature(method.Signature()))
		}
	}
}

func (d *describer) fields(name string, s *types.Struct) {
	var exported []string
	for field := range s.Fields() {
		if field.Exported() {
			exported = append(exported, field.Name())
			d.add("field %s.%s %s", name, field.Name(), d.spell(field.Type()))
		}
	}
	if len(exported) == s.NumFields() { // a literal need not name them, so none can be added
		d.add("literal %s{%s}", name, strings.Join(exported, ", "))
	}
}

func (d *describer) typeParams(list *types.TypeParamList) string {
	var params []string
	for param := range list.TypeParams() {
		params = append(params, param.Obj().Name()+" "+d.spell(param.Constraint()))
	}
	if params == nil {
		return ""
	}
	return "[" + strings.Join(params, ", ") + "]"
}

// signature leaves out the names of parameters, on which no program depends.
func (d *describer) signature(s *types.Signature) string {
	params, results := d.tuple(s.Params()), d.tuple(s.Results())
	if last := len(params) - 1; s.Variadic() {
		params[last] = "..." + strings.TrimPrefix(params[last], "[]")
	}
	returned := strings.Join(results, ", ")
	if len(results) > 1 {
		returned = "(" + returned + ")"
	}
	return strings.TrimSpace("(" + strings.Join(params, ", ") + ") " + returned)
}

func (d *describer) tuple(t *types.Tuple) (spelt []string) {
	for v := range t.Variables() {
		spelt = append(spelt, d.spell(v.Type()))
	}
	return spelt
}

func (d *describer) spell(t types.Type) string {
	var parts []string
	switch t := t.(type) {
	case *types.Signature:
		return "func" + d.signature(t)
	case *types.Interface:
		for embedded := range t.EmbeddedTypes() {
			parts = append(parts, d.spell(embedded))
		}
		for method := range t.ExplicitMethods() {
			parts = append(parts, method.Name()+d.signature(method.Signature()))
		}
		return "interface{" + strings.Join(parts, "; ") + "}"
	}
	return types.TypeString(t, func(other *types.Package) string {
		if other.Path() == d.pkg.Path() {
			return ""
		}
		return strings.TrimPrefix(other.Path(), module)
	})
}

func TestOnlyBreakingChangesLoseAFeature(t *testing.T) {
	for _, c := range []struct {
		before, after string
		breaks        bool
	}{
		{"func F(a int, f func(b int) (c int))", "func F(x int, g func(int) int)", false},
		{"func F(int)", "func F(int, ...int)", true},
		{"func F(chan int)", "func F(int)", true},
		{"func F[T any](T)", "func F[T comparable](T)", true},
		{"const A, B = 0, 1", "const A, B = 1, 0", true},
		{"var V int", "var V int64", true},
		{"type S struct{ A int; _ struct{} }", "type S struct{ A, B int; _ struct{} }", false},
		{"type S struct{ A int }", "type S struct{ A, B int }", true},
		{"type S struct{ a int }", "type S struct{ a []int }", true},
		{"type S struct{ a []int }", "type S struct{ a int }", false},
		{"type I interface{ A() }", "type I interface{ A(); B() }", true},
		{"type T int; func (T) M()", "type T int; func (*T) M()", true},
		{"type T int", "type T int; func (T) M()", false},
		{"type e int; func (e) M(); type T struct{ e }", "type e int; type T struct{ e }", true},
	} {
		after := features(checkSource(t, c.after))
		lost := slices.DeleteFunc(features(checkSource(t, c.before)), func(line string) bool { return slices.Contains(after, line) })
		if len(lost) > 0 != c.breaks {
			t.Errorf("from %q to %q loses %q", c.before, c.after, lost)
		}
	}
}
