// What a kernel's source needs of CUDA C++, for the host's compiler. It includes
// nothing, which keeps each compilation short.

// Machine is declared alike in launch.cpp.
struct Machine {
  unsigned thread, block;
  void (*barrier)(int line);
  void* (*access)(unsigned long long address, unsigned long bytes);
};
extern "C" { Machine standin_machine; }

struct Coordinate { unsigned x; };
#define threadIdx (Coordinate{standin_machine.thread})
#define blockIdx (Coordinate{standin_machine.block})
#define __syncthreads() standin_machine.barrier(__LINE__)
#define GLOBAL(T, address) (*(T*)standin_machine.access((unsigned long long)(address), sizeof(T)))

#define __global__
#define __device__ static
#define __forceinline__ inline
#define __noinline__ inline
#define __shared__ static
#define __launch_bounds__(threads)
#define __grid_constant__

static inline unsigned __umulhi(unsigned x, unsigned y) { return (unsigned long long)x * y >> 32; }
static inline unsigned long long __umul64hi(unsigned long long x, unsigned long long y) { return (unsigned __int128)x * y >> 64; }
static inline double __longlong_as_double(long long bits) { return __builtin_bit_cast(double, bits); }

#define OVERLOAD(name, parameters, arguments)                                                                        \
  namespace single { typedef float T; static inline T name parameters { return __builtin_##name##f arguments; } }    \
  namespace twice { typedef double T; static inline T name parameters { return __builtin_##name arguments; } }       \
  using single::name;                                                                                                \
  using twice::name;
#define UNARY(f) OVERLOAD(f, (T x), (x))
#define BINARY(f) OVERLOAD(f, (T x, T y), (x, y))
UNARY(fabs) UNARY(sqrt) UNARY(exp) UNARY(expm1) UNARY(log) UNARY(log1p)
UNARY(sin) UNARY(cos) UNARY(sinh) UNARY(cosh) UNARY(tanh)
BINARY(pow) BINARY(hypot) BINARY(atan2) BINARY(copysign)
OVERLOAD(fma, (T x, T y, T z), (x, y, z))
static inline int ilogb(double x) { return __builtin_ilogb(x); }
static inline double ldexp(double x, int exponent) { return __builtin_ldexp(x, exponent); }
