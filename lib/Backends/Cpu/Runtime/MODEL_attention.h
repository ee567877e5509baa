/* Attention, for a block of queries at a time. A block's scores stay in the thread's cache, and the
 * backward pass computes them again. It takes whole rows of them, and so needs nothing from the
 * forward pass: a saved logarithm of a row's sum would be lost beside a mask of -1e38.
 *
 * MODEL_library.c includes this file if the model needs it.
 */
#include "MODEL_vectors.h"

/* Some queries of one head, and the keys that they can see. */
typedef struct gf_block {
  int64_t head, row, rows, first, keys;
  /* The thread's memory, with `stride` floats in each row. A row of 16-bit weights replaces the
   * first half of the floats that it comes from. */
  float *weights, *slopes;
  int64_t stride;
  uint8_t *mask;
  char *workspace;
} gf_block;

static gf_matrix gf_rows_of(const gf_attention *a, const gf_heads *x, int64_t head, int64_t row) {
  const int64_t offset = head / a->heads[2] / a->heads[1] * x->head_strides[0] +
                         head / a->heads[2] % a->heads[1] * x->head_strides[1] +
                         head % a->heads[2] * x->head_strides[2] + row * x->row_stride;
  return (gf_matrix){(const char *)x->data + offset * gf_size_of(x == &a->bias ? GF_F32 : a->type),
                     0, x->row_stride, x->column_stride, NULL};
}

static gf_matrix gf_turned(gf_matrix x) {
  return (gf_matrix){x.data, 0, x.column_stride, x.row_stride, NULL};
}

static int64_t gf_keys_seen(const gf_attention *a, int64_t row) {
  return a->is_causal ? gf_least(row + 1, a->keys) : a->keys;
}

/* Leaves out the keys at both ends whose weight is zero for all queries of the block. That holds of
 * a bias which is so far below its row's best that no score makes up for it. */
static void gf_find_keys(const gf_attention *a, gf_block *block) {
  const float out_of_reach = 1e8f;
  int64_t first = 0, end = gf_keys_seen(a, block->row + block->rows - 1);
  if (a->bias.data) {
    const float *bias = gf_rows_of(a, &a->bias, block->head, block->row).data;
    const int64_t rows = a->bias.row_stride == 0 && !a->is_causal ? 1 : block->rows;
    first = end;
    end = 0;
    /* From the last row, which under a causal mask reaches furthest. */
    for (int64_t row = rows - 1; row >= 0; --row) {
      const float *line = bias + row * a->bias.row_stride;
      int64_t from = 0, to = gf_keys_seen(a, block->row + row);
      if (first == 0 && end >= to)
        break;
      gf_vector best = gf_splat(-INFINITY);
      for (int64_t i = 0; i + GF_LANES <= to; i += GF_LANES)
        best = gf_max(best, gf_load(line + i));
      const float least = gf_join_Maximum(best) - out_of_reach;
      while (from < first && from < to && line[from] < least)
        ++from;
      for (; to - GF_LANES >= end && gf_join_Maximum(gf_load(line + to - GF_LANES)) < least;)
        to -= GF_LANES;
      first = gf_least(first, from);
      end = to > end ? to : end;
    }
  }
  block->first = first / 16 * 16;
  block->keys = end - block->first;
}

static void gf_multiply_heads(gf_context *context, const gf_attention *a, const gf_block *block,
                              gf_product product) {
  product.batch = 1;
  product.type = a->type;
  gf_multiply_alone(context, &product, block->workspace);
}

/* Turns a row of products into the exponentials of its scores, with zeros up to a whole vector.
 * Returns the factor that makes weights of them, which is 0 if the query sees no key. */
