// A matrix product whose rows, columns, depth and batch are each a nest with any
// strides, so that nothing is copied. A block computes ROWS by COLS results through
// shared memory, and a thread EACH by EACH of them in registers.

constexpr int DOWN = ROWS / EACH, ACROSS = COLS / EACH;
static_assert(DOWN * ACROSS == THREADS && ROWS <= THREADS, "each thread has one block of the tile");

// fetch fills a panel from operand t. Adjacent threads go along the depth if that is
// how the operand lies.
template <class T, int WIDTH>
DEVICE void fetch(Result (&panel)[DEPTH][WIDTH + 1], const Parameters& p, int t, const Index (&line_at)[WIDTH],
                  const Index (&depth_at)[DEPTH], bool along_depth, bool conjugate) {
  constexpr int N = (WIDTH * DEPTH + THREADS - 1) / THREADS;
  int line[N], k[N];
  Result value[N];
  UNROLLED(u, N) {
    const unsigned i = (threadIdx.x + u * THREADS) % (WIDTH * DEPTH);
    line[u] = along_depth ? i / DEPTH : i % WIDTH;
    k[u] = along_depth ? i % DEPTH : i / WIDTH;
    value[u] = cast<Result>(load<T>(p, t, line_at[line[u]] + depth_at[k[u]]));
  }
  UNROLLED(u, N) {
    if (threadIdx.x + u * THREADS < WIDTH * DEPTH) panel[k[u]][line[u]] = conjugate ? op_conj(value[u]) : value[u];
  }
}

KERNEL {
  const Nest &rows = p.nest[0], &cols = p.nest[1], &depth = p.nest[2], &batch = p.nest[3];
  const bool a_along_depth = p.option[0], b_along_depth = p.option[1], c_along_cols = p.option[2];
  const bool conjugate_a = p.option[3], conjugate_b = p.option[4];
  __shared__ Result a[DEPTH][ROWS + 1], b[DEPTH][COLS + 1];
  __shared__ Index row_in_a[ROWS], row_in_c[ROWS], col_in_b[COLS], col_in_c[COLS], depth_in_a[DEPTH], depth_in_b[DEPTH];

  const unsigned thread = threadIdx.x;
  const unsigned row_tiles = (rows.count + ROWS - 1) / ROWS, col_tiles = (cols.count + COLS - 1) / COLS;
  const Count first_col = (Count)(blockIdx.x % col_tiles) * COLS, first_row = (Count)(blockIdx.x / col_tiles % row_tiles) * ROWS;
  const Offsets matrix = offsets(p, batch, blockIdx.x / col_tiles / row_tiles);
  if (thread < ROWS) {
    const Offsets at = offsets(p, rows, first_row + thread);
    row_in_c[thread] = matrix.of[0] + at.of[0], row_in_a[thread] = matrix.of[1] + at.of[1];
  }
  if (thread < COLS) {
    const Offsets at = offsets(p, cols, first_col + thread);
    col_in_c[thread] = at.of[0], col_in_b[thread] = matrix.of[2] + at.of[2];
  }

  const int row = c_along_cols ? thread / ACROSS : thread % DOWN, col = c_along_cols ? thread % ACROSS : thread / DOWN;
  Result sum[EACH][EACH];
  UNROLLED(i, EACH) UNROLLED(j, EACH) sum[i][j] = ring::zero<Result>();
  for (Count first = 0; first < depth.count; first += DEPTH) {
    if (thread < DEPTH) {
      const Offsets at = offsets(p, depth, first + thread);
      depth_in_a[thread] = at.of[1], depth_in_b[thread] = at.of[2];
    }
    __syncthreads();
    fetch<Left, ROWS>(a, p, 1, row_in_a, depth_in_a, a_along_depth, conjugate_a);
    fetch<Right, COLS>(b, p, 2, col_in_b, depth_in_b, b_along_depth, conjugate_b);
    __syncthreads();
    const int steps = least(DEPTH, depth.count - first);
#pragma unroll 2
    for (int k = 0; k < steps; k++) {
      UNROLLED(i, EACH) UNROLLED(j, EACH) sum[i][j] = ring::add_product(a[k][row + i * DOWN], b[k][col + j * ACROSS], sum[i][j]);
    }
  }

  UNROLLED(j, EACH) UNROLLED(i, EACH) {
    const int r = row + i * DOWN, c = col + j * ACROSS;
    if (first_row + r < rows.count && first_col + c < cols.count) put(p, row_in_c[r] + col_in_c[c], sum[i][j]);
  }
}
