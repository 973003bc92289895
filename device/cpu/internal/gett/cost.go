package gett

import (
	"math"
	"slices"

	"github.com/tfx/tfx/device/cpu/internal/caches"
	"github.com/tfx/tfx/device/cpu/internal/kernel"
	"github.com/tfx/tfx/internal/base/ints"
)

// Costs are in processor cycles. They need only rank strategies, so one set of figures serves
// most machines. It is a fit to the times of random contractions, each run in many ways on
// one Zen 5 core, so a figure also stands for whatever else goes with it. calibrate_test.go
// makes that fit.
var (
	// For a vector of 64 bytes.
	multiplyAdd = 0.19
	vectorLoad  = 0.3
	vectorStore = 3.0
	broadcast   = 0.25
	laneSum     = 1.5

	fmaLatency = 4.8
	stepCall   = 2.75  // for a tile to advance along the depth
	tileCall   = 7.0   // to set up a tile
	columnCall = 4.5   // to start a column of tiles
	boxCall    = 200.0 // to find a box and call its kernels
	packCall   = 700.0 // to start packing a box

	// Multiples of the time that something otherwise takes.
	unalignedLoad  = 3.0
	unalignedStore = 1.8
	farLoad        = 1.25 // from the second-level cache
	stridedKernel  = 1.08 // one whose loads from there are not in order
	evictedKernel  = 1.25 // one whose box does not stay there

	// overlap is how much of the shorter of computing and waiting for memory the other hides.
	overlap = 0.25
	// lagging is the share of a task by which the last thread finishes after the others.
	lagging = 0.06
	// cyclesPerThread is the least work that repays handing some to another thread.
	cyclesPerThread = 8e3
)

// These figures differ most on Ice Lake, where the third level is slow and streaming is fast.
func init() {
	if caches.Intel {
		vectorLoad, unalignedLoad, unalignedStore, perMissedByte = 0.45, 2, 1.1, 0.05
		reading[1].perByte, writing[1].perByte, streaming = 0.06, 0.12, level{0.045, 7, 1.2}
	}
}

// measures are the dimensions of a strategy's boxes.
type measures struct {
	boxes  [numGroups]float64 // the number along each group of axes
	trips  [numGroups]float64 // the mean length of each of the kernel's loops
	volume [3]float64         // the elements of each tensor in a mean box
	ragged int                // the number of ragged axes
}

func (m *measures) allBoxes() float64 { return m.outputBoxes() * m.boxes[depth] }

func (m *measures) outputBoxes() float64 { return m.boxes[batch] * m.boxes[rows] * m.boxes[cols] }

func (s *strategy) measure() measures {
	m := measures{boxes: [numGroups]float64{1, 1, 1, 1}, trips: [numGroups]float64{1, 1, 1, 1}, volume: [3]float64{1, 1, 1}}
	vector := vectorGroup[s.form]
	var repeats [3]bool
	for _, t := range vectorTensors[s.form] {
		repeats[t] = s.packed[t]
	}
	for g, loop := range s.loops {
		for k, i := range loop {
			x, extent := &s.axes[i], float64(s.extent[i])
			if s.extent[i] == 1 {
				m.boxes[x.group] *= float64(x.size)
				continue
			}
			if s.extent[i] < x.size {
				boxes := ints.CeilDiv(x.size, s.extent[i])
				if boxes*s.extent[i] != x.size {
					m.ragged++
				}
				m.boxes[x.group] *= float64(boxes)
				extent = float64(x.size) / float64(boxes)
			}
			m.trips[g] *= extent
			for t, stride := range x.stride {
				if stride != 0 || repeats[t] && g == vector && k < len(s.lead) {
					m.volume[t] *= extent
				}
			}
		}
	}
	run, _ := s.vectorRun(s.extent)
	m.trips[vector] *= float64(ints.CeilDiv(run, s.family.Lanes)) / float64(run)
	return m
}

// tiles returns how many tiles a box has down its rows and across its columns.
func tiles(family *kernel.Family, form kernel.Form, trips *[numGroups]float64) (down, across float64) {
	mr, nr := family.MaxTile(form)
	return math.Ceil(trips[rows]/float64(mr) - 1e-9), math.Ceil(trips[cols]/float64(nr) - 1e-9)
}

// aligned reports whether the kernel's vectors of tensor t each lie within a cache line.
func (s *strategy) aligned(t int) bool {
	run, spanned := s.vectorRun(s.extent)
	if s.packed[t] {
		return run%s.family.Lanes == 0 || spanned == len(s.lead)
	}
	return s.runsStartAt(t, spanned, s.family.Lanes)
}

// runsStartAt reports whether, in tensor t, each run of vectors along the first spanned
// leading axes starts at a multiple of the given number of elements.
func (s *strategy) runsStartAt(t, spanned, multiple int) bool {
	for i, x := range s.axes {
		step := x.stride[t]
		if slices.Contains(s.lead[:spanned], i) {
			// Along such an axis, only the next box starts a run.
			if step *= s.extent[i]; s.extent[i] == x.size {
				continue
			}
		}
		if step%multiple != 0 {
			return false
		}
	}
	return true
}