static float gf_exponentiate(const gf_attention *a, const gf_block *block, int64_t row) {
  float *const x = block->weights + row * block->stride;
  const float *const bias =
      a->bias.data ? (const float *)gf_rows_of(a, &a->bias, block->head, block->row + row).data +
                         block->first
                   : NULL;
  const int64_t seen = gf_least(gf_keys_seen(a, block->row + row) - block->first, block->keys);
  const gf_vector hidden = gf_splat(-INFINITY);
  gf_vector best = hidden, sum = gf_splat(0);
  int64_t i = 0;
  for (; i + GF_LANES <= seen; i += GF_LANES) {
    const gf_vector score = gf_load(x + i) * a->scale + (bias ? gf_load(bias + i) : gf_splat(0));
    gf_store(x + i, score);
    best = gf_select(score > best, score, best);
  }
  for (; i < block->keys; i += GF_LANES) {
    gf_vector score = hidden;
    if (i < seen) {
      const int lanes = (int)(seen - i);
      score = gf_load(x + i) * a->scale + (bias ? gf_load_first(bias + i, lanes) : gf_splat(0));
      score = gf_first_lanes(score, lanes, hidden);
    }
    gf_store(x + i, score);
    best = gf_select(score > best, score, best);
  }
  const float largest = gf_join_Maximum(best), shift = largest == -INFINITY ? 0 : largest;
  for (i = 0; i < block->keys; i += GF_LANES) {
    /* Subnormal weights would be slow to multiply, and count for nothing. */
    const gf_vector exponent = gf_load(x + i) - shift;
    const gf_vector power = gf_select(exponent < -70.0f, gf_splat(0), gf_exp_moderate(exponent));
    gf_store(x + i, power);
    sum += power;
  }
  const float total = gf_join_Add(sum);
  return total == 0 ? 0 : 1 / total;
}

/* Returns the row's part of dropout's mask, or NULL without dropout. */
static const uint8_t *gf_draw_row(const gf_attention *a, const gf_block *block, int64_t row) {
  if (a->kept_scale == 0)
    return NULL;
  const int64_t position = (block->head * a->queries + block->row + row) * a->keys + block->first;
  gf_draw_mask(block->mask, position - position % 4, block->keys + 4 + GF_LANES, a->dropout);
  return block->mask + position % 4;
}

GF_INLINE gf_vector gf_dropped(const gf_attention *a, const uint8_t *mask, int64_t i, gf_vector x) {
  return mask ? gf_select(gf_load_mask(mask + i, 1, GF_LANES, 0), x * a->kept_scale, gf_splat(0))
              : x;
}

GF_INLINE void gf_store_factor(gf_type type, float *row, int64_t i, gf_vector x) {
  if (type == GF_BF16)
    gf_store_bf16((uint16_t *)row + i, 1, GF_LANES, 0, gf_round_bf16(x));
  else if (type == GF_F16)
    gf_store_f16((uint16_t *)row + i, 1, GF_LANES, 0, gf_round_f16(x));
  else
    gf_store(row + i, x);
}

/* Replaces the row's exponentials by its weights and, going backward, the gradient of the weights
 * by that of the products. */
static void gf_finish_row(const gf_attention *a, const gf_block *block, int64_t row) {
  const float factor = gf_exponentiate(a, block, row);
  const uint8_t *const mask = gf_draw_row(a, block, row);
  float *const x = block->weights + row * block->stride;
  float *const slopes = block->slopes + row * block->stride;
  const int64_t keys = block->keys;
  const gf_type type = a->type;
  if (a->dy.data) {
    gf_vector sum = gf_splat(0);
    for (int64_t i = keys; i % GF_LANES != 0; ++i)
      slopes[i] = 0;
    for (int64_t i = 0; i < keys; i += GF_LANES)
      sum = gf_fma(gf_load(x + i), gf_dropped(a, mask, i, gf_load(slopes + i)), sum);
    const float mean = gf_join_Add(sum) * factor, gain = factor * a->scale;
    for (int64_t i = 0; i < keys; i += GF_LANES)
      gf_store_factor(type, slopes, i,
                      gf_load(x + i) * gain * (gf_dropped(a, mask, i, gf_load(slopes + i)) - mean));
  }
  for (int64_t i = 0; i < keys; i += GF_LANES)
    gf_store_factor(type, x, i, gf_dropped(a, mask, i, gf_load(x + i) * factor));
}

