// Package peps has infinite projected entangled pair states on the square lattice: [CTMRG] for
// their environments, in which to measure, and [Minimize] for ground states.
//
// Sites and operators are those of package mps. A state is dense if its site conserves nothing and has
// no fermions, and otherwise symmetric. States and environments are immutable, and in double precision.
package peps
