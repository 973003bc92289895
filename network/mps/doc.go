// Package mps has matrix product states and operators on open chains, two-site DMRG for
// ground states, and TEBD for evolution in time.
//
// States and operators are immutable. Sites count from 0, and bond j joins sites j and j+1.
// A core is a [network.Tensor]. To write an algorithm of your own, start from a [Sweeper], or
// from the [Environments] and [Effective] operators that it uses.
//
// [Overlap] and [Sandwich] can be differentiated with respect to the cores that [New] and
// [NewMPO] are given.
package mps
