/* The innermost loops of a matrix product, which keep a few rows of sums in registers.
 * MODEL_packing.h explains the words. */
#ifndef MODEL_GRADFUSE_MULTIPLIERS_H
#define MODEL_GRADFUSE_MULTIPLIERS_H

#include "MODEL_vectors.h"

/* Four vectors in each of six rows need a CPU with 32 registers. */
#if defined(__AVX512VL__) || defined(__aarch64__)
#define GF_PANEL_VECTORS 4
#else
#define GF_PANEL_VECTORS 2
#endif
enum { GF_STRIP_ROWS = 6, GF_PANEL_WIDTH = GF_PANEL_VECTORS * GF_LANES };

/* GF_ADD_PAIRS adds to each lane the products of its two bfloat16. With GF_IMITATE_PAIRS, a test
 * can run the code around that instruction on any CPU. */
#if defined(GF_IMITATE_PAIRS)
#define GF_ADD_PAIRS(sum, a, b)                                                                    \
  sum += (gf_vector)(a & 0xffff0000) * (gf_vector)(b & 0xffff0000) +                               \
         (gf_vector)(a << 16) * (gf_vector)(b << 16)
#elif defined(__AVX512BF16__) && defined(__AVX512VL__)
#define GF_ADD_PAIRS(sum, a, b) __asm__("vdpbf16ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b))
#elif defined(__ARM_FEATURE_BF16_VECTOR_ARITHMETIC) && GF_LANES == 4
#define GF_ADD_PAIRS(sum, a, b) __asm__("bfdot %0.4s, %1.8h, %2.8h" : "+w"(sum) : "w"(a), "w"(b))
#endif

/* Some rows of a times the panels of a block of b. The strides of a are in bytes. */
typedef struct gf_strip {
  const char *a;
  const float *b;
  float *c;
  int64_t a_row_stride, a_step, b_step, panel_stride, c_stride;
  int64_t rows, columns, words;
  int adds;
} gf_strip;

GF_INLINE gf_vector gf_splat_word(const char *from) {
  uint32_t word;
  __builtin_memcpy(&word, from, sizeof word);
  return (gf_vector)((gf_bits){0} + word);
}

GF_INLINE gf_vector gf_add_products(GF_UNUSED const int has_pairs, gf_vector a, gf_vector b,
                                    gf_vector sum) {
#ifdef GF_ADD_PAIRS
  if (has_pairs) {
    GF_ADD_PAIRS(sum, (gf_bits)a, (gf_bits)b);
    return sum;
  }
#endif
  return gf_fma(a, b, sum);
}

/* Stores fewer than GF_LANES floats, in pieces of constant sizes. */
GF_RARE void gf_store_edge(float *c, int64_t lanes, int adds, gf_vector sum) {
  if (adds)
    sum += gf_load_first(c, (int)lanes);
  const float *from = (const float *)&sum;
#pragma GCC unroll 4
  for (int piece = GF_LANES / 2; piece > 0; piece /= 2) {
    if (lanes & piece) {
      __builtin_memcpy(c, from, (size_t)piece * sizeof(float));
      c += piece;
      from += piece;
    }
  }
}

/* Computes the strip from that column on. An odd last row is computed twice. */
GF_INLINE void gf_sum_in_registers(const gf_strip *strip, int64_t column, const int has_pairs,
                                   const int rows, const int vectors) {
  gf_vector sums[GF_STRIP_ROWS][GF_PANEL_VECTORS] = {0};
  const char *a = strip->a;
  const float *b =
      strip->b + column / GF_PANEL_WIDTH * strip->panel_stride + column % GF_PANEL_WIDTH;
  float *c = strip->c + column;
  const int64_t a_stride = strip->a_row_stride, last_row = (strip->rows - 1) * a_stride;
  const int64_t a_step = strip->a_step, b_step = strip->b_step, c_stride = strip->c_stride;
  const float *const b_end = b + strip->words * b_step;
  for (int row = 0; row < rows; ++row)
#pragma GCC unroll 4
    for (int i = 0; i < vectors * GF_LANES; i += 16)
      __builtin_prefetch(c + row * c_stride + i, 1);
  do {
    gf_vector factors[GF_PANEL_VECTORS];
#pragma GCC unroll 4
    for (int i = 0; i < vectors; ++i)
      factors[i] = gf_load(b + i * GF_LANES);
#pragma GCC unroll 6
    for (int row = 0; row < rows; ++row) {
      const gf_vector word = gf_splat_word(a + (row == rows - 1 ? last_row : row * a_stride));
#pragma GCC unroll 4
      for (int i = 0; i < vectors; ++i)
        sums[row][i] = gf_add_products(has_pairs, word, factors[i], sums[row][i]);
    }
    a += a_step;
    b += b_step;
  } while (b != b_end);
  const int64_t last_lanes = strip->columns - column - (vectors - 1) * GF_LANES;
  const int adds = strip->adds;
#pragma GCC unroll 6
  for (int row = 0; row < rows; ++row, c += c_stride) {
    /* Otherwise GCC works out the address of every vector beforehand, and runs out of registers. */
    __asm__("" : "+r"(c));
    if (row == rows - 1 && strip->rows < rows)
      break;
#pragma GCC unroll 4
    for (int i = 0; i < vectors; ++i) {
      float *to = c + i * GF_LANES;
      if (vectors < 4 && i == vectors - 1 && last_lanes < GF_LANES)
        gf_store_edge(to, last_lanes, adds, sums[row][i]);
      else
        gf_store(to, adds ? sums[row][i] + gf_load(to) : sums[row][i]);
    }
  }
}

#define GF_STRIP(name, has_pairs, rows)                                                            \
  static GF_UNUSED __attribute__((noinline)) void name(const gf_strip *strip) {                    \
    int64_t done = 0;                                                                              \
    for (; GF_PANEL_VECTORS == 4 && rows > 2 && strip->columns - done >= GF_PANEL_WIDTH;           \
         done += GF_PANEL_WIDTH)                                                                   \
      gf_sum_in_registers(strip, done, has_pairs, rows, GF_PANEL_VECTORS);                         \
    for (; strip->columns - done > GF_LANES; done += 2 * GF_LANES)                                 \
      gf_sum_in_registers(strip, done, has_pairs, rows, 2);                                        \
    if (done < strip->columns)                                                                     \
      gf_sum_in_registers(strip, done, has_pairs, rows, 1);                                        \
  }

/* Defines a function that takes any number of rows. */
#define GF_MULTIPLIER(name, has_pairs)                                                             \
  GF_STRIP(name##_2, has_pairs, 2)                                                                 \
  GF_STRIP(name##_4, has_pairs, 4)                                                                 \
  GF_STRIP(name##_6, has_pairs, 6)                                                                 \
  static GF_UNUSED void name(gf_strip strip) {                                                     \
    for (int64_t left = strip.rows; left > 0; left -= strip.rows) {                                \
      /* Two rows alone cannot keep the multipliers busy. */                                       \
      strip.rows = left == 7 || left == 8 ? 4 : gf_least(left, GF_STRIP_ROWS);                     \
      (strip.rows > 4 ? name##_6 : strip.rows > 2 ? name##_4 : name##_2)(&strip);                  \
      strip.a += strip.rows * strip.a_row_stride;                                                  \
      strip.c += strip.rows * strip.c_stride;                                                      \
    }                                                                                              \
  }
GF_MULTIPLIER(gf_multiply_floats, 0)
GF_MULTIPLIER(gf_multiply_pairs, 1)

#endif
