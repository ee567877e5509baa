/* Single elements. Integers wrap, dividing one by zero gives zero, and no input is undefined.
 * Whoever includes this defines GF_SCALAR, GF_RARE and gf_report_index for their device. */
#ifndef MODEL_GRADFUSE_ARITHMETIC_H
#define MODEL_GRADFUSE_ARITHMETIC_H

#include <math.h>
#include <stdint.h>

GF_SCALAR int64_t gf_index_signed(gf_reporter context, int64_t index, int64_t size) {
  if (index < -size || index >= size)
    return gf_report_index(context, index, size);
  return index < 0 ? index + size : index;
}

GF_SCALAR int64_t gf_index_unsigned(gf_reporter context, uint64_t index, int64_t size) {
  return gf_index_signed(context, index > INT64_MAX ? INT64_MAX : (int64_t)index, size);
}

GF_SCALAR uint8_t gf_is_true(double x) { return x != 0; }

/* Saturates, with NaN as 0. */
GF_SCALAR int64_t gf_truncate(double x) {
  return isnan(x) ? 0 : x >= 0x1p63 ? INT64_MAX : x <= -0x1p63 ? INT64_MIN : (int64_t)x;
}

GF_SCALAR uint64_t gf_truncate_unsigned(double x) {
  return x >= 0x1p64 ? UINT64_MAX : x >= 0x1p63 ? (uint64_t)x : (uint64_t)gf_truncate(x);
}

/* Rounds once, to nearest even, to a format with that many bits after the point. */
GF_RARE uint16_t gf_narrow(double x, int fraction) {
  uint64_t bits;
  __builtin_memcpy(&bits, &x, sizeof bits);
  const uint64_t sign = bits >> 63 << 15, infinity = 0x7fffu >> fraction << fraction;
  if (isnan(x))
    return (uint16_t)(sign | infinity | 1u << (fraction - 1));
  const int exponent = (int)(bits >> 52 & 0x7ff) - 1023 + (1 << (14 - fraction)) - 1;
  const int dropped = 52 - fraction + (exponent < 1 ? 1 - exponent : 0);
  if (dropped > 53)
    return (uint16_t)sign;
  const uint64_t digits = (bits & ((1ull << 52) - 1)) | 1ull << 52;
  const uint64_t rounded =
      (digits + (1ull << (dropped - 1)) - 1 + (digits >> dropped & 1)) >> dropped;
  const uint64_t result = rounded + (exponent < 1 ? 0 : (uint64_t)(exponent - 1) << fraction);
  return (uint16_t)(sign | (result < infinity ? result : infinity));
}

/* Arithmetic that C lacks, or leaves undefined. */

GF_SCALAR double gf_sign_real(double x) { return isnan(x) ? x : (x > 0) - (x < 0); }

GF_SCALAR double gf_modulo_real(double a, double b) {
  const double rest = fmod(a, b);
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

GF_SCALAR double gf_floor_divide_real(double a, double b) {
  const double rest = fmod(a, b);
  return b == 0 ? a / b : nearbyint((a - rest) / b) - (rest != 0 && (rest < 0) != (b < 0));
}

GF_SCALAR int gf_order_unsigned(uint64_t a, uint64_t b) { return a < b ? -1 : a > b; }
GF_SCALAR uint64_t gf_abs_unsigned(uint64_t x) { return x; }
GF_SCALAR uint64_t gf_divide_unsigned(uint64_t a, uint64_t b) { return b == 0 ? 0 : a / b; }
GF_SCALAR uint64_t gf_remainder_unsigned(uint64_t a, uint64_t b) { return b == 0 ? 0 : a % b; }
#define gf_floor_divide_unsigned gf_divide_unsigned
#define gf_modulo_unsigned gf_remainder_unsigned
GF_SCALAR uint64_t gf_shift_left(uint64_t a, uint64_t by) { return by < 64 ? a << by : 0; }
GF_SCALAR uint64_t gf_shift_right_unsigned(uint64_t a, uint64_t by) {
  return by < 64 ? a >> by : 0;
}

GF_SCALAR uint64_t gf_power_unsigned(uint64_t base, uint64_t exponent) {
  uint64_t power = 1;
  for (; exponent != 0; exponent >>= 1, base *= base)
    power *= exponent & 1 ? base : 1;
  return power;
}

GF_SCALAR int gf_order_signed(int64_t a, int64_t b) { return a < b ? -1 : a > b; }
GF_SCALAR uint64_t gf_abs_signed(int64_t x) { return x < 0 ? -(uint64_t)x : (uint64_t)x; }
GF_SCALAR int64_t gf_remainder_signed(int64_t a, int64_t b) {
  return b == 0 || b == -1 ? 0 : a % b;
}
GF_SCALAR int64_t gf_shift_right_signed(int64_t a, uint64_t by) { return a >> (by < 64 ? by : 63); }

GF_SCALAR int64_t gf_divide_signed(int64_t a, int64_t b) {
  return b == 0 ? 0 : b == -1 ? (int64_t)(0 - (uint64_t)a) : a / b;
}

GF_SCALAR int64_t gf_modulo_signed(int64_t a, int64_t b) {
  const int64_t rest = gf_remainder_signed(a, b);
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

GF_SCALAR int64_t gf_floor_divide_signed(int64_t a, int64_t b) {
  return gf_divide_signed(a, b) - (gf_modulo_signed(a, b) != gf_remainder_signed(a, b));
}

GF_SCALAR uint64_t gf_power_signed(int64_t base, int64_t exponent) {
  if (exponent < 0 && base != 1 && base != -1)
    return 0;
  return gf_power_unsigned((uint64_t)base, (uint64_t)exponent);
}

/* A key of TopK, whose `kind` is 'f', 'i' or 'u'. */
typedef union gf_key {
  double f;
  int64_t i;
  uint64_t u;
} gf_key;

/* NaN counts as the largest value. */
GF_SCALAR int gf_order_keys(char kind, gf_key a, gf_key b) {
  return kind == 'i'   ? gf_order_signed(a.i, b.i)
         : kind == 'u' ? gf_order_unsigned(a.u, b.u)
                       : (a.f > b.f) - (a.f < b.f) + !isnan(b.f) - !isnan(a.f);
}

#endif
