// Loop nests. Sizes and strides arrive as a parameter, so one compilation serves
// every shape. The source defines:
//
//   Index, Count      signed and unsigned integers of 32 bits, or else of 64
//   TENSORS           the result and the operands
//   COLUMNS           the steps of an axis: one for each tensor, then the kernel's own
//   AXES              room for the axes of all nests
//   EACH              the elements that a thread has in flight

constexpr int THREADS = 256;

struct Axis {
  Count size, reciprocal;  // the greatest Count, over size
  Index step[COLUMNS];
};

struct Nest { Count first, rank, count; };  // of its axes, and the product of their sizes

struct Parameters {
  Address tensor[TENSORS], failed;
  double factor[4];  // the parts of alpha and beta
  Count option[6];
  Nest nest[4];
  Axis axis[AXES];
};

#define KERNEL extern "C" __global__ void __launch_bounds__(THREADS) tfx(const __grid_constant__ Parameters p)
#define UNROLLED(i, n) _Pragma("unroll") for (int i = 0; i < (n); i++)

struct Offsets { Index of[COLUMNS]; };

DEVICE unsigned high_product(unsigned x, unsigned y) { return __umulhi(x, y); }
DEVICE unsigned long long high_product(unsigned long long x, unsigned long long y) { return __umul64hi(x, y); }
DEVICE Count least(Count x, Count y) { return x < y ? x : y; }

// divide replaces n by its quotient and returns the remainder. A GPU has no
// instruction for that, and the product with the reciprocal is short by at most 1.
DEVICE Count divide(Count& n, const Axis& x) {
  Count quotient = high_product(n, x.reciprocal), rest = n - quotient * x.size;
  if (rest >= x.size) quotient++, rest -= x.size;
  n = quotient;
  return rest;
}

DEVICE void advance(Offsets& at, const Axis& x, Count steps) {
  UNROLLED(t, COLUMNS) at.of[t] += (Index)steps * x.step[t];
}

// locate adds to at[u] the offsets of position first + u*apart of a nest. One past
// the end stands for the first, or else the last, so that the loads that follow need no branch.
template <int N> DEVICE void locate(Offsets (&at)[N], const Parameters& p, const Nest& nest, Count first, Count apart) {
  if (nest.rank == 0) return;
  Count position[N];
  UNROLLED(u, N) position[u] = first + u * apart < nest.count ? first + u * apart : least(first, nest.count - 1);
  const Count last = nest.first + nest.rank - 1;
#pragma unroll 1
  for (Count a = nest.first; a < last; a++) {
    UNROLLED(u, N) advance(at[u], p.axis[a], divide(position[u], p.axis[a]));
  }
  UNROLLED(u, N) advance(at[u], p.axis[last], position[u]);
}

DEVICE Offsets offsets(const Parameters& p, const Nest& nest, Count position) {
  Offsets at[1] = {};
  locate(at, p, nest, position, 0);
  return at[0];
}

template <class T> DEVICE T load(const Parameters& p, int t, Index offset) {
  return GLOBAL(const T, p.tensor[t] + offset * (Long)sizeof(T));
}

template <class T> DEVICE void store(const Parameters& p, Index offset, T value) {
  GLOBAL(T, p.tensor[0] + offset * (Long)sizeof(T)) = value;
}
