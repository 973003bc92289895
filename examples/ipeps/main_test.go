package main

func Example() {
	main()
	// Output:
	// energy -0.66023; bond 2 allows -0.66023, and quantum Monte Carlo gives -0.66944
	// staggered magnetization 0.391; quantum Monte Carlo gives 0.307
}
