package main

func Example() {
	main()
	// Output: energy -5.38061882; exact diagonalization gives -5.38061882
}