// kernelCycles returns the time of the kernels on one box, if loading a vector
// takes the given multiple of its time from the first-level cache.
func (s *strategy) kernelCycles(m *measures, slowLoad float64) float64 {
	l := tileLoops{family: s.family, form: s.form, elemBytes: s.elemBytes(), isComplex: s.dtype[tC].IsComplex(), trips: m.trips}
	for _, t := range vectorTensors[s.form] {
		l.aligned[t] = s.aligned(t)
	}
	return l.cycles(slowLoad)
}

// tileLoops is what the time of the kernels on a box depends on.
type tileLoops struct {
	family    *kernel.Family
	form      kernel.Form
	elemBytes int
	isComplex bool
	aligned   [3]bool
	trips     [numGroups]float64
}

func (l *tileLoops) cycles(slowLoad float64) float64 {
	width := max(float64(l.family.Lanes*l.elemBytes)/64, 0.5)
	parts := 1.0
	if l.isComplex {
		parts = 2
	}
	down, across := tiles(l.family, l.form, &l.trips)
	entries, tiles := l.trips[rows]*l.trips[cols], down*across
	load := func(t int) float64 {
		if l.aligned[t] {
			return width * vectorLoad * slowLoad
		}
		return width * vectorLoad * slowLoad * unalignedLoad
	}

	multiplies := entries * parts * width * multiplyAdd * (1 + l.family.Extra)
	loads := l.trips[rows]*across*load(tA) + tiles*stepCall
	if l.form == kernel.AlongRows {
		loads += l.trips[cols] * down * parts * broadcast
	} else {
		loads += l.trips[cols] * down * max(load(tB), parts*width*vectorLoad)
	}
	store := vectorStore * width
	if l.form == kernel.AlongDepth {
		store += laneSum
	} else if !l.aligned[tC] {
		store *= unalignedStore
	}
	step := max(multiplies+loads, fmaLatency*tiles)
	return l.trips[batch] * (l.trips[depth]*step + entries*(store+2*(parts-1)) + tileCall*tiles + columnCall*(across+1))
}

// manyTiles is the columns of tiles beside which packing A costs next to nothing.
const manyTiles = 24

// besideStream returns the bytes of A that the first level keeps while C streams. Loads from
// further away would wait for the same buffers as the stores.
func besideStream() float64 { return 0.8 * firstLevel }

// cycles returns the expected time of the contraction with the present extents,
// which is infinite if the boxes are too large.
func (s *strategy) cycles() float64 {
	m := s.measure()
	if !s.fits(&m) {
		return math.Inf(1)
	}
	reloaded := m.volume[tA]
	if s.form != kernel.AlongRows {
		reloaded += m.volume[tB]
	}
	far := missed(reloaded*float64(s.elemBytes()), secondLevel/4)
	perBox := s.kernelCycles(&m, 1+far*(farLoad-1))
	down, across := tiles(s.family, s.form, &m.trips)
	if !s.packed[tA] && across > 1 && s.conflicts(tA) || !s.packed[tB] && down > 1 && s.conflicts(tB) {
		perBox *= evictedKernel
	} else if s.form == kernel.AlongRows && !s.packed[tA] && across > 1 {
		if across >= manyTiles {
			far = missed(reloaded*float64(s.elemBytes()), firstLevel)
		}
		perBox *= 1 + far*(stridedKernel-1)
	}
	if s.family.WholeLines && m.trips[depth] <= 2*deepTile && across > 1 && reloaded*float64(s.elemBytes()) > besideStream() && s.streams() {
		perBox += m.volume[tC] * float64(s.elemBytes()) * streaming.perByte / 2
	}
	// A box of B that outgrows the cache is fetched again for each box of A.
	if b := m.volume[tB] * float64(s.elemBytes()); b > secondLevel/6 && m.boxes[rows] > 1 {
		perBox += b * reading[1].perByte
		if !s.packed[tB] && b > secondLevel/2 {
			// In place, each of its runs waits for memory anew.
			perBox += b / s.memoryRun(tB) * reading[2].perRun
		}
	}
	computing, waiting, packing := m.allBoxes()*(perBox+boxCall), 0.0, 0.0
	for t, packed := range s.packed {
		if packed {
			packing += s.trafficCycles(t, &m) + s.packCycles(t, &m)
		} else {
			waiting += s.trafficCycles(t, &m)
		}
	}
	total := computing + waiting - overlap*min(computing, waiting) + packing

	parts := float64(s.depthParts(&m))
	units := m.outputBoxes() * parts
	share := math.Ceil(units/float64(s.threads)) / units
	if s.threads > 1 {
		share += lagging / units
	}
	if parts == 1 {
		return total * share
	}
	share *= math.Ceil(m.boxes[depth]/parts) * parts / m.boxes[depth]
	return total*share + s.elements[tC]*(1+parts)
}

// depthParts returns among how many tasks the depth is divided. That is done
// only if there are too few boxes of C to go round.
func (s *strategy) depthParts(m *measures) int {
	if !s.packed[tC] || m.outputBoxes() >= float64(s.threads) {
		return 1
	}
	return int(min(m.boxes[depth], math.Floor(float64(s.threads)/m.outputBoxes())))
}
