package einsum

// Footprint estimates the bytes that the plan itself keeps, for a caller that caches plans.
// It grows as the plan meets new strides.
func (p *Plan) Footprint() int { return p.core().Footprint() }
