/* Vectors of floats and their masks, from the vector extensions of gcc and clang.
 *
 * The width follows the compiler's target, unless GF_LANES is defined. Over all finite arguments,
 * exp, log, tanh and erf are within 3 units in the last place. They keep subnormal results, and
 * treat NaN and infinity as libm does.
 */
#ifndef MODEL_GRADFUSE_VECTORS_H
#define MODEL_GRADFUSE_VECTORS_H

#include "MODEL_scalars.h"

/* CPU_CHOICE */
#ifndef GF_LANES
#if defined(__AVX512F__)
#define GF_LANES 16
#elif defined(__AVX__)
#define GF_LANES 8
#else
#define GF_LANES 4
#endif
#endif

typedef float gf_vector __attribute__((vector_size(4 * GF_LANES)));
/* A lane has all bits set, or none. */
typedef int32_t gf_mask __attribute__((vector_size(4 * GF_LANES)));
typedef uint32_t gf_bits __attribute__((vector_size(4 * GF_LANES)));
typedef int16_t gf_shorts __attribute__((vector_size(2 * GF_LANES)));
typedef uint16_t gf_words __attribute__((vector_size(2 * GF_LANES)));
typedef int8_t gf_bytes __attribute__((vector_size(GF_LANES)));
typedef float gf_unaligned __attribute__((vector_size(4 * GF_LANES), aligned(4), may_alias));

#if GF_LANES == 16
#define GF_EACH_LANE(f) GF_EIGHT(f, 0), GF_EIGHT(f, 8)
#elif GF_LANES == 8
#define GF_EACH_LANE(f) GF_EIGHT(f, 0)
#else
#define GF_EACH_LANE(f) GF_FOUR(f, 0)
#endif
#define GF_EIGHT(f, i) GF_FOUR(f, i), GF_FOUR(f, i + 4)
#define GF_FOUR(f, i) f(i), f(i + 1), f(i + 2), f(i + 3)
#define GF_RARE static __attribute__((noinline, unused))

/* Declares how many `lanes` count in the vector at position `i` of `size`. If not all do, that is
 * `tail`, which is a constant, so that a copy of so many elements needs no call. */
#define GF_LANES_AT(i, size)                                                                       \
  GF_UNUSED const int tail = size % GF_LANES,                                                      \
                      lanes = tail == 0 || i + GF_LANES <= size ? GF_LANES : tail

GF_INLINE gf_vector gf_splat(float x) { return x - (gf_vector){0}; }
GF_INLINE gf_mask gf_splat_mask(int x) { return (gf_mask){0} - x; }

GF_INLINE gf_mask gf_lane_numbers(void) {
#define GF_LANE(i) i
  return (gf_mask){GF_EACH_LANE(GF_LANE)};
#undef GF_LANE
}

GF_INLINE gf_vector gf_ramp(int64_t first, int64_t step) {
  return __builtin_convertvector(gf_lane_numbers() * (int32_t)step + (int32_t)first, gf_vector);
}

GF_INLINE gf_vector gf_select(gf_mask mask, gf_vector yes, gf_vector no) {
#if GF_LANES == 8 && defined(__AVX__)
  return __builtin_ia32_blendvps256(no, yes, (gf_vector)mask);
#elif GF_LANES == 16 && defined(__AVX512F__)
  return (gf_vector)__builtin_ia32_pternlogd512_mask(mask, (gf_mask)yes, (gf_mask)no, 0xca, 0xffff);
#else
  return (gf_vector)((mask & (gf_mask)yes) | (~mask & (gf_mask)no));
#endif
}

GF_INLINE gf_vector gf_first_lanes(gf_vector x, int lanes, gf_vector rest) {
  return lanes == GF_LANES ? x : gf_select(gf_lane_numbers() < lanes, x, rest);
}

/* a * b + c, in one rounding where the CPU has that. Nothing else is contracted. */
GF_INLINE gf_vector gf_fma(gf_vector a, gf_vector b, gf_vector c) {
#if GF_LANES == 16 && defined(__AVX512F__)
  return __builtin_ia32_vfmaddps512_mask(a, b, c, -1, 4);
#elif GF_LANES == 8 && defined(__FMA__)
  return __builtin_ia32_vfmaddps256(a, b, c);
#elif GF_LANES == 4 && defined(__aarch64__)
  __asm__("fmla %0.4s, %1.4s, %2.4s" : "+w"(c) : "w"(a), "w"(b));
  return c;
#else
  return a * b + c;
#endif
}

