// Package linalg is dense linear algebra on graph values.
//
// [SVD], [QR], [LQ], [Eigh], [Eig], [Polar], [Cholesky], [LogDet], [Solve], [LeastSquares], [Expm],
// [HermitianFunc] and [Norm] work on eager and traced values of float32, float64, complex64 and
// complex128, and can be differentiated in either mode and batched with package ad.
// [TruncatedSVD] and [TruncatedEigh] split a matrix in two
// across a bond whose size may depend on the data. [Lanczos], [Arnoldi], [GMRES] and [ExpmMultiply]
// need only a function that applies an operator, and all but the last can be differentiated.
//
// A function that returns values reports a failure as the methods of graph.Value do: each
// of its results carries it. NaN or an infinity in a matrix is such a failure.
//
// Singular vectors and eigenvectors are defined only up to a sign or a phase, and up to a
// rotation where the spectrum is degenerate. The derivative of a quantity that does not
// depend on that choice is right there too, or is an error that matches ad.ErrNoDerivative.
package linalg
