package tensor

import (
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"

	"github.com/tfx/tfx/internal/base/hostmem"
	"github.com/tfx/tfx/internal/base/strided"
)

const (
	maxShown      = 1000 // elements; larger tensors are elided
	edgeItems     = 3    // positions shown at each end of an elided axis
	lineWidth     = 100  // fits an elided row of floats
	summaryDigits = 8
)

// String returns t as the %v verb prints it.
func (t *Tensor) String() string { return fmt.Sprint(t) }

// Format implements [fmt.Formatter]. It prints nested, aligned rows as NumPy
// does, with the last index running along each row.
//
// The verb %v gives at most 8 significant digits, and puts "..." in place of
// the middle of a tensor of more than 1000 elements. With the + flag, every
// element is printed, and %+v gives as many digits as are needed to read the
// same value back. Other verbs, a width and a precision apply to each element,
// as in %.3f or %x. A tensor on a device prints as "float64[2,3] on cuda:0".
func (t *Tensor) Format(f fmt.State, verb rune) { format(f, verb, t.array(), t.load) }

// String returns d as the %v verb prints it.
func (d *Dense[T]) String() string { return fmt.Sprint(d) }

// Format implements [fmt.Formatter] as [Tensor.Format] does.
func (d *Dense[T]) Format(f fmt.State, verb rune) {
	format(f, verb, d.array(), func(offset int) any { return d.load(offset) })
}

func format(f fmt.State, verb rune, a *strided.Array, load func(offset int) any) {
	p := printer{a: a, load: load, style: newStyle(f, verb), shown: shownCounts(a, f.Flag('+'))}
	switch {
	case !a.Valid():
		put(f, "<nil>")
		return
	case a.Memory() != nil:
		put(f, fmt.Sprintf("%v on %v", (*Tensor)(a).Spec(), a.Memory()))
		if a.Buffer().Address() == nil {
			put(f, " (freed)")
		}
		return
	case a.Len() == 0:
		put(f, "[]")
		return
	case f.Flag('+'):
		// fmt gathers the text in memory, and a broadcast can be of any size.
		if err := hostmem.Check(2 * float64(a.Len())); err != nil {
			put(f, fmt.Sprintf("%%!%c(%v)", verb, err))
			return
		}
	}
	p.block(io.Discard, 0, 0) // measures the columns
	p.block(f, 0, 0)
}

// put writes to a fmt.State or io.Discard, neither of which can fail.
func put(w io.Writer, s string) { _, _ = io.WriteString(w, s) }

// shownCounts returns how many positions of each axis to print.
func shownCounts(a *strided.Array, everything bool) []int {
	shape := a.Shape()
	if everything || a.Len() <= maxShown {
		return shape
	}
	// Many short axes are as bulky as a few long ones, so the outer axes get
	// only what the inner ones leave.
	shown, budget := make([]int, len(shape)), maxShown
	for axis := len(shape) - 1; axis >= 0; axis-- {
		shown[axis] = min(shape[axis], 2*edgeItems, budget)
		budget /= shown[axis]
	}
	return shown
}

// A printer lays out the elements of one non-empty array.
type printer struct {
	a      *strided.Array
	load   func(offset int) any
	style  style
	shown  []int
	widths [3]int // of the parts of a cell; the widest so far
	owed   int    // padding after the last element, which a line break cancels
}

// block prints the axes from axis on, starting at the element at offset.
func (p *printer) block(w io.Writer, axis, offset int) {
	shape := p.a.Shape()
	if axis == len(shape) {
		p.element(w, offset)
		return
	}
	items := p.shown[axis]
	gap := -1 // which item is the ellipsis
	if items < shape[axis] {
		gap = (items + 1) / 2
		items++
	}
	put(w, "[")
	for item := range items {
		if item > 0 {
			p.separate(w, axis, item)
		}
		switch {
		case item == gap:
			put(w, "...")
		case item < gap:
			p.block(w, axis+1, offset+item*p.a.Strides()[axis])
		default:
			p.block(w, axis+1, offset+(shape[axis]-items+item)*p.a.Strides()[axis])
		}
	}
	p.pad(w)
	put(w, "]")
}