/* Memory. None of these touches an element beyond `lanes`. */

GF_INLINE gf_vector gf_load(const float *from) { return *(const gf_unaligned *)from; }
GF_INLINE void gf_store(float *to, gf_vector x) { *(gf_unaligned *)to = x; }

GF_RARE gf_vector gf_load_lanes(const float *from, int64_t stride, int lanes) {
#define GF_LANE(i) from[(i < lanes ? i : 0) * stride]
  return (gf_vector){GF_EACH_LANE(GF_LANE)};
#undef GF_LANE
}

GF_RARE void gf_store_lanes(float *to, int64_t stride, int lanes, gf_vector x) {
  for (int i = 0; i < lanes; ++i)
    to[i * stride] = x[i];
}

GF_INLINE gf_vector gf_load_first(const float *from, int lanes) {
#if GF_LANES == 8 && defined(__AVX__)
  if (!__builtin_constant_p(lanes) || lanes != GF_LANES)
    return __builtin_ia32_maskloadps256((const gf_vector *)from, gf_lane_numbers() < lanes);
#elif GF_LANES == 16 && defined(__AVX512F__)
  if (!__builtin_constant_p(lanes) || lanes != GF_LANES)
    return __builtin_ia32_loadups512_mask(from, gf_splat(0), (uint16_t)((1 << lanes) - 1));
#endif
  return lanes == GF_LANES ? gf_load(from) : gf_load_lanes(from, 1, lanes);
}

GF_INLINE void gf_store_first(float *to, int lanes, int tail, gf_vector x) {
  if (lanes == GF_LANES)
    gf_store(to, x);
  else
    __builtin_memcpy(to, &x, (size_t)tail * sizeof(float));
}

GF_INLINE gf_vector gf_load_strided(const float *from, int64_t stride, int lanes) {
#define GF_LANE(i) from[(i)*stride]
  return lanes == GF_LANES ? (gf_vector){GF_EACH_LANE(GF_LANE)}
                           : gf_load_lanes(from, stride, lanes);
#undef GF_LANE
}

#define gf_store_strided gf_store_lanes

GF_INLINE gf_mask gf_load_mask(const uint8_t *from, int64_t stride, int lanes, int tail) {
  gf_bytes bytes = {0};
  if (stride == 1 && lanes == GF_LANES)
    __builtin_memcpy(&bytes, from, GF_LANES);
  else if (stride == 1)
    __builtin_memcpy(&bytes, from, (size_t)tail);
  else
    for (int i = 0; i < lanes; ++i)
      bytes[i] = (int8_t)from[i * stride];
  return __builtin_convertvector(__builtin_convertvector(bytes, gf_shorts), gf_mask) != 0;
}

GF_INLINE void gf_store_mask(uint8_t *to, int64_t stride, int lanes, int tail, gf_mask x) {
  const gf_bytes bytes = __builtin_convertvector(__builtin_convertvector(-x, gf_shorts), gf_bytes);
  if (stride == 1 && lanes == GF_LANES)
    __builtin_memcpy(to, &bytes, GF_LANES);
  else if (stride == 1)
    __builtin_memcpy(to, &bytes, (size_t)tail);
  else
    for (int i = 0; i < lanes; ++i)
      to[i * stride] = (uint8_t)bytes[i];
}

/* Arithmetic. */

GF_INLINE gf_mask gf_is_nan(gf_vector x) { return x != x; }
GF_INLINE gf_vector gf_abs(gf_vector x) { return (gf_vector)((gf_mask)x & INT32_MAX); }

GF_INLINE gf_vector gf_with_sign_of(gf_vector magnitude, gf_vector x) {
  return (gf_vector)((gf_mask)magnitude | ((gf_mask)x & INT32_MIN));
}

GF_INLINE gf_vector gf_sign(gf_vector x) {
  return gf_select(gf_abs(x) > 0.0f, gf_with_sign_of(gf_splat(1), x), gf_abs(x));
}

/* NaN wins. */
GF_INLINE gf_vector gf_max(gf_vector a, gf_vector b) {
  return gf_select((b > a) | gf_is_nan(b), b, a);
}
GF_INLINE gf_vector gf_min(gf_vector a, gf_vector b) {
  return gf_select((b < a) | gf_is_nan(b), b, a);
}

