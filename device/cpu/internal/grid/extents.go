package grid

import "slices"

// Extents returns the extents of a box of about the given volume that has long
// runs in the memory of every tensor. It doubles the shortest run until the box
// is full. strides has a row for each tensor.
func Extents(sizes []int, strides [][]int, volume int) []int {
	all := 1.0
	for _, size := range sizes {
		all *= float64(size)
	}
	if all <= float64(volume) {
		return slices.Clone(sizes)
	}
	// Each tensor's axes, by increasing stride.
	orders, room := make([][]int, 0, 8), make([]int, 0, 32)
	for _, stride := range strides {
		first := len(room)
		for i := range sizes {
			if stride[i] != 0 {
				room = append(room, i)
			}
		}
		order := room[first:]
		slices.SortStableFunc(order, func(i, j int) int { return max(stride[i], -stride[i]) - max(stride[j], -stride[j]) })
		orders = append(orders, order)
	}
	extent := slices.Repeat([]int{1}, len(sizes))
	for n := 1; n < volume; {
		grow, shortest := -1, 0
		for _, order := range orders {
			run := 1
			for _, i := range order {
				run *= extent[i]
				if extent[i] < sizes[i] {
					if grow < 0 || run < shortest {
						grow, shortest = i, run
					}
					break
				}
			}
		}
		// What is left are axes along which nothing varies.
		for i := 0; grow < 0; i++ {
			if i == len(sizes) {
				return extent
			}
			if extent[i] < sizes[i] {
				grow = i
			}
		}
		n /= extent[grow]
		extent[grow] = min(2*extent[grow], sizes[grow])
		n *= extent[grow]
	}
	return extent
}
