package network

import (
	"bytes"
	"encoding/xml"
	"fmt"
	"io"
	"math"
	"math/cmplx"
	"slices"

	"github.com/tfx/tfx/network/internal/layout"
	"github.com/tfx/tfx/tensor"
)

const (
	// maxDrawn bounds the nodes of a picture, whose layout takes quadratic time.
	maxDrawn = 2000

	bondLength, legLength, radius = 96, 46, 17 // in pixels
)

// WriteSVG draws the network: a disc for each tensor, with its tags; a line for each
// index, with its size and, where there is room, its tags; and a dot where three or more tensors
// share one. A leg of a symmetric tensor has an arrow. There may be up to 2,000 discs and dots.
func (n *Network) WriteSVG(w io.Writer) error {
	if w == nil {
		return fmt.Errorf("network: %w: the writer is nil", tensor.ErrNil)
	}
	d, err := newDiagram(n.Tensors())
	if err != nil {
		return err
	}
	d.points = layout.Place(d.neighbors)
	for k := range d.points {
		d.points[k] *= bondLength
		d.include(d.points[k])
	}
	d.drawIndices()
	for k, m := range n.members.Slice() {
		p := d.points[k]
		r := min(max(radius, halfWidth(string(m.tags))+3), legLength*0.6)
		d.include(p - complex(0, r-radius))
		d.include(p + complex(0, r-radius))
		fmt.Fprintf(&d.nodes, `<circle cx="%.1f" cy="%.1f" r="%.0f" fill="#cfe2f3" stroke="#1f4e79"/>`+"\n", real(p), imag(p), r)
		d.label(p, string(m.tags), "#000")
	}
	size := d.high - d.low
	box := []any{real(d.low), imag(d.low), real(size), imag(size)}
	_, err = fmt.Fprintf(w, `<svg xmlns="http://www.w3.org/2000/svg" viewBox="%.0f %.0f %.0f %.0f" width="%.0f" height="%.0f">
<rect x="%.0f" y="%.0f" width="%.0f" height="%.0f" fill="#fff"/>
<g fill="none" stroke="#444" stroke-width="1.5">
%s%s</g>
<g font-family="sans-serif" font-size="11" text-anchor="middle">
%s</g>
</svg>
`, slices.Concat(box, box[2:], box, []any{&d.lines, &d.nodes, &d.labels})...)
	return err
}

// diagram is a network being drawn. Its nodes are the tensors and then the dots.
type diagram struct {
	tensors   []*Tensor
	neighbors [][]int
	bonds     map[[2]int][]Index
	legs      [][]Index // the open indices of each tensor
	dots      []Index

	points               []complex128
	low, high            complex128 // the corners of the picture
	lines, nodes, labels bytes.Buffer
}

func newDiagram(tensors []*Tensor) (*diagram, error) {
	if len(tensors) > maxDrawn {
		return nil, tooManyToDraw(len(tensors))
	}
	d := &diagram{tensors: tensors, neighbors: make([][]int, len(tensors)), bonds: map[[2]int][]Index{}, legs: make([][]Index, len(tensors))}
	holders := map[Index][]int{}
	for k, t := range tensors {
		if err := t.Err(); err != nil {
			return nil, err
		}
		for _, i := range t.indices {
			holders[i] = append(holders[i], k)
		}
	}
	join := func(a, b int, i ...Index) {
		if _, joined := d.bonds[[2]int{a, b}]; !joined {
			d.neighbors[a], d.neighbors[b] = append(d.neighbors[a], b), append(d.neighbors[b], a)
		}
		d.bonds[[2]int{a, b}] = append(d.bonds[[2]int{a, b}], i...)
	}
	for k, t := range tensors {
		for _, i := range t.indices {
			switch on := holders[i]; {
			case len(on) == 1:
				d.legs[k] = append(d.legs[k], i)
			case on[0] == k && len(on) == 2:
				join(k, on[1], i)
			case on[0] == k:
				d.neighbors, d.dots = append(d.neighbors, nil), append(d.dots, i)
				for _, holder := range on {
					join(holder, len(d.neighbors)-1)
				}
			}
		}
	}
	if len(d.neighbors) > maxDrawn {
		return nil, tooManyToDraw(len(d.neighbors))
	}
	return d, nil
}

func tooManyToDraw(nodes int) error {
	return fmt.Errorf("network: a picture can have %d tensors and shared indices, not %d; Select a part", maxDrawn, nodes)
}