GF_INLINE gf_vector gf_sqrt(gf_vector x) {
#if GF_LANES == 8 && defined(__AVX__)
  return __builtin_ia32_sqrtps256(x);
#else
  for (int i = 0; i < GF_LANES; ++i)
    x[i] = sqrtf(x[i]);
  return x;
#endif
}

/* Floats of 16 bits. A vector holds them as float32, and is rounded before it is stored. */

GF_INLINE gf_bits gf_load_words(const uint16_t *from, int64_t stride, int lanes, int tail) {
  gf_words words = {0};
  if (stride == 1 && lanes == GF_LANES)
    __builtin_memcpy(&words, from, sizeof words);
  else if (stride == 1)
    __builtin_memcpy(&words, from, (size_t)tail * sizeof *from);
  else
#define GF_LANE(i) from[(i < lanes ? i : 0) * stride]
    words = (gf_words){GF_EACH_LANE(GF_LANE)};
#undef GF_LANE
#if !defined(__clang__) &&                                                                         \
    (GF_LANES == 16 && defined(__AVX512F__) || GF_LANES == 8 && defined(__AVX2__))
  gf_bits bits; /* GCC would convert the two halves of the vector apart. */
  __asm__("vpmovzxwd %1, %0" : "=v"(bits) : "xm"(words));
  return bits;
#else
  return __builtin_convertvector(words, gf_bits);
#endif
}

GF_INLINE void gf_store_words(uint16_t *to, int64_t stride, int lanes, int tail, gf_bits bits) {
  const gf_words words = __builtin_convertvector(bits, gf_words);
  if (stride == 1 && lanes == GF_LANES)
    __builtin_memcpy(to, &words, sizeof words);
  else if (stride == 1)
    __builtin_memcpy(to, &words, (size_t)tail * sizeof *to);
  else
    for (int i = 0; i < lanes; ++i)
      to[i * stride] = words[i];
}

GF_INLINE gf_vector gf_load_bf16(const uint16_t *from, int64_t stride, int lanes, int tail) {
  return (gf_vector)(gf_load_words(from, stride, lanes, tail) << 16);
}

GF_INLINE void gf_store_bf16(uint16_t *to, int64_t stride, int lanes, int tail, gf_vector x) {
  gf_store_words(to, stride, lanes, tail, (gf_bits)x >> 16);
}

GF_INLINE gf_vector gf_round_bf16(gf_vector x) {
  const gf_bits bits = (gf_bits)x;
  const gf_vector rounded = (gf_vector)((bits + 0x7fff + (bits >> 16 & 1)) & 0xffff0000);
  return gf_select(gf_is_nan(x), gf_splat(NAN), rounded);
}

GF_INLINE gf_vector gf_load_f16(const uint16_t *from, int64_t stride, int lanes, int tail) {
  const gf_bits bits = gf_load_words(from, stride, lanes, tail);
  const gf_mask rest = (gf_mask)(bits & 0x7fff);
  const gf_mask normal = (rest << 13) + (112 << 23) + ((rest >= 0x7c00) & 112 << 23);
  const gf_vector subnormal = __builtin_convertvector(rest, gf_vector) * 0x1p-24f;
  return gf_with_sign_of(gf_select(rest < 0x400, subnormal, (gf_vector)normal),
                         (gf_vector)(bits << 16));
}

GF_INLINE void gf_store_f16(uint16_t *to, int64_t stride, int lanes, int tail, gf_vector x) {
  const gf_vector size = gf_abs(x);
  /* Added to a half, a subnormal number lands in the lowest bits. */
  const gf_vector finite =
      gf_select(size < 0x1p-14f, size + 0.5f, (gf_vector)(((gf_bits)size >> 13) - (112 << 10)));
  const gf_vector special = (gf_vector)(0x7c00 | (gf_is_nan(x) & 0x200));
  const gf_bits bits = (gf_bits)gf_select(size < INFINITY, finite, special);
  gf_store_words(to, stride, lanes, tail, (bits & 0x7fff) | (gf_bits)x >> 31 << 15);
}

GF_INLINE gf_vector gf_round_f16(gf_vector x) {
  /* The last place of `rounder` is that of the float16. */
  const gf_vector size = gf_abs(x), power = (gf_vector)((gf_bits)size & 0x7f800000);
  const gf_vector rounder = gf_select(power < 0x1p-14f, gf_splat(0.5f), power * 0x1p13f);
  return gf_with_sign_of(gf_select(size >= 65520.0f, gf_splat(INFINITY), size + rounder - rounder),
                         x);
}

