// Package ad differentiates, batches and compiles functions of graph values.
//
// Every transform works on eager and on traced values, on real and complex dtypes,
// and on symbolic shapes, and they nest in any order.
//
//   - On functions: [Grad], [ValueAndGrad], [JVP], [VJP], [Linearize], [Jacobian],
//     [Vmap], [Jit] and [Remat].
//   - On a graph that has been traced: [GradOf], [GradsOf], [JVPOf], [VJPOf],
//     [FuncOf] and [Checkpoint].
//   - On variables that accumulate gradients: [Tape].
//   - On iterations: [FixedPoint] differentiates one, and [Minimize] runs one on gradients.
//   - With rules of your own: [Custom] and [Register].
//
// The gradient of a real loss L with respect to z = x + iy is ∂L/∂x + i ∂L/∂y, as in
// PyTorch, so subtracting a small multiple of it lowers L. A VJP is the adjoint of
// the JVP under the inner product Re⟨a, b⟩. A derivative has the dtype and the shape
// of its value.
package ad
