package main

func Example() {
	main()
	// Output:
	// A v = [-2 -2]
	// einsum: invalid operands: label 'i' has size 2 in operand 0 (axis 0) but size 3 in operand 1 (axis 0)
	// expression            ij,jk,k->i
	// result                float64[200]
	// multiply-adds         180000
	// largest intermediate  300 elements
	// peak memory           3.9 KiB, besides the operands
	//
	// step    contraction  multiply-adds  elements
	// 1,2->3  jk,k->j      120000         300
	// 0,3->4  ij,j->i      60000          200
	// from left to right: 24080000 multiply-adds
	// Z by contraction: 1433.182493
	// Z by enumeration: 1433.182493
	// greedy   cost 2^33  largest 2^24  slices 2^0
	// default  cost 2^26  largest 2^18  slices 2^0
	// sliced   cost 2^28  largest 2^14  slices 2^7
	// ln Z = 280.69292097
	// ln Z = 280.69292097
	// <s s> at distance 1: 0.5400
	// <s s> at distance 2: 0.3426
	// <s s> at distance 3: 0.2334
}
