// The complex functions beyond a ring's. They compute in double precision, and overflow or
// underflow only where their results do.

// What only extreme arguments reach is not inlined, which keeps kernels quick to compile.
#define RARE __device__ __noinline__

DEVICE bool is_finite(double x) { return fabs(x) < infinity(); }
DEVICE bool is_infinite(Complex128 z) { return fabs(z.re) == infinity() || fabs(z.im) == infinity(); }

// direction keeps only the infinite parts of z, as 1 or -1.
DEVICE Complex128 direction(Complex128 z) {
  return {copysign(fabs(z.re) == infinity() ? 1.0 : 0.0, z.re), copysign(fabs(z.im) == infinity() ? 1.0 : 0.0, z.im)};
}

// times is a product in which zero, standing for an exact zero, beats infinity.
DEVICE double times(double x, double y) { return x == 0 ? x * copysign(1.0, y) : x * y; }

DEVICE double larger_part(Complex128 z) { return op_max(fabs(z.re), fabs(z.im)); }
DEVICE bool is_well_in_range(double x) { return 0x1p-960 < x && x < 0x1p960; }

// exponent_of returns the power of two that is just above z's larger part, or 0 if there is none.
RARE int exponent_of(Complex128 z) {
  double x = larger_part(z);
  return x > 0 && is_finite(x) ? ilogb(x) + 1 : 0;
}

RARE Complex128 shifted(Complex128 z, int exponent) { return {ldexp(z.re, exponent), ldexp(z.im, exponent)}; }

// Smith's division, with C's rules for a zero or infinite operand.
DEVICE Complex128 smith(Complex128 x, Complex128 y) {
  Complex128 q;
  if (fabs(y.re) >= fabs(y.im)) {
    double r = y.im / y.re, d = y.re + r * y.im;
    q = {(x.re + x.im * r) / d, (x.im - x.re * r) / d};
  } else {
    double r = y.re / y.im, d = y.im + r * y.re;
    q = {(x.re * r + x.im) / d, (x.im * r - x.re) / d};
  }
  if (q.re == q.re || q.im == q.im) return q;
  double scale;
  if (y.re == 0 && y.im == 0) {
    q = x, scale = copysign(infinity(), y.re);
  } else if (is_infinite(x) && is_finite(y.re) && is_finite(y.im)) {
    q = op_mul(direction(x), op_conj(y)), scale = infinity();
  } else if (is_infinite(y) && is_finite(x.re) && is_finite(x.im)) {
    q = op_mul(x, op_conj(direction(y))), scale = 0;
  } else {
    return q;
  }
  return {scale * q.re, scale * q.im};
}

RARE Complex128 wide_div(Complex128 x, Complex128 y) {
  // A large dividend leaves room under it for a part of the quotient that is far the smaller.
  int up = is_finite(larger_part(x)) ? 1000 - exponent_of(x) : 0, down = -exponent_of(y);
  return shifted(smith(shifted(x, up), shifted(y, down)), down - up);
}

DEVICE Complex128 op_div(Complex128 x, Complex128 y) {
  double above = fabs(x.re) + fabs(x.im), below = fabs(y.re) + fabs(y.im);
  return above + below < 0x1p340 && below >= 0x1p-340 && (above >= 0x1p-340 || above == 0) ? smith(x, y) : wide_div(x, y);
}

DEVICE double op_abs(Complex128 z) { return hypot(z.re, z.im); }

DEVICE Complex128 op_sign(Complex128 z) {
  if (is_infinite(z)) {
    double angle = atan2(z.im, z.re);
    return {cos(angle), sin(angle)};
  }
  if (!is_well_in_range(larger_part(z))) z = shifted(z, -exponent_of(z));
  double r = op_abs(z);
  return r == 0 ? Complex128{0, 0} : Complex128{z.re / r, z.im / r};
}

// times_exp returns factor * scale * exp(x) for a large x. The exponential comes in four parts,
// since even its square root may overflow where the product does not.
RARE double times_exp(double factor, double scale, double x) {
  double root = exp(x / 4);
  return factor == 0 ? factor : factor * root * scale * root * root * root;
}

DEVICE Complex128 op_exp(Complex128 z) {
  if (z.im == 0) return {exp(z.re), z.im};
  if (fabs(z.re) == infinity() && !is_finite(z.im)) return z.re < 0 ? Complex128{0, 0} : Complex128{z.re, not_a_number()};
  double c = cos(z.im), s = sin(z.im);
  if (z.re > 700) return {times_exp(c, 1, z.re), times_exp(s, 1, z.re)};
  double r = exp(z.re);
  return {r * c, r * s};
}

DEVICE Complex128 op_expm1(Complex128 z) {
  if (fabs(z.re) > 1) return op_sub(op_exp(z), Complex128{1, 0});
  double half = sin(z.im / 2);
  return {expm1(z.re) * cos(z.im) - 2 * half * half, exp(z.re) * sin(z.im)};
}

DEVICE double log_modulus(Complex128 z) {
  double large = larger_part(z), small = op_min(fabs(z.re), fabs(z.im));
  if (0.71 < large && large < 1.41) return log1p(fma(small, small, fma(large, large, -1.0))) / 2;
  if (is_well_in_range(large)) return log(op_abs(z));
  int exponent = exponent_of(z);
  return log(op_abs(shifted(z, -exponent))) + exponent * 0x1.62e42fefa39efp-1;
}

