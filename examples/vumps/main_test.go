package main

func Example() {
	main()
	// Output:
	// energy per site -1.401484039; the known value is -1.401484039
	// string order -0.374325; the known value is -0.374325
	// correlation length 5.56, which rises with the bond to 6.03
}
