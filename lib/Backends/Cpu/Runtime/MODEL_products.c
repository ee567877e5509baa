/* Matrix products. Each thread takes a part of c. It packs a block of b that stays in its second
 * cache, and passes a few rows of a at a time along that block, with their sums in registers.
 * The order of each sum depends on k alone, and so not on the number of threads.
 */
#include "MODEL_vectors.h"

enum {
  GF_TILE_ROWS = 6,
  GF_TILE_COLUMNS = 2 * GF_LANES,
  GF_DEPTH = 256,
  GF_BLOCK_FLOATS = 64 * 1024,
  /* The rows of a transposed a that are packed at once. */
  GF_PACKED_ROWS = 48,
  /* A matrix that spans no more than this is read where it lies. */
  GF_NEAR_FLOATS = 4 * 1024,
  /* The floats in a cache line, and how many rows ahead packing asks for them. */
  GF_LINE = 16,
  GF_STEPS_AHEAD = 8,
  GF_LEAST_PARALLEL_WORK = 128 * 1024
};

_Static_assert((GF_BLOCK_FLOATS + GF_PACKED_ROWS * GF_DEPTH) * sizeof(float) <= GF_WORKSPACE_BYTES,
               "a block of b and some rows of a fit the workspace");

GF_INLINE int64_t gf_least(int64_t a, int64_t b) { return a < b ? a : b; }
GF_INLINE int64_t gf_count_of(int64_t size, int64_t unit) { return (size + unit - 1) / unit; }

/* Some rows of a times a block of b, whose panels each hold GF_TILE_COLUMNS columns. */
typedef struct gf_strip {
  const float *a, *b;
  float *c;
  int64_t a_row_stride, a_step, b_step, panel_stride, c_stride;
  int64_t rows, columns, depth;
  int adds;
} gf_strip;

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

/* `rows` and `vectors` are constants. An odd last row is computed twice. */
GF_INLINE void gf_tile(const gf_strip *strip, const float *b, float *c, int64_t columns,
                       const int rows, const int vectors) {
  gf_vector sums[GF_TILE_ROWS][2] = {0};
  const float *a = strip->a;
  const int64_t a_stride = strip->a_row_stride, last_row = (strip->rows - 1) * a_stride;
  const int64_t a_step = strip->a_step, b_step = strip->b_step;
  const float *const b_end = b + strip->depth * b_step;
#pragma GCC unroll 6
  for (int row = 0; row < rows; ++row) {
    __builtin_prefetch(c + row * strip->c_stride, 1);
    __builtin_prefetch(c + row * strip->c_stride + vectors * GF_LANES - 1, 1);
  }
  do {
    const gf_vector low = gf_load(b), high = gf_load(b + (vectors - 1) * GF_LANES);
#pragma GCC unroll 6
    for (int row = 0; row < rows; ++row) {
      const gf_vector factor = gf_splat(a[row == rows - 1 ? last_row : row * a_stride]);
      sums[row][0] = gf_fma(factor, low, sums[row][0]);
      if (vectors > 1)
        sums[row][1] = gf_fma(factor, high, sums[row][1]);
    }
    a += a_step;
    b += b_step;
  } while (b != b_end);
#pragma GCC unroll 6
  for (int row = 0; row < rows; ++row) {
    if (row == rows - 1 && strip->rows < rows)
      break;
#pragma GCC unroll 2
    for (int i = 0; i < vectors; ++i) {
      float *to = c + row * strip->c_stride + i * GF_LANES;
      if (i == vectors - 1 && columns < vectors * GF_LANES)
        gf_store_edge(to, columns - i * GF_LANES, strip->adds, sums[row][i]);
      else
        gf_store(to, strip->adds ? sums[row][i] + gf_load(to) : sums[row][i]);
    }
  }
}

#define GF_STRIP(rows)                                                                             \
  static __attribute__((noinline)) void gf_strip_of_##rows(const gf_strip *strip) {                \
    const float *b = strip->b;                                                                     \
    int64_t done = 0;                                                                              \
    for (; strip->columns - done > GF_LANES; done += GF_TILE_COLUMNS, b += strip->panel_stride)    \
      gf_tile(strip, b, strip->c + done, strip->columns - done, rows, 2);                          \
    if (done < strip->columns)                                                                     \
      gf_tile(strip, b, strip->c + done, strip->columns - done, rows, 1);                          \
  }
GF_STRIP(2)
GF_STRIP(4)
GF_STRIP(6)

/* Takes any number of rows. */
static void gf_run_strips(gf_strip strip) {
  for (int64_t left = strip.rows; left > 0; left -= strip.rows) {
    /* Two rows alone cannot keep the multipliers busy. */
    strip.rows = left == 7 || left == 8 ? 4 : gf_least(left, GF_TILE_ROWS);
    (strip.rows > 4 ? gf_strip_of_6 : strip.rows > 2 ? gf_strip_of_4 : gf_strip_of_2)(&strip);
    strip.a += strip.rows * strip.a_row_stride;
    strip.c += strip.rows * strip.c_stride;
  }
}

