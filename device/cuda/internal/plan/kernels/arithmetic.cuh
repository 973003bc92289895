// The semirings of package dotgeneral, and its alpha and beta. The source defines MODULUS and
// its constants before this, and then names one of these namespaces ring.

namespace ordinary {
template <class T> DEVICE T zero() { return {}; }
template <class T> DEVICE T add(T x, T y) { return op_add(x, y); }
template <class T> DEVICE T mul(T x, T y) { return op_mul(x, y); }
template <class T> DEVICE T add_product(T x, T y, T z) { return multiply_add(x, y, z); }
}

#define ADD_PRODUCT template <class T> DEVICE T add_product(T x, T y, T z) { return add(mul(x, y), z); }

// plus is x + y, except that the infinity which is zero annihilates the other one.
template <class T> DEVICE T float_plus(T x, T y, T zero) {
  const T sum = x + y;
  return sum != sum && x == x && y == y ? zero : sum;
}
template <class T> DEVICE T integer_plus(T x, T y, T zero) {
  if (x == zero || y == zero) return zero;
  if (x == ~zero || y == ~zero) return ~zero;
  const T sum = op_add(x, y);
  return ((sum ^ x) & (sum ^ y)) >= 0 ? sum : (x ^ zero) >= 0 ? zero : ~zero;
}
DEVICE float plus(float x, float y, float zero) { return float_plus(x, y, zero); }
DEVICE double plus(double x, double y, double zero) { return float_plus(x, y, zero); }
DEVICE int plus(int x, int y, int zero) { return integer_plus(x, y, zero); }
DEVICE Long plus(Long x, Long y, Long zero) { return integer_plus(x, y, zero); }

// A cast saturates, so an infinity gives the least or the greatest integer.
namespace max_plus {
template <class T> DEVICE T zero() { return cast<T>(-infinity()); }
template <class T> DEVICE T add(T x, T y) { return op_max(x, y); }
template <class T> DEVICE T mul(T x, T y) { return plus(x, y, zero<T>()); }
ADD_PRODUCT
}

namespace min_plus {
template <class T> DEVICE T zero() { return cast<T>(infinity()); }
template <class T> DEVICE T add(T x, T y) { return op_min(x, y); }
template <class T> DEVICE T mul(T x, T y) { return plus(x, y, zero<T>()); }
ADD_PRODUCT
}

namespace max_times {
using ordinary::zero;
using max_plus::add;
template <class T> DEVICE T mul(T x, T y) { return !(x >= 0 && y >= 0) ? (T)not_a_number() : x == 0 || y == 0 ? 0 : x * y; }
ADD_PRODUCT
}

namespace log_sum_exp {
using max_plus::mul;
using max_plus::zero;
template <class T> DEVICE T add(T x, T y) {
  const T top = op_max(x, y);
  return top - top != 0 ? top : top + log1p(exp(-fabs(x - y)));
}
ADD_PRODUCT
}

namespace modular {
typedef unsigned long long Word;
using ordinary::zero;
DEVICE Word residue(Long x) {
  if ((Word)x < MODULUS) return x;
  const Long r = x % (Long)MODULUS;
  return r < 0 ? r + MODULUS : r;
}
DEVICE Word reduced(Word x) { return x >= MODULUS ? x - MODULUS : x; }
template <class T> DEVICE T add(T x, T y) { return reduced(residue(x) + residue(y)); }
// CARRY is 2^64 modulo MODULUS, and CARRY_QUOTIENT its factor in Shoup's multiplication.
template <class T> DEVICE T mul(T x, T y) {
  const Word a = residue(x), b = residue(y), low = a * b % MODULUS;
  if (MODULUS >> 32 == 0) return low;
  const Word high = __umul64hi(a, b);
  return reduced(low + reduced(high * CARRY - __umul64hi(high, CARRY_QUOTIENT) * MODULUS));
}
ADD_PRODUCT
}

// scaled multiplies by the number whose parts are at f. A real one keeps the parts of x apart.
template <class T> DEVICE T scaled(T x, const double* f) { return op_mul(x, cast<T>(f[0])); }
template <class T> DEVICE Complex<T> scaled(Complex<T> x, const double* f) {
  const T re = f[0], im = f[1];
  return im == 0 ? Complex<T>{re * x.re, re * x.im} : op_mul(x, Complex<T>{re, im});
}
