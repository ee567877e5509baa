/* What the sources of one model share. Programs include only the header without a suffix. */
#ifndef MODEL_GRADFUSE_INTERNAL_H
#define MODEL_GRADFUSE_INTERNAL_H

#include "MODEL_plan.h"

#define GF_KERNEL(name)                                                                            \
  GF_HIDDEN void name(GF_UNUSED gf_context *context, GF_UNUSED void *const *arguments)

#ifdef _OPENMP
#define GF_PARALLEL_FOR _Pragma("omp parallel for schedule(static) num_threads(context->threads)")
#else
#define GF_PARALLEL_FOR
#endif

/* Each thread's own memory: first for packing matrices, and then for blocks of their sums. Only the
 * pages that are used cost anything. */
enum {
  GF_PACKING_BYTES = 2 * 1024 * 1024,
  GF_SUMS_BYTES = 3 * 1024 * 1024,
  GF_WORKSPACE_BYTES = GF_PACKING_BYTES + GF_SUMS_BYTES
};

/* The matrix b of a product, which stays packed for as long as the weights are the same. */
typedef struct gf_packed {
  int64_t weights_version, unused[7];
} gf_packed;

/* Its size: a word for each pair of steps, in whole panels. Every block but the last has a multiple
 * of 32 steps. */
GF_INLINE int64_t gf_packed_bytes(int64_t k, int64_t n) {
  return (int64_t)sizeof(gf_packed) + 4 * ((n + 63) / 64 * 64) * ((k + 31) / 32 * 16);
}

/* What kernels know of their model. */
struct gf_context {
  char *scratch;
  char *workspace;
  int threads;
  /* The size of a core's second cache. */
  int64_t cache_bytes;
  /* It grows whenever a weight is loaded or bound. */
  int64_t weights_version;
  /* NULL unless the running kernel has one product, whose b comes from frozen weights alone. */
  gf_packed *packed;
  /* What oneDNN has prepared, and the function that frees it. */
  void *library;
  void (*close_library)(void *library);
  /* Set by a library call that has failed. */
  const char *problem;
  /* Set by the first index that is out of range. */
  int failed;
  int64_t bad_index, bad_size;
};

/* Where a kernel reports an index that is out of range. */
typedef gf_context *gf_reporter;

GF_INLINE void *gf_scratch(gf_context *context, int64_t offset) {
  return context->scratch + offset;
}

GF_INLINE int64_t gf_least(int64_t a, int64_t b) { return a < b ? a : b; }
GF_INLINE int64_t gf_count_of(int64_t size, int64_t unit) { return (size + unit - 1) / unit; }

struct MODEL_model {
  gf_context context;
  gf_plan plan;
  /* The selected one. */
  const gf_entry_point *entry;
  void *memory;
  char **buffers;
  /* Null in the first place after a buffer has moved. */
  void **arguments;
  MODEL_tensor *tensors;
  gf_tensor_state *states;
  /* NULL and at most 1, unless the model has a communicator. */
  gf_ranks *ranks;
  int rank_count;
  char error[512];
};

GF_INLINE int64_t gf_size_of(gf_type type) { return type == GF_F32 ? 4 : 2; }

/* Some rows and columns of a dense array, whose rows count through a whole batch of matrices.
 * `data` is the first of those elements. Columns start at a multiple of 16, and end at one too
 * unless the array does. */
typedef struct gf_tile {
  int64_t row, column, rows, columns;
  void *data;
  int64_t stride;
} gf_tile;
typedef void gf_tile_function(gf_context *context, void *const *arguments, gf_tile tile);

#define GF_TILE_FUNCTION(name)                                                                     \
  static void name(GF_UNUSED gf_context *context, GF_UNUSED void *const *arguments, gf_tile tile)

/* Element (batch, row, column) is at the sum of their products with the strides. With a prologue
 * there is no data: that function computes each tile when it is needed. */
typedef struct gf_matrix {
  const void *data;
  int64_t batch_stride, row_stride, column_stride;
  gf_tile_function *prologue;
} gf_matrix;

/* c = a b, for each of a batch. a is m by k and b is k by n, both of `type`. */
typedef struct gf_product {
  int64_t batch, m, n, k;
  gf_matrix a, b;
  gf_type type;
  /* It may be NULL if there is an epilogue. */
  float *c;
  int64_t c_batch_stride, c_stride;
  /* Whether the product is added to what c holds. */
  int adds;
  /* Gets each tile of c when it is finished. In a column, the tiles between two multiples of
   * `row_unit` come to one thread, in order. */
  gf_tile_function *epilogue;
  int64_t row_unit;
  void *const *arguments;
} gf_product;