func (d *diagram) drawIndices() {
	for a, p := range d.points {
		var angles []float64
		for _, b := range d.neighbors[a] {
			q := d.points[b]
			angles = append(angles, cmplx.Phase(q-p))
			indices, first := d.bonds[[2]int{a, b}]
			if first && len(indices) == 0 {
				d.curve(p, (p+q)/2, q)
			}
			// Several bonds between two tensors bow apart.
			for k, i := range indices {
				across := cmplx.Rect(1, cmplx.Phase(q-p)-math.Pi/2)
				bow := across * complex(22*(float64(k)-float64(len(indices)-1)/2), 0)
				d.curve(p, (p+q)/2+2*bow, q)
				d.arrow(d.tensors[a], i, (p+q)/2+bow, q-p)
				side := across
				if real(bow*cmplx.Conj(across)) < 0 || bow == 0 && imag(across) > 0.1 {
					side = -side // outside a bow, and above a straight line
				}
				d.labelBeside((p+q)/2+bow, cmplx.Phase(side), i.caption(bondLength-2*radius))
			}
		}
		if a >= len(d.legs) {
			i := d.dots[a-len(d.legs)]
			fmt.Fprintf(&d.nodes, `<circle cx="%.1f" cy="%.1f" r="3" fill="#444"/>`+"\n", real(p), imag(p))
			angle := spread(angles, 1)[0]
			d.labelBeside(p+cmplx.Rect(4, angle), angle, i.caption(bondLength-2*radius))
			continue
		}
		legs := d.legs[a]
		slices.SortStableFunc(legs, func(i, j Index) int { return i.Level() - j.Level() })
		for k, angle := range legAngles(angles, len(legs)) {
			leg := cmplx.Rect(legLength, angle)
			d.curve(p, p+leg/2, p+leg)
			d.arrow(d.tensors[a], legs[k], p+0.7*leg, leg)
			d.labelBeside(p+leg, angle, legs[k].caption(math.Inf(1)))
		}
	}
}

// caption has the size and the primes of i, and its tags if that is no wider than room.
func (i Index) caption(room float64) string {
	if text := fmt.Sprintf("%s%s (%s)", i.tags, i.primes(), i.size()); i.tags != "" && 2*halfWidth(text) <= room {
		return text
	}
	return i.size() + i.primes()
}

// legAngles returns the directions of n legs, given those of the bonds. In a level chain the first leg
// points down and a second up, as states and operators are usually drawn.
func legAngles(bonds []float64, n int) []float64 {
	slopes := func(angle float64) bool { return math.Abs(math.Sin(angle)) > 0.1 }
	if n <= 2 && !slices.ContainsFunc(bonds, slopes) {
		return []float64{math.Pi / 2, -math.Pi / 2}[:n]
	}
	return spread(bonds, n)
}

// spread returns n directions in the widest gap between the given ones. Of gaps that are
// about as wide it takes the lowest, so that a chain's legs are all on one side.
func spread(angles []float64, n int) []float64 {
	start, width, best := -math.Pi/2, 2*math.Pi, math.Inf(-1)
	slices.Sort(angles)
	for k, from := range angles {
		gap := math.Mod(angles[(k+1)%len(angles)]-from+2*math.Pi-1e-9, 2*math.Pi)
		if score := gap + 0.3*math.Sin(from+gap/2); score > best {
			start, width, best = from, gap, score
		}
	}
	directions := make([]float64, n)
	for k := range directions {
		directions[k] = start + width*float64(k+1)/float64(n+1)
	}
	return directions
}

func (d *diagram) curve(from, via, to complex128) {
	fmt.Fprintf(&d.lines, `<path d="M%.1f %.1fQ%.1f %.1f %.1f %.1f"/>`+"\n", real(from), imag(from), real(via), imag(via), real(to), imag(to))
}

// arrow marks the direction of one of t's indices, if it has one.
func (d *diagram) arrow(t *Tensor, i Index, at, outwards complex128) {
	if !t.IsSymmetric() {
		return
	}
	step := cmplx.Rect(4, cmplx.Phase(outwards))
	if t.Leg(i).In {
		step = -step
	}
	tip, left, right := at+step, at-step*(1+1i), at-step*(1-1i)
	fmt.Fprintf(&d.lines, `<polyline points="%.1f,%.1f %.1f,%.1f %.1f,%.1f"/>`+"\n", real(left), imag(left), real(tip), imag(tip), real(right), imag(right))
}

func halfWidth(text string) float64 { return 3.3 * float64(len([]rune(text))) }

// labelBeside writes the caption of an index next to a point, in the given direction.
func (d *diagram) labelBeside(p complex128, angle float64, text string) {
	d.label(p+complex(math.Cos(angle)*(6+halfWidth(text)), math.Sin(angle)*11), text, "#666")
}

func (d *diagram) label(at complex128, text, color string) {
	d.include(at - complex(halfWidth(text), 0))
	d.include(at + complex(halfWidth(text), 0))
	fmt.Fprintf(&d.labels, `<text x="%.1f" y="%.1f" fill="%s">`, real(at), imag(at)+4, color)
	_ = xml.EscapeText(&d.labels, []byte(text)) // A Buffer does not fail.
	d.labels.WriteString("</text>\n")
}

// include makes the picture reach a margin past p.
func (d *diagram) include(p complex128) {
	const margin = radius + 4
	d.low = complex(min(real(d.low), real(p)-margin), min(imag(d.low), imag(p)-margin))
	d.high = complex(max(real(d.high), real(p)+margin), max(imag(d.high), imag(p)+margin))
}
