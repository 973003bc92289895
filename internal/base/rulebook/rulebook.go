// Package rulebook holds the derivative rules that are registered by name. It lies
// below package graph, which must know that an op has some but not what they are.
package rulebook

import "sync"

// Named maps the name of an op to its rules.
var Named sync.Map

// Holder is an op that may carry rules in its fields.
type Holder interface{ HoldsRules() }