/* The least rows and columns of c that a thread gets. */
enum { GF_ROW_UNIT = 16, GF_COLUMN_UNIT = 64 };

/* An element is kept if its 32 random bits are below `threshold`. */
typedef struct gf_dropout {
  uint32_t step, stream;
  uint64_t seed, threshold;
} gf_dropout;

/* A matrix for each head, where the heads have three axes. */
typedef struct gf_heads {
  const void *data;
  int64_t head_strides[3], row_stride, column_stride;
} gf_heads;

/* y = softmax(scale q k^T + bias) v or, if there is a dy, its gradients. The bias is float32, with
 * a column stride of 1, and may have no data. The results are dense, and dk and dv have a term for
 * each of `groups`, as their outermost axis. */
typedef struct gf_attention {
  int64_t heads[3], queries, keys, key_width, value_width, block_rows, groups;
  gf_heads q, k, v, bias, dy;
  gf_type type;
  float scale;
  int is_causal;
  /* The factor of the weights that dropout keeps, or 0 for no dropout. */
  float kept_scale;
  gf_dropout dropout;
  float *y_or_dq, *dk, *dv;
} gf_attention;

/* Any convolution, for oneDNN. `result` is as below. The channels come last in x and y, w is
 * [outputs, inputs, cells...], and the arrays have an element for each of `rank` spatial axes. */
typedef struct gf_convolution {
  char result;
  void *x, *w, *y;
  gf_type type, result_type;
  int rank;
  int64_t batch, groups, inputs, outputs;
  int64_t x_size[3], y_size[3], cells[3], strides[3], dilations[3], pads[3];
} gf_convolution;

/* y = x * w at stride 1, with the channels last in x and y, and w as [outputs, inputs, 3, 3].
 * `result` is the letter of the one to compute, where 'x' and 'w' mean their gradients. Channels
 * are multiples of 16. `top` and `left` are the padding of x.
 *
 * `planes` is scratch memory: 36 planes for each of x, y and w, each with a float for every channel
 * of every 4x4 tile, or for every filter, and a gap that keeps the planes apart in the caches. */
enum { GF_PLANE_GAP = 80 };
typedef struct gf_convolution_3x3 {
  char result;
  float *x, *w, *y, *planes;
  int64_t batch, inputs, outputs, x_height, x_width, y_height, y_width, top, left;
} gf_convolution_3x3;

#define gf_report_index MODEL_gf_report_index
#define gf_multiply MODEL_gf_multiply
#define gf_multiply_alone MODEL_gf_multiply_alone
#define gf_attend MODEL_gf_attend
#define gf_onednn_multiply MODEL_gf_onednn_multiply
#define gf_onednn_convolve MODEL_gf_onednn_convolve
#define gf_convolve_3x3 MODEL_gf_convolve_3x3
#define gf_dropout_mask MODEL_gf_dropout_mask
#define gf_top_k MODEL_gf_top_k

/* Makes the step fail once the kernel has ended. Returns 0, as an index to go on with. */
GF_HIDDEN int64_t gf_report_index(gf_context *context, int64_t index, int64_t size);

GF_HIDDEN void gf_multiply(gf_context *context, const gf_product *product);
/* The first product of the batch, on this thread. Without an epilogue it uses only the part of the
 * workspace that is for packing. */
GF_HIDDEN void gf_multiply_alone(gf_context *context, const gf_product *product, char *workspace);
GF_HIDDEN void gf_attend(gf_context *context, const gf_attention *attention);
GF_HIDDEN void gf_convolve_3x3(gf_context *context, const gf_convolution_3x3 *convolution);
/* The product has no prologue or epilogue, and c is an array of `result_type`. */
GF_HIDDEN void gf_onednn_multiply(gf_context *context, const gf_product *product,
                                  gf_type result_type);
GF_HIDDEN void gf_onednn_convolve(gf_context *context, const gf_convolution *convolution);
GF_HIDDEN void gf_dropout_mask(gf_context *context, uint8_t *mask, int64_t count,
                               gf_dropout dropout);
/* Keys are [outer, size, inner] and of 64 bits; their `kind` is 'f', 'i' or 'u'. */
GF_HIDDEN void gf_top_k(gf_context *context, const void *keys, char kind, int64_t outer,
                        int64_t size, int64_t inner, int64_t k, int smallest, int64_t *indices);

#endif