func (p *printer) pad(w io.Writer) {
	put(w, strings.Repeat(" ", p.owed))
	p.owed = 0
}

// separate prints what goes before an item that is not the first of its axis.
func (p *printer) separate(w io.Writer, axis, item int) {
	indent := axis + 1
	switch inner := len(p.a.Shape()) - indent; {
	case inner > 1:
		put(w, "\n")
	case inner == 0:
		perLine := (lineWidth - 2*indent + 1) / (p.widths[0] + p.widths[1] + p.widths[2] + 1)
		if item%max(perLine, 1) != 0 {
			p.owed++
			p.pad(w)
			return
		}
	}
	p.owed = 0
	put(w, "\n"+strings.Repeat(" ", indent))
}

func (p *printer) element(w io.Writer, offset int) {
	c := p.style.cell(p.load(offset))
	p.owed = 0
	for i, part := range c {
		p.widths[i] = max(p.widths[i], len(part))
		gap := p.widths[i] - len(part)
		if i == 0 { // the one part that is aligned to the right
			p.owed, gap = gap, 0
		}
		if part != "" {
			p.pad(w)
			put(w, part)
		}
		p.owed += gap
	}
}

// A cell is an element's text in three parts that each line up: what precedes
// the decimal point, the rest of the real part, and the imaginary part.
type cell [3]string

// A style is a verb with its options, as it applies to one element.
type style struct {
	verb      rune
	precision int // negative if not given
	width     int
	exact     bool
}

func newStyle(f fmt.State, verb rune) style {
	s := style{verb: verb, precision: -1, exact: f.Flag('+')}
	if verb == 's' {
		s.verb = 'v'
	}
	if n, ok := f.Precision(); ok {
		s.precision = n
	}
	if n, ok := f.Width(); ok {
		s.width = n
	}
	return s
}

func (s style) cell(v any) cell {
	var re, im string
	switch v := v.(type) {
	case float32:
		re = s.float(float64(v), 32)
	case float64:
		re = s.float(v, 64)
	case complex64:
		re, im = s.float(float64(real(v)), 32), s.imaginary(float64(imag(v)), 32)
	case complex128:
		re, im = s.float(real(v), 64), s.imaginary(imag(v), 64)
	default:
		// A verb meant for floats should not spoil a tensor that turns out to hold integers.
		if strings.ContainsRune("eEfFgG", s.verb) {
			s.verb = 'v'
		}
		return cell{fmt.Sprintf("%*"+string(s.verb), s.width, v)}
	}
	if s.width > 0 {
		return cell{fmt.Sprintf("%*s", s.width, re), "", im}
	}
	point := strings.IndexAny(re, ".eE")
	if point < 0 {
		point = len(re)
	}
	return cell{re[:point], re[point:], im}
}

func (s style) imaginary(v float64, bits int) string {
	text := s.float(v, bits)
	if text[0] != '-' && text[0] != '+' {
		text = "+" + text
	}
	return text + "i"
}

func (s style) float(v float64, bits int) string {
	var sized any = v
	if bits == 32 {
		sized = float32(v)
	}
	switch {
	case s.precision >= 0:
		return fmt.Sprintf("%.*"+string(s.verb), s.precision, sized)
	case s.verb != 'v':
		return fmt.Sprintf("%"+string(s.verb), sized)
	}
	if !s.exact {
		// Rounding the value, not its text, keeps float32(0.1) from showing noise.
		if rounded, err := strconv.ParseFloat(strconv.FormatFloat(v, 'e', summaryDigits-1, bits), bits); err == nil {
			v = rounded
		}
	}
	if size := math.Abs(v); size == 0 || 1e-4 <= size && size < 1e8 {
		return strconv.FormatFloat(v, 'f', -1, bits)
	}
	return strconv.FormatFloat(v, 'e', -1, bits)
}