static void gf_attend_block(gf_context *context, const gf_attention *a, gf_block *block,
                            int64_t group_of_head) {
  gf_find_keys(a, block);
  const int64_t rows = block->rows, keys = block->keys, width = a->key_width,
                values = a->value_width;
  const int64_t stride = block->stride = (gf_count_of(keys, 16) | 1) * 16;
  const int64_t first_row = block->head * a->queries + block->row;
  const gf_matrix q = gf_rows_of(a, &a->q, block->head, block->row);
  const gf_matrix k = gf_rows_of(a, &a->k, block->head, block->first);
  const gf_matrix v = gf_rows_of(a, &a->v, block->head, block->first);
  const gf_matrix dy = a->dy.data ? gf_rows_of(a, &a->dy, block->head, block->row) : q;
  block->slopes = block->weights + rows * stride;
  block->mask = (uint8_t *)(block->slopes + rows * stride);
  const gf_matrix weights = {block->weights, 0, stride * 4 / gf_size_of(a->type), 1, NULL};
  const gf_matrix slopes = {block->slopes, 0, weights.row_stride, 1, NULL};

#define GF_MULTIPLY(rows, columns, steps, left, right, to, stride, is_added)                       \
  gf_multiply_heads(context, a, block,                                                             \
                    (gf_product){.m = rows,                                                        \
                                 .n = columns,                                                     \
                                 .k = steps,                                                       \
                                 .a = left,                                                        \
                                 .b = right,                                                       \
                                 .c = to,                                                          \
                                 .c_stride = stride,                                               \
                                 .adds = is_added})
  GF_MULTIPLY(rows, keys, width, q, gf_turned(k), block->weights, stride, 0);
  if (a->dy.data)
    GF_MULTIPLY(rows, keys, values, dy, gf_turned(v), block->slopes, stride, 0);
  for (int64_t row = 0; row < rows; ++row)
    gf_finish_row(a, block, row);
  if (!a->dy.data) {
    GF_MULTIPLY(rows, values, keys, weights, v, a->y_or_dq + first_row * values, values, 0);
    return;
  }
  const int64_t first_key = group_of_head * a->keys + block->first;
  GF_MULTIPLY(rows, width, keys, slopes, k, a->y_or_dq + first_row * width, width, 0);
  GF_MULTIPLY(keys, width, rows, gf_turned(slopes), q, a->dk + first_key * width, width, 1);
  GF_MULTIPLY(keys, values, rows, gf_turned(weights), dy, a->dv + first_key * values, values, 1);
#undef GF_MULTIPLY
}

/* A group takes every so many blocks of a head, which evens out the work under a causal mask. */
static void gf_attend_group(gf_context *context, const gf_attention *a, int64_t head, int64_t group,
                            char *workspace) {
  const int64_t slot = group * a->heads[0] * a->heads[1] * a->heads[2] + head;
  if (a->dy.data) {
    __builtin_memset(a->dk + slot * a->keys * a->key_width, 0,
                     (size_t)(a->keys * a->key_width) * 4);
    __builtin_memset(a->dv + slot * a->keys * a->value_width, 0,
                     (size_t)(a->keys * a->value_width) * 4);
  }
  gf_block block = {head, .weights = (float *)(workspace + GF_PACKING_BYTES),
                    .workspace = workspace};
  for (block.row = group * a->block_rows; block.row < a->queries;
       block.row += a->groups * a->block_rows) {
    block.rows = gf_least(a->queries - block.row, a->block_rows);
    gf_attend_block(context, a, &block, slot);
  }
}

void gf_attend(gf_context *context, const gf_attention *a) {
  const int64_t parts = a->heads[0] * a->heads[1] * a->heads[2] * a->groups;
  int64_t next = 0;
  GF_PARALLEL_FOR
  for (int64_t thread = 0; thread < context->threads; ++thread)
    for (int64_t part; (part = __atomic_fetch_add(&next, 1, __ATOMIC_RELAXED)) < parts;)
      gf_attend_group(context, a, part / a->groups, a->groups - 1 - part % a->groups,
                      context->workspace + thread * GF_WORKSPACE_BYTES);
}
