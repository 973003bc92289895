package factor

import (
	"math"
	"slices"
)

// similarity is a permutation and a scaling by powers of two that prepare a matrix for its
// eigenvalues. Element (i, j) of the result is A[order[i], order[j]]·2^(exponents[j] − exponents[i]).
// It is block upper triangular, and each row of a diagonal block is about as large as its column.
type similarity struct{ order, exponents []int }

// balancing returns the similarity for A.
func balancing[T double](w *work, a matrix[T]) similarity {
	n := a.rows
	order, ends := components(w, a)
	by, sizes := similarity{order, zeros[int](w, n)}, uninitMatrix[float64](w, n, n)
	for j, from := range order {
		x, y := a.col(from), sizes.col(j)
		for i, from := range order {
			y[i] = magnitude[T, float64](&x[from])
		}
	}
	var largest float64
	start := 0
	for _, end := range ends {
		block := sizes.slice(start, end, start, end)
		symmetrize(w, block, by.exponents[start:end])
		equalize(w, block, by.exponents[start:end])
		for j := 0; j < block.cols && len(ends) > 1; j++ {
			largest = max(largest, slices.Max(block.col(j)))
		}
		start = end
	}
	// The scale of a whole block is free. It keeps the elements above it from outweighing the blocks.
	for b := 1; b < len(ends) && largest > 0; b++ {
		excess := 0
		for j := ends[b-1]; j < ends[b]; j++ {
			for i := range ends[b-1] {
				excess = max(excess, exponentOf[float64, float64](sizes.at(i, j))+by.exponents[j]-by.exponents[i]-exponent(largest)-evenSpread)
			}
		}
		for j := ends[b-1]; j < ends[b]; j++ {
			by.exponents[j] -= excess
		}
	}
	return by
}

// components returns an order that makes A block upper triangular, and where each block ends.
// The blocks are the strongly connected components of its graph, by Tarjan's algorithm.
func components[T double](w *work, a matrix[T]) (order, ends []int) {
	const done = math.MaxInt
	n := a.rows
	order, ends = uninit[int](w, n)[:0], uninit[int](w, n)[:0]
	low, stack := zeros[int](w, n), uninit[int](w, n)[:0]
	var visit func(j int)
	visit = func(j int) {
		stack = append(stack, j)
		depth := len(stack)
		low[j] = depth
		for i, x := range a.col(j) {
			if x != 0 {
				if low[i] == 0 {
					visit(i)
				}
				low[j] = min(low[j], low[i])
			}
		}
		if low[j] == depth {
			members := stack[depth-1:]
			for _, i := range members {
				low[i] = done
			}
			slices.Sort(members)
			order, stack = append(order, members...), stack[:depth-1]
			ends = append(ends, len(order))
		}
	}
	for j := range n {
		if low[j] == 0 {
			visit(j)
		}
	}
	return order, ends
}

// symmetrize scales a matrix of magnitudes so that it is symmetric along a spanning tree, if that
// lowers its sum. On a chain with a drift, such as that of Hatano and Nelson, each row is
// already as large as its column, though the scales at the two ends are exponentially far apart.
func symmetrize(w *work, a matrix[float64], exponents []int) {
	n := a.rows
	if n < 4 || !slices.Contains(a.col(0)[1:], 0) {
		return
	}
	logs, seen, queue := zeros[float64](w, n), zeros[bool](w, n), uninit[int](w, n)[:0]
	for root, next := 0, 0; root < n; root++ {
		if !seen[root] {
			seen[root], queue = true, append(queue, root)
		}
		for ; next < len(queue); next++ {
			j := queue[next]
			for i, x := range a.col(j) {
				if x != 0 && !seen[i] && *a.at(j, i) != 0 {
					logs[i], seen[i], queue = logs[j]+(math.Log2(x)-math.Log2(*a.at(j, i)))/2, true, append(queue, i)
				}
			}
		}
	}
	var change float64
	for j := range n {
		for i, x := range a.col(j) {
			if x != 0 {
				change += x * (math.Exp2(logs[j]-logs[i]) - 1)
			}
		}
	}
	if !(change < 0) {
		return
	}
	for i, x := range logs {
		exponents[i] = int(math.Round(x))
	}
	for j := range n {
		for i := range n {
			shift[float64, float64](a.at(i, j), exponents[j]-exponents[i])
		}
	}
}

// equalize is Osborne's iteration on an irreducible matrix of magnitudes. Counting the diagonal keeps
// it from scaling a matrix that is nearly triangular (James, Langou and Lowery, 2014).
func equalize(w *work, a matrix[float64], exponents []int) {
	const sweeps, leastGain = 200, 0.95
	n := a.rows
	for sweep, changed := 0, n > 1; sweep < sweeps && changed; sweep++ {
		w.poll()
		changed = false
		for i := range n {
			var row, col float64
			for k, x := range a.col(i) {
				row, col = row+a.data[i+k*a.stride], col+x
			}
			e := max(-500, min(int(math.Round((math.Log2(row)-math.Log2(col))/2)), 500))
			factor := math.Ldexp(1, e)
			if row == 0 || col == 0 || !(col*factor+row/factor < leastGain*(col+row)) || math.IsInf(col+row, 0) {
				continue
			}
			for k := range n {
				if k != i {
					*a.at(i, k) /= factor
					*a.at(k, i) *= factor
				}
			}
			exponents[i], changed = exponents[i]+e, true
		}
	}
}

// transformed returns the image of A, padded, times a factor that takes its norm near 1.
func transformed[T double](s *solver[T, float64], a matrix[T], by similarity) (b matrix[T], factor float64) {
	b = newMatrix[T](s.work, a.rows, a.rows)
	scaled := spread(by.exponents) > 0
	for j, from := range by.order {
		x, y := a.col(from), b.col(j)
		for i, from := range by.order {
			if y[i] = x[from]; scaled {
				shift[T, float64](&y[i], by.exponents[j]-by.exponents[i])
			}
		}
	}
	factor = unitScale[float64](s.finiteNorm(b.data))
	s.scale(b.data, b.data, factor)
	return b, factor
}

// restore sets x to a multiple of the vector of A that corresponds to y, which it destroys.
func (by similarity) restore(x, y []complex128, scaled bool) {
	if scaled {
		largest := noExponent
		for i, e := range by.exponents {
			largest = max(largest, exponentOf[complex128, float64](&y[i])+e)
		}
		for i, e := range by.exponents {
			shift[complex128, float64](&y[i], e-largest)
		}
	}
	for i, to := range by.order {
		x[to] = y[i]
	}
}