typedef float gf_quad __attribute__((vector_size(16), aligned(4), may_alias));
typedef int32_t gf_quad_lanes __attribute__((vector_size(16)));

/* Four columns of four elements each, which lie along memory, into the rows of a panel. */
GF_INLINE void gf_transpose_quads(const float *from, int64_t stride, float *to) {
  const gf_quad a = *(const gf_quad *)from, b = *(const gf_quad *)(from + stride);
  const gf_quad c = *(const gf_quad *)(from + 2 * stride), d = *(const gf_quad *)(from + 3 * stride);
  const gf_quad ab_low = GF_SHUFFLE(gf_quad_lanes, a, b, 0, 4, 1, 5);
  const gf_quad ab_high = GF_SHUFFLE(gf_quad_lanes, a, b, 2, 6, 3, 7);
  const gf_quad cd_low = GF_SHUFFLE(gf_quad_lanes, c, d, 0, 4, 1, 5);
  const gf_quad cd_high = GF_SHUFFLE(gf_quad_lanes, c, d, 2, 6, 3, 7);
  *(gf_quad *)to = GF_SHUFFLE(gf_quad_lanes, ab_low, cd_low, 0, 1, 4, 5);
  *(gf_quad *)(to + GF_TILE_COLUMNS) = GF_SHUFFLE(gf_quad_lanes, ab_low, cd_low, 2, 3, 6, 7);
  *(gf_quad *)(to + 2 * GF_TILE_COLUMNS) = GF_SHUFFLE(gf_quad_lanes, ab_high, cd_high, 0, 1, 4, 5);
  *(gf_quad *)(to + 3 * GF_TILE_COLUMNS) = GF_SHUFFLE(gf_quad_lanes, ab_high, cd_high, 2, 3, 6, 7);
}

static void gf_pack_by_rows(gf_matrix b, int64_t depth, int64_t columns, float *block) {
  for (int64_t row = 0; row < depth; ++row) {
    const float *from = b.data + row * b.row_stride;
    float *to = block + row * GF_TILE_COLUMNS;
    int64_t left = columns;
    for (; left >= GF_TILE_COLUMNS; left -= GF_TILE_COLUMNS) {
      __builtin_prefetch(from + GF_STEPS_AHEAD / 2 * b.row_stride);
      gf_store(to, gf_load(from));
      gf_store(to + GF_LANES, gf_load(from + GF_LANES));
      from += GF_TILE_COLUMNS;
      to += depth * GF_TILE_COLUMNS;
    }
    for (; left > 0; left -= GF_LANES, from += GF_LANES, to += GF_LANES)
      gf_store(to, gf_load_first(from, (int)gf_least(left, GF_LANES)));
  }
}

static void gf_pack_by_columns(gf_matrix b, int64_t depth, int64_t columns, float *block) {
  for (int64_t column = 0; column < gf_count_of(columns, GF_LANES) * GF_LANES; column += 4) {
    const float *from = b.data + column * b.column_stride;
    float *to = block + column / GF_TILE_COLUMNS * depth * GF_TILE_COLUMNS + column % GF_TILE_COLUMNS;
    int64_t row = 0;
    for (; b.row_stride == 1 && column + 4 <= columns && row + 4 <= depth; row += 4) {
      __builtin_prefetch(from + (4 + row / 4 % 4) * b.column_stride + row);
      gf_transpose_quads(from + row, b.column_stride, to + row * GF_TILE_COLUMNS);
    }
    for (; row < depth; ++row)
      for (int i = 0; i < 4; ++i)
        to[row * GF_TILE_COLUMNS + i] =
            column + i < columns ? from[row * b.row_stride + i * b.column_stride] : 0;
  }
}

/* Points the strip at the block of b, which is packed unless it is near and has whole vectors. */
static void gf_prepare_block(gf_strip *strip, gf_matrix b, float *block) {
  const int is_usable = b.column_stride == 1 && b.row_stride > 0 && strip->columns % GF_LANES == 0 &&
                        strip->depth * b.row_stride <= GF_NEAR_FLOATS;
  if (!is_usable)
    (b.column_stride == 1 ? gf_pack_by_rows : gf_pack_by_columns)(b, strip->depth, strip->columns, block);
  strip->b = is_usable ? b.data : block;
  strip->b_step = is_usable ? b.row_stride : GF_TILE_COLUMNS;
  strip->panel_stride = GF_TILE_COLUMNS * (is_usable ? 1 : strip->depth);
}

