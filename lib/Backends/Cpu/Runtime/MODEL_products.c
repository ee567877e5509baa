/* Matrix products. Each thread takes a part of c. It packs a block of b that fills half of its
 * second cache, and passes a few rows of a at a time along that block. Where a must be packed too,
 * the block is several times as wide, so that this happens less often. The order of each sum
 * depends on k alone, and so neither on the number of threads nor on the caches.
 */
/* FEATURES */
#include "MODEL_multipliers.h"
#include "MODEL_packing.h"

enum {
  /* A block of b has at most so many words along the sum, and so many columns. */
  GF_BLOCK_WORDS = 384,
  GF_BLOCK_COLUMNS = 1024,
  /* The rows of a that are packed at once, and that an epilogue gets. */
  GF_BAND_ROWS = 48,
  /* What the prologue of b computes at once: so many lines, or half as many steps. */
  GF_PIECE = 64,
  /* A matrix that spans no more floats than this is read where it lies. */
  GF_NEAR_FLOATS = 4 * 1024,
  GF_LEAST_PARALLEL_WORK = 128 * 1024
};

typedef struct gf_workspace {
  float tile[GF_PIECE * (GF_BLOCK_WORDS + 16)];
  float band[GF_BAND_ROWS * GF_BLOCK_WORDS];
  float block[GF_BLOCK_COLUMNS * GF_BLOCK_WORDS];
} gf_workspace;
_Static_assert(sizeof(gf_workspace) <= GF_PACKING_BYTES, "packing stays clear of the sums");

/* One thread's share of a product. */
typedef struct gf_work {
  gf_context *context;
  const gf_product *product;
  gf_workspace *memory;
  void (*pack)(gf_lines, gf_panels);
  void (*multiply)(gf_strip);
  int64_t steps_of_word;
  /* All the blocks of b, if they are packed already. */
  float *packed;
} gf_work;

/* Some rows and columns of one c of a batch. */
typedef struct gf_part {
  int64_t batch, row, column, m, n;
} gf_part;

static gf_work gf_start_work(gf_context *context, const gf_product *p, char *workspace) {
  gf_work work = {context, p, (gf_workspace *)workspace, gf_pack_f32, gf_multiply_floats, 1, NULL};
#ifdef GF_HAS_F16
  if (p->type == GF_F16)
    work.pack = gf_pack_f16;
#endif
#if defined(GF_HAS_BF16) && defined(GF_ADD_PAIRS)
  if (p->type == GF_BF16)
    work = (gf_work){context, p, work.memory, gf_pack_pairs, gf_multiply_pairs, 2,
                     context->packed ? (float *)(context->packed + 1) : NULL};
#elif defined(GF_HAS_BF16)
  if (p->type == GF_BF16)
    work.pack = gf_pack_bf16;
#endif
  return work;
}

/* Finds the lines whose first element is at `offset` in the matrix, or has its prologue compute
 * them. */
static gf_lines gf_fetch(const gf_work *work, const gf_matrix *matrix, int64_t offset, gf_lines x) {
  const int64_t size = gf_size_of(work->product->type);
  if (!matrix->prologue) {
    x.data = (const char *)matrix->data + offset * size;
    return x;
  }
  const int is_along = x.step_stride == 1;
  int64_t *const stride = is_along ? &x.line_stride : &x.step_stride;
  const int64_t columns = is_along ? x.steps : x.lines;
  const gf_tile tile = {offset / *stride, offset % *stride,   is_along ? x.lines : x.steps,
                        columns,          work->memory->tile, gf_count_of(columns, 16) * 16};
  matrix->prologue(work->context, work->product->arguments, tile);
  x.data = tile.data;
  *stride = tile.stride;
  return x;
}

/* A multiple of `unit` that cuts `size` into even pieces of at most `most`. */
static int64_t gf_piece_of(int64_t size, int64_t unit, int64_t most) {
  if (size <= most)
    return size;
  const int64_t units = gf_count_of(size, unit);
  return unit * gf_count_of(units, gf_count_of(units, most < unit ? 1 : most / unit));
}

