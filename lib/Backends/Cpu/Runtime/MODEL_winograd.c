/* Winograd's F(4x4, 3x3): a 3x3 convolution as 36 matrix products, with a quarter of the
 * multiplications. Tiles are evaluated at the points 0, +-3/4, +-3/2 and infinity, which are exact
 * in binary and magnify rounding errors less than whole numbers would.
 */
/* FEATURES */
#include "MODEL_internal.h"

#ifdef GF_HAS_WINOGRAD
#include "MODEL_vectors.h"

#define GF_P 0.75f
#define GF_Q 1.5f
#define GF_PP (GF_P * GF_P)
#define GF_QQ (GF_Q * GF_Q)
/* The denominators of Lagrange's polynomials. */
#define GF_OVER_0 (1 / (GF_PP * GF_QQ))
#define GF_OVER_P (1 / (2 * GF_PP * (GF_PP - GF_QQ)))
#define GF_OVER_Q (1 / (2 * GF_QQ * (GF_QQ - GF_PP)))

enum { GF_POINTS = 6, GF_STEP = 4, GF_TAPS = 3 };

GF_INLINE gf_vector gf_plus(gf_vector x, float factor, gf_vector y) {
  return gf_fma(gf_splat(factor), y, x);
}

GF_INLINE void gf_at_both_signs(gf_vector *to, gf_vector even, float point, gf_vector odd) {
  to[0] = gf_plus(even, point, odd);
  to[1] = gf_plus(even, -point, odd);
}

/* The transforms along one axis: to the points from 6 inputs, 4 outputs or 3 taps, and back. */

GF_INLINE void gf_from_inputs(const gf_vector *x, gf_vector *to) {
  to[0] = gf_plus(gf_plus(x[4], -(GF_PP + GF_QQ), x[2]), GF_PP * GF_QQ, x[0]);
  gf_at_both_signs(to + 1, gf_plus(x[4], -GF_QQ, x[2]), GF_P, gf_plus(x[3], -GF_QQ, x[1]));
  gf_at_both_signs(to + 3, gf_plus(x[4], -GF_PP, x[2]), GF_Q, gf_plus(x[3], -GF_PP, x[1]));
  to[5] = gf_plus(gf_plus(x[5], -(GF_PP + GF_QQ), x[3]), GF_PP * GF_QQ, x[1]);
}

GF_INLINE void gf_from_outputs(const gf_vector *y, gf_vector *to) {
  to[0] = y[0];
  gf_at_both_signs(to + 1, gf_plus(y[0], GF_PP, y[2]), GF_P, gf_plus(y[1], GF_PP, y[3]));
  gf_at_both_signs(to + 3, gf_plus(y[0], GF_QQ, y[2]), GF_Q, gf_plus(y[1], GF_QQ, y[3]));
  to[5] = y[3];
}

GF_INLINE void gf_from_taps(const gf_vector *w, gf_vector *to) {
  to[0] = GF_OVER_0 * w[0];
  gf_at_both_signs(to + 1, GF_OVER_P * gf_plus(w[0], GF_PP, w[2]), GF_OVER_P * GF_P, w[1]);
  gf_at_both_signs(to + 3, GF_OVER_Q * gf_plus(w[0], GF_QQ, w[2]), GF_OVER_Q * GF_Q, w[1]);
  to[5] = w[2];
}

GF_INLINE void gf_to_outputs(const gf_vector *m, gf_vector *y) {
  const gf_vector even_p = m[1] + m[2], odd_p = m[1] - m[2];
  const gf_vector even_q = m[3] + m[4], odd_q = m[3] - m[4];
  y[0] = m[0] + even_p + even_q;
  y[1] = gf_plus(GF_P * odd_p, GF_Q, odd_q);
  y[2] = gf_plus(GF_PP * even_p, GF_QQ, even_q);
  y[3] = gf_plus(gf_plus(m[5], GF_P * GF_PP, odd_p), GF_Q * GF_QQ, odd_q);
}

GF_INLINE void gf_to_taps(const gf_vector *m, gf_vector *w) {
  const gf_vector even_p = GF_OVER_P * (m[1] + m[2]), even_q = GF_OVER_Q * (m[3] + m[4]);
  w[0] = gf_plus(even_p + even_q, GF_OVER_0, m[0]);
  w[1] = gf_plus(GF_OVER_P * GF_P * (m[1] - m[2]), GF_OVER_Q * GF_Q, m[3] - m[4]);
  w[2] = gf_plus(gf_plus(m[5], GF_PP, even_p), GF_QQ, even_q);
}