/* Joins the lanes pairwise. */

#ifdef __clang__
#define GF_SHUFFLE(mask_type, a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define GF_SHUFFLE(mask_type, a, b, ...) __builtin_shuffle(a, b, (mask_type){__VA_ARGS__})
#endif
#define GF_ACROSS_8(i) ((i) ^ 8) % GF_LANES
#define GF_ACROSS_4(i) ((i) ^ 4) % GF_LANES
#define GF_ACROSS_2(i) (i) ^ 2
#define GF_ACROSS_1(i) (i) ^ 1
#define GF_JOIN_STEP(formula, distance)                                                            \
  if (distance < GF_LANES) {                                                                       \
    const gf_vector b = GF_SHUFFLE(gf_mask, a, a, GF_EACH_LANE(GF_ACROSS_##distance));             \
    a = formula;                                                                                   \
  }
#define GF_JOIN(name, formula)                                                                     \
  static inline GF_UNUSED float gf_join_##name(gf_vector a) {                                      \
    GF_JOIN_STEP(formula, 8)                                                                       \
    GF_JOIN_STEP(formula, 4)                                                                       \
    GF_JOIN_STEP(formula, 2)                                                                       \
    GF_JOIN_STEP(formula, 1)                                                                       \
    return a[0];                                                                                   \
  }
GF_JOIN(Add, (a + b))
GF_JOIN(Mul, (a * b))
GF_JOIN(Maximum, gf_max(a, b))
GF_JOIN(Minimum, gf_min(a, b))

/* A sum in double for each lane. It has two halves, because a wider vector would lie in memory. */

typedef double gf_doubles __attribute__((vector_size(4 * GF_LANES)));
typedef float gf_half __attribute__((vector_size(2 * GF_LANES)));
typedef struct gf_sum {
  gf_doubles low, high;
} gf_sum;
typedef union gf_halves {
  gf_vector whole;
  gf_half half[2];
} gf_halves;

GF_INLINE gf_doubles gf_widen(gf_half x) {
#if GF_LANES == 8 && defined(__AVX__) && !defined(__clang__)
  return __builtin_ia32_cvtps2pd256(x);
#else
  return __builtin_convertvector(x, gf_doubles);
#endif
}

GF_INLINE gf_sum gf_no_sum(void) { return (gf_sum){{0}, {0}}; }

GF_INLINE gf_sum gf_add_to(gf_sum sum, gf_vector x) {
  const gf_halves parts = {x};
  return (gf_sum){sum.low + gf_widen(parts.half[0]), sum.high + gf_widen(parts.half[1])};
}

GF_INLINE gf_vector gf_sums(gf_sum sum) {
  const gf_half low = __builtin_convertvector(sum.low, gf_half);
  const gf_half high = __builtin_convertvector(sum.high, gf_half);
#define GF_LANE(i) (i < GF_LANES / 2 ? low : high)[(i) % (GF_LANES / 2)]
  return (gf_vector){GF_EACH_LANE(GF_LANE)};
#undef GF_LANE
}

GF_INLINE float gf_sum_of_lanes(gf_sum sum) {
  const gf_doubles both = sum.low + sum.high;
  double total = 0;
#pragma GCC unroll 8
  for (int i = 0; i < GF_LANES / 2; ++i)
    total += both[i];
  return (float)total;
}

/* Functions. Their polynomials interpolate at Chebyshev points; the highest power comes first. */

GF_INLINE gf_vector gf_horner(gf_vector x, const float *coefficients, size_t count) {
  gf_vector sum = gf_splat(coefficients[0]);
#pragma GCC unroll 16
  for (size_t i = 1; i < count; ++i)
    sum = gf_fma(sum, x, gf_splat(coefficients[i]));
  return sum;
}

#define GF_POLYNOMIAL(x, ...)                                                                      \
  gf_horner(x, (const float[]){__VA_ARGS__}, sizeof((const float[]){__VA_ARGS__}) / sizeof(float))

/* ln 2 in two parts, of which the first has exact products with small whole numbers. */
#define GF_LN2_HIGH 0.693359375f
#define GF_LN2_LOW -2.12194440e-4f

/* exp(x) is the result times 2 to the `power`. */
GF_INLINE gf_vector gf_exp_reduced(gf_vector x, gf_mask *power) {
  const gf_vector rounder = gf_splat(0x1.8p23f);
  const gf_vector shifted = gf_fma(x, gf_splat(1.44269504f), rounder), n = shifted - rounder;
  *power = (gf_mask)((gf_bits)shifted - (gf_bits)rounder);
  const gf_vector r = gf_fma(n, gf_splat(-GF_LN2_LOW), gf_fma(n, gf_splat(-GF_LN2_HIGH), x));
  return GF_POLYNOMIAL(r, 0.00139262679f, 0.00836324692f, 0.0416665524f, 0.166665763f, 0.5f, 1.0f,
                       1.0f);
}

GF_INLINE gf_vector gf_two_to(gf_mask power) { return (gf_vector)(((gf_bits)power + 127) << 23); }

/* For arguments whose result is a normal number. */
GF_INLINE gf_vector gf_exp_moderate(gf_vector x) {
  gf_mask power;
  const gf_vector fraction = gf_exp_reduced(x, &power);
  return fraction * gf_two_to(power);
}

GF_INLINE gf_vector gf_exp(gf_vector x) {
  gf_mask power;
  const gf_vector fraction = gf_exp_reduced(gf_min(gf_splat(89), x), &power);
  /* Two factors reach both subnormal numbers and infinity. */
  const gf_vector result = fraction * gf_two_to(power >> 1) * gf_two_to(power - (power >> 1));
  return (gf_vector)((gf_mask)result & ~(x < -104.0f));
}

GF_INLINE gf_vector gf_log(gf_vector x) {
  const gf_mask is_subnormal = x < 0x1p-126f;
  const gf_bits bits = (gf_bits)gf_select(is_subnormal, x * 0x1p24f, x);
  /* x = m 2^power with m between sqrt(1/2) and sqrt(2), and log(m) = 2 atanh(s). */
  const gf_mask power = (gf_mask)(bits - 0x3f3504f3) >> 23;
  const gf_vector f = (gf_vector)(bits - ((gf_bits)power << 23)) - 1.0f, s = f / (f + 2.0f);
  const gf_vector rest = s * s * GF_POLYNOMIAL(s * s, 2.0f / 9, 2.0f / 7, 2.0f / 5, 2.0f / 3);
  const gf_vector n = __builtin_convertvector(power - (is_subnormal & 24), gf_vector);
  const gf_vector result =
      gf_fma(n, gf_splat(GF_LN2_HIGH), gf_fma(n, gf_splat(GF_LN2_LOW), gf_fma(s, rest - f, f)));
  const gf_vector special =
      gf_select(x < 0.0f, gf_splat(NAN), gf_select(x == 0.0f, gf_splat(-INFINITY), x));
  return gf_select((x > 0.0f) & (x < INFINITY), result, special);
}

GF_INLINE gf_vector gf_tanh(gf_vector x) {
  const gf_vector a = gf_min(gf_splat(10), gf_abs(x)), square = a * a;
  const gf_vector near = gf_fma(a * square,
                                GF_POLYNOMIAL(square, -0.00610017078f, 0.0209995527f,
                                              -0.0538514107f, 0.133327737f, -0.333333284f),
                                a);
  const gf_vector far = 1.0f - 2.0f / (gf_exp_moderate(a + a) + 1.0f);
  return gf_with_sign_of(gf_select(a < 0.625f, near, far), x);
}

GF_INLINE gf_vector gf_erf(gf_vector x) {
  const gf_vector a = gf_min(gf_splat(4), gf_abs(x));
  const gf_vector near =
      gf_fma(a,
             GF_POLYNOMIAL(a * a, 7.87587487e-05f, -0.00080168643f, 0.00518908724f, -0.0268542115f,
                           0.112835944f, -0.37612626f, 0.128379166f),
             a);
  const gf_vector log_of_erfc =
      GF_POLYNOMIAL(a - 1.0f, 1.6371514e-06f, -3.29608301e-05f, 0.000320239575f, -0.00205430086f,
                    0.0100778081f, -0.041575741f, -0.84310472f, -2.63896775f, -1.84960556f);
  return gf_with_sign_of(gf_select(a < 1.0f, near, 1.0f - gf_exp_moderate(log_of_erfc)), x);
}

#endif