/* The steps of a block. */
static int64_t gf_depth_of(const gf_work *work) {
  return gf_piece_of(work->product->k, 32, GF_BLOCK_WORDS * work->steps_of_word);
}

/* The words of a packed line. */
static int64_t gf_words_for(const gf_work *work, int64_t steps) {
  return gf_count_of(steps, work->steps_of_word * GF_LANES) * GF_LANES;
}

static float *gf_place_of_block(const gf_work *work, int64_t column, int64_t step, int64_t steps) {
  if (!work->packed)
    return work->memory->block;
  const int64_t depth = gf_depth_of(work);
  const int64_t columns = gf_count_of(work->product->n, GF_COLUMN_UNIT) * GF_COLUMN_UNIT;
  return work->packed + step / depth * columns * gf_words_for(work, depth) +
         column * gf_words_for(work, steps);
}

static int64_t gf_offset_in_b(const gf_matrix *b, gf_part part, int64_t step) {
  return part.batch * b->batch_stride + step * b->row_stride + part.column * b->column_stride;
}

static void gf_pack_block(const gf_work *work, gf_part part, int64_t step, int64_t steps) {
  const gf_matrix *b = &work->product->b;
  float *const block = gf_place_of_block(work, part.column, step, steps);
  const int64_t words = gf_words_for(work, steps);
  const int64_t most_lines = b->prologue && b->row_stride == 1 ? GF_PIECE : part.n;
  const int64_t most_steps = b->prologue && b->row_stride != 1 ? GF_PIECE / 2 : steps;
  for (int64_t line = 0; line < part.n; line += most_lines) {
    for (int64_t done = 0; done < steps; done += most_steps) {
      const gf_lines piece = {NULL, b->column_stride, b->row_stride,
                              gf_least(part.n - line, most_lines), gf_least(steps - done, most_steps)};
      const int64_t offset = gf_offset_in_b(b, part, step + done) + line * b->column_stride;
      float *to = block + line * words + done / work->steps_of_word * GF_PANEL_WIDTH;
      work->pack(gf_fetch(work, b, offset, piece), (gf_panels){to, GF_PANEL_WIDTH, words});
    }
  }
}

/* Points the strip at a block of b, which is packed unless it is near and has whole vectors. */
static void gf_prepare_block(const gf_work *work, gf_part part, int64_t step, int64_t steps,
                             gf_strip *strip) {
  const gf_matrix *b = &work->product->b;
  if (work->product->type == GF_F32 && !b->prologue && b->column_stride == 1 && b->row_stride > 0 &&
      part.n % GF_LANES == 0 && steps * b->row_stride <= GF_NEAR_FLOATS) {
    strip->b = (const float *)b->data + gf_offset_in_b(b, part, step);
    strip->b_step = b->row_stride;
    strip->panel_stride = GF_PANEL_WIDTH;
    return;
  }
  if (!work->packed)
    gf_pack_block(work, part, step, steps);
  strip->b = gf_place_of_block(work, part.column, step, steps);
  strip->b_step = GF_PANEL_WIDTH;
  strip->panel_stride = GF_PANEL_WIDTH * gf_words_for(work, steps);
}

/* Whether a needs no packing: it consists of words already, which are near enough for the caches. */
static int gf_is_ready(const gf_work *work, int64_t step_stride, int64_t steps) {
  return work->product->type == GF_F32
             ? step_stride <= GF_BAND_ROWS || steps * step_stride <= GF_NEAR_FLOATS
             : work->steps_of_word == 2 && step_stride == 1 && steps % 2 == 0;
}