/* For a transposed a, whose steps along a row are too far apart for the caches. */
static void gf_run_packed_strips(gf_strip all, float *packed) {
  for (int64_t first = 0; first < all.rows; first += GF_PACKED_ROWS) {
    gf_strip strip = all;
    strip.rows = gf_least(all.rows - first, GF_PACKED_ROWS);
    for (int64_t step = 0; step < all.depth; ++step) {
      const float *from = all.a + step * all.a_step + first;
      float *to = packed + step * GF_PACKED_ROWS;
      for (int row = 0; row < GF_PACKED_ROWS; row += GF_LINE)
        __builtin_prefetch(from + GF_STEPS_AHEAD * all.a_step + row);
      if (strip.rows == GF_PACKED_ROWS)
        __builtin_memcpy(to, from, GF_PACKED_ROWS * sizeof(float));
      else
        for (int64_t row = 0; row < strip.rows; row += GF_LANES)
          gf_store(to + row, gf_load_first(from + row, (int)gf_least(strip.rows - row, GF_LANES)));
    }
    strip.a = packed;
    strip.a_step = GF_PACKED_ROWS;
    strip.c += first * all.c_stride;
    gf_run_strips(strip);
  }
}

/* One product, of which c is a part of a matrix with rows of `c_stride`. */
static void gf_multiply_part(gf_product p, int64_t c_stride, float *workspace) {
  const int64_t depth = gf_count_of(p.k, gf_count_of(p.k, GF_DEPTH));
  const int64_t panels = gf_count_of(p.n, GF_TILE_COLUMNS);
  const int64_t blocks = gf_count_of(panels, GF_BLOCK_FLOATS / GF_TILE_COLUMNS / depth);
  const int64_t width = gf_count_of(panels, blocks) * GF_TILE_COLUMNS;
  for (int64_t column = 0; column < p.n; column += width) {
    for (int64_t step = 0; step < p.k; step += depth) {
      gf_strip strip = {.a = p.a.data + step * p.a.column_stride,
                        .c = p.c + column,
                        .a_row_stride = p.a.row_stride,
                        .a_step = p.a.column_stride,
                        .c_stride = c_stride,
                        .rows = p.m,
                        .columns = gf_least(p.n - column, width),
                        .depth = gf_least(p.k - step, depth),
                        .adds = step > 0};
      gf_matrix b = p.b;
      b.data += step * b.row_stride + column * b.column_stride;
      gf_prepare_block(&strip, b, workspace);
      if (strip.a_row_stride == 1 && strip.a_step > GF_PACKED_ROWS &&
          strip.depth * strip.a_step > GF_NEAR_FLOATS)
        gf_run_packed_strips(strip, workspace + GF_BLOCK_FLOATS);
      else
        gf_run_strips(strip);
    }
  }
}

/* Where part `index` of `parts` starts, at a multiple of `unit`. */
static int64_t gf_cut(int64_t size, int64_t unit, int64_t index, int64_t parts) {
  return gf_least(gf_count_of(size, unit) * index / parts * unit, size);
}

/* Each matrix of the batch is cut into `down` by `across` parts. */
static void gf_multiply_parts(const gf_product *whole, int64_t first, int64_t end, int64_t down,
                              int64_t across, float *workspace) {
  for (int64_t part = first; part < end; ++part) {
    const int64_t batch = part / (down * across), i = part / across % down, j = part % across;
    const int64_t row = gf_cut(whole->m, 2, i, down);
    const int64_t column = gf_cut(whole->n, GF_TILE_COLUMNS, j, across);
    gf_product p = *whole;
    p.m = gf_cut(whole->m, 2, i + 1, down) - row;
    p.n = gf_cut(whole->n, GF_TILE_COLUMNS, j + 1, across) - column;
    p.a.data += batch * p.a.batch_stride + row * p.a.row_stride;
    p.b.data += batch * p.b.batch_stride + column * p.b.column_stride;
    p.c += batch * p.c_batch_stride + row * whole->n + column;
    if (p.m > 0 && p.n > 0)
      gf_multiply_part(p, whole->n, workspace);
  }
}

void gf_multiply(gf_context *context, const gf_product *p) {
  const double work = (double)p->batch * (double)p->m * (double)p->n * (double)p->k;
  const int64_t threads = context->threads;
  if (work < GF_LEAST_PARALLEL_WORK || threads == 1) {
    gf_multiply_parts(p, 0, p->batch, 1, 1, (float *)context->workspace);
    return;
  }
  /* The squarest parts read the least. */
  const int64_t cuts = p->batch % threads == 0 || p->batch > 8 * threads ? 1 : threads;
  int64_t across = 1;
  for (int64_t count = 2; count <= cuts; ++count)
    if (cuts % count == 0 && p->n >= count * GF_TILE_COLUMNS &&
        p->m * count + p->n * (cuts / count) < p->m * across + p->n * (cuts / across))
      across = count;
  const int64_t parts = p->batch * cuts;
  GF_PARALLEL_FOR
  for (int64_t thread = 0; thread < threads; ++thread)
    gf_multiply_parts(p, parts * thread / threads, parts * (thread + 1) / threads, cuts / across,
                      across, (float *)(context->workspace + thread * GF_WORKSPACE_BYTES));
}
