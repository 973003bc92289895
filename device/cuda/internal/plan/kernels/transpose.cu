// Like elementwise, for operands in another order than the result's. A block reads
// a tile in their order into shared memory, and writes it in the result's, so that
// both are coalesced. A thread's places within the tile serve all of the block's tiles.

// The extra columns. Within a tile, SLOT is the position in the result's order. Among
// tiles, EXTENT is a tile's along the axis and LAST the start of the last one, which
// overlaps its neighbour where it would otherwise pass the edge.
constexpr int SLOT = TENSORS, EXTENT = TENSORS, LAST = TENSORS + 1;
constexpr int TILE = EACH * THREADS;

// skew spreads slots that are a power of 2 apart over the banks.
DEVICE int skew(int slot) { return slot + slot / 32 + slot / 1024; }

KERNEL {
  const Nest &reading = p.nest[0], &writing = p.nest[1], &tiles = p.nest[2];
  const Count tiles_per_block = p.option[0];
  __shared__ Result tile[TILE + TILE / 32 + TILE / 1024];

  Offsets from[EACH] = {}, to[EACH] = {};
  locate(from, p, reading, threadIdx.x, THREADS);
  locate(to, p, writing, threadIdx.x, THREADS);

  const Count first = blockIdx.x * tiles_per_block, end = least(first + tiles_per_block, tiles.count);
  for (Count i = first; i < end; i++) {
    Offsets corner = {};
    Count position = i;
#pragma unroll 1
    for (Count a = tiles.first; a < tiles.first + tiles.rank; a++) {
      const Axis& x = p.axis[a];
      const Count start = least(divide(position, x) * x.step[EXTENT], x.step[LAST]);
      UNROLLED(t, TENSORS) corner.of[t] += (Index)start * x.step[t];
    }

    Result value[EACH];
    UNROLLED(u, EACH) {
      Offsets at = corner;
      UNROLLED(t, TENSORS) at.of[t] += from[u].of[t];
      value[u] = evaluate(p, at);
    }
    __syncthreads();  // the tile before has been written out
    UNROLLED(u, EACH) if (threadIdx.x + u * THREADS < reading.count) tile[skew(from[u].of[SLOT])] = value[u];
    __syncthreads();
    UNROLLED(u, EACH) {
      const int slot = threadIdx.x + u * THREADS;
      if (slot < writing.count) put(p, corner.of[0] + to[u].of[0], tile[skew(slot)]);
    }
  }
}