DEVICE Complex128 op_log(Complex128 z) { return {log_modulus(z), atan2(z.im, z.re)}; }

DEVICE Complex128 op_log1p(Complex128 z) {
  if (op_abs(z) < 0.5) return {log1p(z.re * (2 + z.re) + z.im * z.im) / 2, atan2(z.im, 1 + z.re)};
  return op_log(Complex128{1 + z.re, z.im});
}

// hyperbolic returns a * cosh(x) + b * sinh(x) * i.
DEVICE Complex128 hyperbolic(double a, double b, double x) {
  if (fabs(x) > 700) return {times_exp(a, 0.5, fabs(x)), times_exp(b, 0.5, fabs(x)) * copysign(1.0, x)};
  double sh = sinh(x);
  return {times(a, cosh(x)), b == 0 ? times(b, sh) : times(sh, b)};
}

DEVICE Complex128 op_sin(Complex128 z) {
  if (fabs(z.im) == infinity() && !is_finite(z.re)) return {not_a_number(), z.im};
  return hyperbolic(sin(z.re), cos(z.re), z.im);
}

DEVICE Complex128 op_cos(Complex128 z) {
  if (fabs(z.im) == infinity() && !is_finite(z.re)) return {infinity(), not_a_number()};
  return hyperbolic(cos(z.re), -sin(z.re), z.im);
}

// sinh and cosh overflow long before their quotient stops changing.
DEVICE Complex128 op_tanh(Complex128 z) {
  double s = sin(z.im), c = cos(z.im);
  if (fabs(z.re) > 20) return {copysign(1.0, z.re), 4 * s * c * exp(-2 * fabs(z.re))};
  double sh = sinh(z.re), d = sh * sh + c * c;
  return {sh * cosh(z.re) / d, s * c / d};
}

DEVICE Complex128 op_sqrt(Complex128 z) {
  if (fabs(z.im) == infinity()) return {infinity(), z.im};
  if (z.re == 0 && z.im == 0) return {0, z.im};
  // Scaling by an even power of 2 keeps the sum below in range, and exact.
  double root = fabs(z.re) > 1 || fabs(z.im) > 1 ? 0.5 : 0x1p27;
  double x = z.re * root * root, y = z.im * root * root;
  double larger = sqrt((hypot(x, y) + fabs(x)) / 2) / root, smaller = fabs(z.im) / (2 * larger);
  return z.re < 0 ? Complex128{smaller, copysign(larger, z.im)} : Complex128{larger, copysign(smaller, z.im)};
}

DEVICE Complex128 op_rsqrt(Complex128 z) { return op_div(Complex128{1, 0}, op_sqrt(z)); }

DEVICE Complex128 whole_power(Complex128 z, int n) {
  if (n == 0) return {1, 0};
  int count = n < 0 ? -n : n, exponent = 0;
  Complex128 product = power(z, count);
  if (count > 1 && !is_well_in_range(larger_part(product))) exponent = exponent_of(z), product = power(shifted(z, -exponent), count);
  if (n < 0) product = op_div(Complex128{1, 0}, product);
  return exponent == 0 ? product : shifted(product, n * exponent);
}

RARE Complex128 wide_pow(Complex128 z, Complex128 w) { return op_exp(op_mul(w, op_log(z))); }

// Small whole powers are multiplied out, which keeps them exact where they can be.
DEVICE Complex128 op_pow(Complex128 z, Complex128 w) {
  if (w.im == 0 && fabs(w.re) < 100 && w.re == (int)w.re) return whole_power(z, (int)w.re);
  if (z.re == 0 && z.im == 0) return w.re > 0 ? Complex128{0, 0} : Complex128{not_a_number(), not_a_number()};
  double modulus = op_abs(z), angle = atan2(z.im, z.re);
  double growth = pow(modulus, w.re), decay = 1, turn = w.re * angle;
  if (w.im != 0) decay = exp(-w.im * angle), turn += w.im * log(modulus);
  // A power of the modulus rounds less than its logarithm, if each factor is in range.
  double r = growth * decay;
  bool in_range = is_well_in_range(modulus) && is_well_in_range(growth) && is_well_in_range(decay) && is_well_in_range(r);
  if (is_finite(larger_part(z)) && is_finite(larger_part(w)) && (!in_range || fabs(w.re) > 1024)) return wide_pow(z, w);
  return {r * cos(turn), r * sin(turn)};
}

DEVICE float op_abs(Complex64 z) { return op_abs(cast<Complex128>(z)); }

#define WIDENED(f) \
  DEVICE Complex64 f(Complex64 z) { return cast<Complex64>(f(cast<Complex128>(z))); }
WIDENED(op_sign) WIDENED(op_exp) WIDENED(op_expm1) WIDENED(op_log) WIDENED(op_log1p)
WIDENED(op_sin) WIDENED(op_cos) WIDENED(op_tanh) WIDENED(op_sqrt) WIDENED(op_rsqrt)

DEVICE Complex64 op_div(Complex64 x, Complex64 y) { return cast<Complex64>(smith(cast<Complex128>(x), cast<Complex128>(y))); }
DEVICE Complex64 op_pow(Complex64 x, Complex64 y) { return cast<Complex64>(op_pow(cast<Complex128>(x), cast<Complex128>(y))); }
