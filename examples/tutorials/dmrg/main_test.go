package main

func Example() {
	main()
	// Output:
	// a site: {Sz=1: 1; Sz=-1: 1}
	// a bond of H: {Sz=0: 3; Sz=-2: 1; Sz=2: 1}
	// bond  8: energy -6.911558, discarded weight 1e-05
	// bond 16: energy -6.911736, discarded weight 2e-07
	// bond 32: energy -6.911737, discarded weight 2e-10
	// bond 2: {Sz=-3: 1; Sz=-1: 3; Sz=1: 3; Sz=3: 1}
	// bond 3: {Sz=-4: 1; Sz=-2: 4; Sz=0: 6; Sz=2: 4; Sz=4: 1}
	// stored: float64[70] dense: float64[8,2,16]
	// <Sz(7) Sz(8)> = -0.1176
	// <Sz(7) Sz(9)> = +0.0607
	// <Sz(7) Sz(10)> = -0.0364
	// <Sz(7) Sz(11)> = +0.0348
	// entropy: 0.5923
	// largest Schmidt values: [0.9218 0.2233 0.2233 0.2233]
	// largest with charge -2, 0, 2: 0.2233 0.9218 0.2233
	// charge [2]: energy -6.692460, gap 0.219277
	// mps: symmetry mismatch: term 1, 0.3 Sx[0], breaks the symmetry: it adds the charge Sz=2 where the rest adds Sz=0; conserve less, or leave it out
}
