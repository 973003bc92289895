// Stores evaluate at each position of one nest, which is in the result's order.

KERNEL {
  const Nest& all = p.nest[0];
  const Count first = (Count)blockIdx.x * (EACH * THREADS) + threadIdx.x;
  if (first >= all.count) return;
  Offsets at[EACH] = {};
  locate(at, p, all, first, THREADS);
  Result value[EACH];
  UNROLLED(u, EACH) value[u] = evaluate(p, at[u]);
  UNROLLED(u, EACH) if (first + u * THREADS < all.count) put(p, at[u].of[0], value[u]);
}
