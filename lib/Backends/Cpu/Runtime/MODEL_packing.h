/* Copies a block of a product's operand into the order in which the multipliers read it.
 *
 * A line is a row of a or a column of b, and a step is a position along the sum. A word has 32
 * bits: one float32, or the bfloat16 of two neighbouring steps where the CPU multiplies such pairs.
 * A panel holds some lines side by side, one word of each after the other.
 */
#ifndef MODEL_GRADFUSE_PACKING_H
#define MODEL_GRADFUSE_PACKING_H

#include "MODEL_vectors.h"

/* How elements become words. The first three are the values of gf_type, and give float32. */
typedef enum gf_form { GF_COPIED, GF_FROM_BF16, GF_FROM_F16, GF_PAIRED } gf_form;

typedef struct gf_lines {
  const char *data;
  /* In elements. */
  int64_t line_stride, step_stride, lines, steps;
} gf_lines;

typedef struct gf_panels {
  float *data;
  /* The lines of a panel, which are a multiple of GF_LANES, and the words of each line. */
  int64_t width, words;
} gf_panels;

/* `count` elements, or under GF_PAIRED, each in the lower half of its word. */
GF_INLINE gf_vector gf_load_as(const gf_form form, const char *from, int64_t stride, int count) {
  const uint16_t *halves = (const uint16_t *)from;
  return form == GF_FROM_BF16  ? gf_load_bf16(halves, stride, count, count)
         : form == GF_FROM_F16 ? gf_load_f16(halves, stride, count, count)
         : form == GF_PAIRED   ? (gf_vector)gf_load_words(halves, stride, count, count)
         : stride == 1         ? gf_load_first((const float *)from, count)
                               : gf_load_lanes((const float *)from, stride, count);
}

/* Takes any strides, and is fast if the lines lie side by side. */
GF_INLINE void gf_pack_across(const gf_form form, gf_lines x, gf_panels to) {
  enum { STEPS_AHEAD = 8 };
  const int64_t size = form == GF_COPIED ? 4 : 2, next_step = x.step_stride * size;
  const int64_t steps_of_word = form == GF_PAIRED ? 2 : 1;
  for (int64_t step = 0; step < x.steps; step += steps_of_word, to.data += to.width) {
    const char *from = x.data + step * next_step;
    const int has_partner = form == GF_PAIRED && step + 1 < x.steps;
    float *panel = to.data;
    for (int64_t first = 0; first < x.lines; first += to.width, panel += to.width * to.words) {
      const int64_t lines = gf_least(x.lines - first, to.width);
      int64_t i = 0;
      for (; x.line_stride == 1 && i + GF_LANES <= lines && (form != GF_PAIRED || has_partner);
           i += GF_LANES, from += GF_LANES * size) {
        __builtin_prefetch(from + STEPS_AHEAD * next_step);
        gf_bits words = (gf_bits)gf_load_as(form, from, 1, GF_LANES);
        if (form == GF_PAIRED) {
          __builtin_prefetch(from + (STEPS_AHEAD + 1) * next_step);
          words |= (gf_bits)gf_load_as(form, from + next_step, 1, GF_LANES) << 16;
        }
        gf_store(panel + i, (gf_vector)words);
      }
      for (; i < lines; i += GF_LANES, from += GF_LANES * x.line_stride * size) {
        const int count = (int)gf_least(lines - i, GF_LANES);
        gf_bits words = (gf_bits)gf_load_as(form, from, x.line_stride, count);
        if (has_partner)
          words |= (gf_bits)gf_load_as(form, from + next_step, x.line_stride, count) << 16;
        gf_store(panel + i, (gf_vector)words);
      }
    }
  }
}