/* Points the strip at a band of a. */
static void gf_prepare_band(const gf_work *work, gf_part band, int64_t step, int64_t steps,
                            gf_strip *strip) {
  const gf_matrix *a = &work->product->a;
  const gf_lines x = gf_fetch(
      work, a, band.batch * a->batch_stride + band.row * a->row_stride + step * a->column_stride,
      (gf_lines){NULL, a->row_stride, a->column_stride, band.m, steps});
  if (gf_is_ready(work, x.step_stride, steps)) {
    strip->a = x.data;
    strip->a_row_stride = x.line_stride * gf_size_of(work->product->type);
    strip->a_step = x.step_stride * 4;
    return;
  }
  strip->a = (const char *)work->memory->band;
  if (work->steps_of_word == 1 && x.step_stride == 1) {
    /* Rows that only need widening stay rows, as the steps of a single panel. */
    work->pack((gf_lines){x.data, 1, x.line_stride, x.steps, x.lines},
               (gf_panels){work->memory->band, GF_BLOCK_WORDS, GF_BAND_ROWS});
    strip->a_row_stride = 4 * GF_BLOCK_WORDS;
    strip->a_step = 4;
    return;
  }
  work->pack(x, (gf_panels){work->memory->band, GF_BAND_ROWS, GF_BLOCK_WORDS});
  strip->a_row_stride = 4;
  strip->a_step = 4 * GF_BAND_ROWS;
}

/* Rows of a power of two would share a few sets of the cache. */
static int64_t gf_stride_of_sums(int64_t columns) { return (gf_count_of(columns, 16) | 1) * 16; }

static void gf_multiply_band(const gf_work *work, gf_strip strip, int64_t cached_columns) {
  for (int64_t left = strip.columns; left > 0; left -= cached_columns) {
    strip.columns = gf_least(left, cached_columns);
    work->multiply(strip);
    strip.b += cached_columns / GF_PANEL_WIDTH * strip.panel_stride;
    strip.c += cached_columns;
  }
}

static void gf_multiply_block(const gf_work *work, gf_part block, int64_t depth,
                              int64_t cached_columns) {
  const gf_product *p = work->product;
  float *const sums = p->c ? p->c + block.batch * p->c_batch_stride + block.row * p->c_stride + block.column
                           : (float *)((char *)work->memory + GF_PACKING_BYTES);
  gf_strip strip = {.c_stride = p->c ? p->c_stride : gf_stride_of_sums(block.n), .columns = block.n};
  for (int64_t step = 0; step < p->k; step += depth) {
    const int64_t steps = gf_least(p->k - step, depth);
    strip.words = work->steps_of_word == 1 ? steps : (steps + 1) / 2;
    strip.adds = p->adds || step > 0;
    gf_prepare_block(work, block, step, steps, &strip);
    gf_part band = block;
    for (int64_t done = 0; done < block.m; done += GF_BAND_ROWS, band.row += GF_BAND_ROWS) {
      strip.rows = band.m = gf_least(block.m - done, GF_BAND_ROWS);
      /* Sums that wait for no later steps can all use the same memory. */
      strip.c = p->c || depth < p->k ? sums + done * strip.c_stride : sums;
      gf_prepare_band(work, band, step, steps, &strip);
      gf_multiply_band(work, strip, cached_columns);
      if (p->epilogue && step + steps == p->k)
        p->epilogue(work->context, p->arguments,
                    (gf_tile){band.batch * p->m + band.row, band.column, band.m, band.n, strip.c,
                              strip.c_stride});
    }
  }
}

static void gf_multiply_part(const gf_work *work, gf_part part) {
  const gf_product *p = work->product;
  const int64_t depth = gf_depth_of(work);
  const int64_t cached = work->context->cache_bytes / 8 * work->steps_of_word;
  const int64_t most_columns = part.n * depth <= cached ? part.n : cached / depth;
  const int64_t cached_columns = gf_piece_of(part.n, GF_COLUMN_UNIT, gf_least(most_columns, GF_BLOCK_COLUMNS));
  const int64_t width = !p->a.prologue && gf_is_ready(work, p->a.column_stride, depth)
                            ? cached_columns
                            : gf_piece_of(part.n, GF_COLUMN_UNIT, GF_BLOCK_COLUMNS);
  const int64_t height = p->c || depth == p->k
                             ? part.m
                             : gf_piece_of(part.m, GF_BAND_ROWS, GF_SUMS_BYTES / 4 / gf_stride_of_sums(width));
  for (int64_t row = 0; row < part.m; row += height)
    for (int64_t column = 0; column < part.n; column += width)
      gf_multiply_block(work,
                        (gf_part){part.batch, part.row + row, part.column + column,
                                  gf_least(part.m - row, height), gf_least(part.n - column, width)},
                        depth, cached_columns);
}

