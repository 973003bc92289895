// Combines evaluate over the summed nest, for each position of the kept one. Some
// lanes of a block share each result. A long nest is cut into chunks, whose results
// lie one after another for a second launch. No atomics are used, so bits repeat.

KERNEL {
  const Nest &kept = p.nest[0], &summed = p.nest[1];
  const unsigned log_lanes = p.option[0], lanes_adjacent = p.option[1], blocks_per_chunk = p.option[2];
  const Count chunk_length = p.option[3];
  const unsigned lanes = 1 << log_lanes, log_results = 8 - log_lanes, results = THREADS / lanes;
  const unsigned lane = lanes_adjacent ? threadIdx.x & (lanes - 1) : threadIdx.x >> log_results;
  const unsigned which = lanes_adjacent ? threadIdx.x >> log_lanes : threadIdx.x & (results - 1);
  const Count chunk = blockIdx.x / blocks_per_chunk;
  const Count position = (Count)(blockIdx.x % blocks_per_chunk) * results + which;

  Offsets base = {};
  // Three levels of sums keep each one short, which keeps the rounding error small.
  Result low = identity(), middle = low, high = low;
  if (position < kept.count) {
    base = offsets(p, kept, position);
    const Count end = least((chunk + 1) * chunk_length, summed.count);
    unsigned rounds = 0;
    for (Count i = chunk * chunk_length + lane; i < end; i += EACH * lanes) {
      Offsets at[EACH];
      UNROLLED(u, EACH) at[u] = base;
      locate(at, p, summed, i, lanes);
      Result value[EACH];
      UNROLLED(u, EACH) value[u] = evaluate(p, at[u]);
      UNROLLED(u, EACH) if (u > 0 && i + u * lanes < end) value[0] = combine(value[0], value[u]);
      low = combine(low, value[0]);
      if (++rounds % 16 == 0) middle = combine(middle, low), low = identity();
      if (rounds % 512 == 0) high = combine(high, middle), middle = identity();
    }
  }
  Result total = combine(high, combine(middle, low));

  __shared__ Result partial[THREADS];
  for (unsigned half = lanes / 2; half > 0; half /= 2) {
    // Each place is written once, by the lanes that now drop out.
    if (half <= lane && lane < 2 * half) partial[threadIdx.x] = total;
    __syncthreads();
    if (lane < half) total = combine(total, partial[threadIdx.x + (lanes_adjacent ? half : half * results)]);
  }
  if (lane == 0 && position < kept.count) put(p, base.of[0] + (Index)(chunk * kept.count), total);
}