/* Each stage swaps the two blocks beside the diagonal, in every square of twice that distance. */
#define GF_UPPER(distance, i) ((i)&distance ? GF_LANES + (i)-distance : (i)) % (2 * GF_LANES)
#define GF_LOWER(distance, i) ((i)&distance ? GF_LANES + (i) : (i) + distance) % (2 * GF_LANES)
#define GF_UPPER_1(i) GF_UPPER(1, i)
#define GF_UPPER_2(i) GF_UPPER(2, i)
#define GF_UPPER_4(i) GF_UPPER(4, i)
#define GF_UPPER_8(i) GF_UPPER(8, i)
#define GF_LOWER_1(i) GF_LOWER(1, i)
#define GF_LOWER_2(i) GF_LOWER(2, i)
#define GF_LOWER_4(i) GF_LOWER(4, i)
#define GF_LOWER_8(i) GF_LOWER(8, i)
#define GF_TRANSPOSE_STAGE(v, distance)                                                            \
  _Pragma("GCC unroll 16") for (int i = 0; i + distance < GF_LANES; ++i) {                         \
    if (!(i & distance)) {                                                                         \
      const gf_vector a = v[i], b = v[i + distance];                                               \
      v[i] = GF_SHUFFLE(gf_mask, a, b, GF_EACH_LANE(GF_UPPER_##distance));                         \
      v[i + distance] = GF_SHUFFLE(gf_mask, a, b, GF_EACH_LANE(GF_LOWER_##distance));              \
    }                                                                                              \
  }

/* Transposes a square of GF_LANES words, whose rows are those strides apart in bytes and words. */
static __attribute__((noinline)) void gf_transpose(const char *from, int64_t from_stride, float *to,
                                                   int64_t to_stride) {
  gf_vector v[GF_LANES];
#pragma GCC unroll 16
  for (int i = 0; i < GF_LANES; ++i) {
    __builtin_prefetch(from + (GF_LANES + i) * from_stride, 0, 2);
    __builtin_memcpy(&v[i], from + i * from_stride, sizeof v[i]);
  }
  GF_TRANSPOSE_STAGE(v, 1)
  GF_TRANSPOSE_STAGE(v, 2)
  GF_TRANSPOSE_STAGE(v, 4)
  GF_TRANSPOSE_STAGE(v, 8)
#pragma GCC unroll 16
  for (int i = 0; i < GF_LANES; ++i)
    gf_store(to + i * to_stride, v[i]);
}

/* For lines whose steps lie along memory. It may write words beyond the last, up to a multiple of
 * GF_LANES. */
GF_INLINE void gf_pack_along(const gf_form form, gf_lines x, gf_panels to) {
  const int64_t size = form == GF_COPIED ? 4 : 2, next_line = x.line_stride * size;
  const int64_t run = form == GF_PAIRED ? 2 * GF_LANES : GF_LANES;
  for (int64_t first = 0; first < x.lines; first += GF_LANES) {
    const int64_t lines = gf_least(x.lines - first, GF_LANES);
    float *words = to.data + first / to.width * to.width * to.words + first % to.width;
    for (int64_t step = 0; step < x.steps; step += run, words += GF_LANES * to.width) {
      const char *from = x.data + first * next_line + step * size;
      const int steps = (int)gf_least(x.steps - step, run);
      if ((form == GF_COPIED || form == GF_PAIRED) && lines == GF_LANES && steps == run) {
        gf_transpose(from, next_line, words, to.width);
        continue;
      }
      gf_vector square[GF_LANES];
      for (int i = 0; i < GF_LANES; ++i, from += next_line) {
        square[i] = gf_splat(0);
        if (i < lines && form == GF_PAIRED)
          __builtin_memcpy(&square[i], from, (size_t)steps * 2);
        else if (i < lines)
          square[i] = gf_load_as(form, from, 1, steps);
      }
      gf_transpose((const char *)square, sizeof *square, words, to.width);
    }
  }
}

#define GF_PACKER(name, form)                                                                      \
  static GF_UNUSED void name(gf_lines x, gf_panels to) {                                           \
    if (x.step_stride == 1 && x.line_stride != 1)                                                  \
      gf_pack_along(form, x, to);                                                                  \
    else                                                                                           \
      gf_pack_across(form, x, to);                                                                 \
  }
GF_PACKER(gf_pack_f32, GF_COPIED)
GF_PACKER(gf_pack_bf16, GF_FROM_BF16)
GF_PACKER(gf_pack_f16, GF_FROM_F16)
GF_PACKER(gf_pack_pairs, GF_PAIRED)

#endif
