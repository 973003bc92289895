package strided

// Fuse joins neighboring loops, in place. join returns the one loop that does the work of
// inner and outer, or false if there is none.
func Fuse[Loop any](loops []Loop, join func(inner, outer Loop) (Loop, bool)) []Loop {
	fused := loops[:min(len(loops), 1)]
	for _, outer := range loops[len(fused):] {
		last := len(fused) - 1
		if both, ok := join(fused[last], outer); ok {
			fused[last] = both
		} else {
			fused = append(fused, outer)
		}
	}
	return fused
}