/* Images, or filters with one tile for each output channel, and their 36 planes [tile, channel]. */
typedef struct gf_tiling {
  float *data, *planes;
  int64_t count, height, width, channels;
  int64_t pixel_stride, tiles_down, tiles_across, top, left;
} gf_tiling;

GF_INLINE int64_t gf_tile_count(const gf_tiling *t) {
  return t->count * t->tiles_down * t->tiles_across;
}

GF_INLINE int64_t gf_plane_stride(const gf_tiling *t) {
  return gf_tile_count(t) * t->channels + GF_PLANE_GAP;
}

/* Null for the pixels of the tile that lie outside the image. */
static void gf_find_pixels(const gf_tiling *t, int64_t tile, int size,
                           float *pixels[GF_POINTS][GF_POINTS]) {
  const int64_t left = tile % t->tiles_across * GF_STEP - t->left;
  const int64_t top = tile / t->tiles_across % t->tiles_down * GF_STEP - t->top;
  float *image = t->data + tile / t->tiles_across / t->tiles_down * t->height * t->width * t->channels;
  for (int64_t y = top; y < top + size; ++y)
    for (int64_t x = left; x < left + size; ++x)
      pixels[y - top][x - left] = y >= 0 && y < t->height && x >= 0 && x < t->width
                                      ? image + (y * t->width + x) * t->pixel_stride
                                      : NULL;
}

#define GF_UNROLLED _Pragma("GCC unroll 6")

/* `size` is a constant, and chooses the transform. */
GF_INLINE void gf_spread_tile(const gf_tiling *t, int64_t tile, const int size) {
  void (*const transform)(const gf_vector *, gf_vector *) =
      size == GF_TAPS ? gf_from_taps : size == GF_STEP ? gf_from_outputs : gf_from_inputs;
  const int64_t stride = size == GF_TAPS ? GF_TAPS * GF_TAPS : 1, plane = gf_plane_stride(t);
  float *pixels[GF_POINTS][GF_POINTS];
  gf_find_pixels(t, tile, size, pixels);
  for (int64_t channel = 0; channel < t->channels; channel += GF_LANES) {
    gf_vector half[GF_POINTS][GF_POINTS], line[GF_POINTS], points[GF_POINTS];
    for (int y = 0; y < size; ++y) {
      GF_UNROLLED for (int x = 0; x < size; ++x) {
        line[x] = !pixels[y][x] ? gf_splat(0)
                  : stride == 1 ? gf_load(pixels[y][x] + channel)
                                : gf_load_strided(pixels[y][x] + channel * stride, stride, GF_LANES);
      }
      transform(line, half[y]);
    }
    float *to = t->planes + tile * t->channels + channel;
    for (int x = 0; x < GF_POINTS; ++x) {
      GF_UNROLLED for (int y = 0; y < size; ++y) { line[y] = half[y][x]; }
      transform(line, points);
      GF_UNROLLED for (int y = 0; y < GF_POINTS; ++y) {
        __builtin_prefetch(to + (x * GF_POINTS + y) * plane + 32, 1);
        gf_store(to + (x * GF_POINTS + y) * plane, points[y]);
      }
    }
  }
}

GF_INLINE void gf_collect_tile(const gf_tiling *t, int64_t tile, const int size) {
  void (*const transform)(const gf_vector *, gf_vector *) =
      size == GF_TAPS ? gf_to_taps : gf_to_outputs;
  const int64_t stride = size == GF_TAPS ? GF_TAPS * GF_TAPS : 1, plane = gf_plane_stride(t);
  float *pixels[GF_POINTS][GF_POINTS];
  gf_find_pixels(t, tile, size, pixels);
  for (int64_t channel = 0; channel < t->channels; channel += GF_LANES) {
    gf_vector half[GF_POINTS][GF_STEP], points[GF_POINTS], line[GF_STEP];
    const float *from = t->planes + tile * t->channels + channel;
    for (int x = 0; x < GF_POINTS; ++x) {
      GF_UNROLLED for (int y = 0; y < GF_POINTS; ++y) {
        __builtin_prefetch(from + (x * GF_POINTS + y) * plane + 32);
        points[y] = gf_load(from + (x * GF_POINTS + y) * plane);
      }
      transform(points, half[x]);
    }
    for (int y = 0; y < size; ++y) {
      GF_UNROLLED for (int x = 0; x < GF_POINTS; ++x) { points[x] = half[x][y]; }
      transform(points, line);
      GF_UNROLLED for (int x = 0; x < size; ++x) {
        if (stride != 1)
          gf_store_strided(pixels[y][x] + channel * stride, stride, GF_LANES, line[x]);
        else if (pixels[y][x])
          gf_store(pixels[y][x] + channel, line[x]);
      }
    }
  }
}

