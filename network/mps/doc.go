// Package mps has matrix product states and operators on open chains: [DMRG] and [Lowest] for
// eigenstates, [TDVP] and [Trotter] for evolution in time, and [Thermal] for temperature. [VUMPS] finds the
// ground state of an infinite chain, as an [InfiniteMPS].
//
// [Chain] makes sites of a kind such as [ElectronSite], which may conserve charges, and a [Sum]
// of their operators makes a Hamiltonian.
//
// States and operators are immutable. Sites count from 0, and bond j joins sites j and j+1.
// A core is a [network.Tensor]. To write an algorithm of your own, start from a [Sweeper], or
// from the [Environments] and [Effective] operators that it uses.
//
// [Overlap] and [Sandwich] can be differentiated with respect to the cores that [New] and
// [NewMPO] are given.
package mps
