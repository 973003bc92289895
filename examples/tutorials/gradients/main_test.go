package main

func Example() {
	main()
	// Output:
	// value:       5
	// gradient:    [2 4 1 3]
	// environment: [2 4 1 3]
	// beta  energy     by differences  specific heat
	// 0.3   -0.597667  -0.597667       0.226867
	// 0.5   -1.233495  -1.233495       0.860450
	// 0.7   -1.637524  -1.637524       0.405997
	// bond 1: -1.25000
	// bond 2: -1.28068
	// bond 3: -1.28128
	// exact:  -1.28146
}