#define GF_ALL_TILES(name, each, size)                                                             \
  static void name(GF_UNUSED gf_context *context, const gf_tiling *t) {                            \
    const int64_t tiles = gf_tile_count(t);                                                        \
    GF_PARALLEL_FOR                                                                                \
    for (int64_t tile = 0; tile < tiles; ++tile)                                                   \
      each(t, tile, size);                                                                         \
  }
GF_ALL_TILES(gf_spread_inputs, gf_spread_tile, GF_POINTS)
GF_ALL_TILES(gf_spread_outputs, gf_spread_tile, GF_STEP)
GF_ALL_TILES(gf_spread_filters, gf_spread_tile, GF_TAPS)
GF_ALL_TILES(gf_collect_outputs, gf_collect_tile, GF_STEP)
GF_ALL_TILES(gf_collect_filters, gf_collect_tile, GF_TAPS)

static gf_matrix gf_planes_of(const gf_tiling *t, int transposed) {
  return (gf_matrix){t->planes, gf_plane_stride(t), transposed ? 1 : t->channels,
                     transposed ? t->channels : 1, NULL};
}

static void gf_multiply_planes(gf_context *context, gf_matrix a, gf_matrix b, int64_t depth,
                               const gf_tiling *c) {
  gf_multiply(context, &(gf_product){GF_POINTS * GF_POINTS, gf_tile_count(c), c->channels, depth, a,
                                     b, .c = c->planes, .c_batch_stride = gf_plane_stride(c),
                                     .c_stride = c->channels});
}

void gf_convolve_3x3(gf_context *context, const gf_convolution_3x3 *c) {
  gf_tiling x = {c->x, c->planes, c->batch, c->x_height, c->x_width, c->inputs, c->inputs, 0, 0, 0, 0};
  gf_tiling y = {c->y, NULL, c->batch, c->y_height, c->y_width, c->outputs, c->outputs, 0, 0, 0, 0};
  gf_tiling w = {c->w, NULL, c->outputs, GF_TAPS, GF_TAPS, c->inputs, 1, 1, 1, 0, 0};
  /* The gradient of x is the convolution of that of y with the filters turned round. */
  const int backward = c->result == 'x';
  gf_tiling *from = backward ? &y : &x, *to = backward ? &x : &y;
  from->top = backward ? GF_TAPS - 1 - c->top : c->top;
  from->left = backward ? GF_TAPS - 1 - c->left : c->left;
  if (backward) {
    w.data += GF_TAPS * GF_TAPS - 1;
    w.pixel_stride = -1;
  }
  x.tiles_down = y.tiles_down = (to->height + GF_STEP - 1) / GF_STEP;
  x.tiles_across = y.tiles_across = (to->width + GF_STEP - 1) / GF_STEP;
  y.planes = x.planes + GF_POINTS * GF_POINTS * gf_plane_stride(&x);
  w.planes = y.planes + GF_POINTS * GF_POINTS * gf_plane_stride(&y);

  gf_spread_inputs(context, from);
  if (c->result == 'w') {
    gf_spread_outputs(context, &y);
    gf_multiply_planes(context, gf_planes_of(&y, 1), gf_planes_of(&x, 0), gf_tile_count(&x), &w);
    gf_collect_filters(context, &w);
  } else {
    gf_spread_filters(context, &w);
    gf_multiply_planes(context, gf_planes_of(from, 0), gf_planes_of(&w, !backward), from->channels, to);
    gf_collect_outputs(context, to);
  }
}
#endif