void gf_multiply_alone(gf_context *context, const gf_product *p, char *workspace) {
  const gf_work work = gf_start_work(context, p, workspace);
  gf_multiply_part(&work, (gf_part){0, 0, 0, p->m, p->n});
}

/* Where part `index` of `parts` starts, at a multiple of `unit`. */
static int64_t gf_cut(int64_t size, int64_t unit, int64_t index, int64_t parts) {
  return gf_least(gf_count_of(size, unit) * index / parts * unit, size);
}

/* What the largest part costs for each step, if c is cut so. Fetching a column of b costs about as
 * much as multiplying it by 32 rows, and a row of a half of that. A prologue adds to either. */
static int64_t gf_cost_of_cut(const gf_product *p, int64_t row_unit, int64_t down, int64_t across) {
  const int64_t m = gf_least(gf_count_of(gf_count_of(p->m, row_unit), down) * row_unit, p->m);
  const int64_t n = gf_least(gf_count_of(gf_count_of(p->n, GF_COLUMN_UNIT), across) * GF_COLUMN_UNIT, p->n);
  return (m + (p->b.prologue ? 48 : 32)) * (n + (p->a.prologue ? 48 : 16));
}

/* Only pairs are kept, since a copy in float32 would take more memory than the weights do. */
static void gf_pack_once(gf_context *context, const gf_product *p) {
  context->packed->weights_version = context->weights_version;
  GF_PARALLEL_FOR
  for (int64_t thread = 0; thread < context->threads; ++thread) {
    const gf_work work = gf_start_work(context, p, context->workspace + thread * GF_WORKSPACE_BYTES);
    const int64_t depth = gf_depth_of(&work);
    for (int64_t column = thread * GF_COLUMN_UNIT; work.packed && column < p->n;
         column += context->threads * GF_COLUMN_UNIT)
      for (int64_t step = 0; step < p->k; step += depth)
        gf_pack_block(&work, (gf_part){0, 0, column, 0, gf_least(p->n - column, GF_COLUMN_UNIT)}, step,
                      gf_least(p->k - step, depth));
  }
}

void gf_multiply(gf_context *context, const gf_product *p) {
  if (context->packed && context->packed->weights_version != context->weights_version)
    gf_pack_once(context, p);
  const int64_t threads = context->threads, row_unit = p->row_unit ? p->row_unit : GF_ROW_UNIT;
  if ((double)p->batch * (double)p->m * (double)p->n * (double)p->k < GF_LEAST_PARALLEL_WORK ||
      threads == 1) {
    const gf_work work = gf_start_work(context, p, context->workspace);
    for (int64_t batch = 0; batch < p->batch; ++batch)
      gf_multiply_part(&work, (gf_part){batch, 0, 0, p->m, p->n});
    return;
  }
  /* Each matrix of the batch is cut `down` by `across` times, so that all threads get as many. */
  int64_t cuts = 1, across = 1;
  while (p->batch <= 8 * threads && p->batch * cuts % threads != 0)
    ++cuts;
  for (int64_t count = 2; count <= cuts; ++count)
    if (cuts % count == 0 && gf_cost_of_cut(p, row_unit, cuts / count, count) <
                                 gf_cost_of_cut(p, row_unit, cuts / across, across))
      across = count;
  const int64_t down = cuts / across, parts = p->batch * cuts;
  GF_PARALLEL_FOR
  for (int64_t thread = 0; thread < threads; ++thread) {
    const gf_work work = gf_start_work(context, p, context->workspace + thread * GF_WORKSPACE_BYTES);
    for (int64_t index = parts * thread / threads; index < parts * (thread + 1) / threads; ++index) {
      const int64_t i = index / across % down, j = index % across;
      const int64_t row = gf_cut(p->m, row_unit, i, down);
      const int64_t column = gf_cut(p->n, GF_COLUMN_UNIT, j, across);
      const gf_part part = {index / cuts, row, column, gf_cut(p->m, row_unit, i + 1, down) - row,
                            gf_cut(p->n, GF_COLUMN_UNIT, j + 1, across) - column};
      if (part.m > 0 && part.n > 0)
        gf_multiply_part(&work, part);
    }
  }
}
