/* What the sources of one model share. Programs include only the header without a suffix. */
#ifndef MODEL_GRADFUSE_INTERNAL_H
#define MODEL_GRADFUSE_INTERNAL_H

#include "MODEL.h"

#define GF_UNUSED __attribute__((unused))
#define GF_INLINE static inline __attribute__((always_inline, unused))
#define GF_HIDDEN __attribute__((visibility("hidden")))

#define GF_KERNEL(name)                                                                            \
  GF_HIDDEN void name(GF_UNUSED gf_context *context, GF_UNUSED void *const *arguments)

#ifdef _OPENMP
#define GF_PARALLEL_FOR _Pragma("omp parallel for schedule(static) num_threads(context->threads)")
#else
#define GF_PARALLEL_FOR
#endif

/* The memory that one thread packs matrices into. */
enum { GF_WORKSPACE_BYTES = 384 * 1024 };

/* What kernels know of their model. */
typedef struct gf_context {
  char *scratch;
  char *workspace;
  int threads;
  /* Set by the first index that is out of range. */
  int failed;
  int64_t bad_index, bad_size;
} gf_context;

GF_INLINE void *gf_scratch(gf_context *context, int64_t offset) {
  return context->scratch + offset;
}

/* The tables hold offsets, not pointers, so that they need no relocation and stay read-only. */

/* Buffer 0 is the arena. The others start as `content_bytes` of the content, repeated. */
typedef struct gf_buffer {
  int64_t bytes, content, content_bytes;
} gf_buffer;

typedef struct gf_place {
  int64_t buffer, offset;
} gf_place;

typedef struct gf_port {
  int64_t name, name_bytes, shape, bytes;
  gf_place place;
  char dtype[8];
  int rank, element_bytes;
  MODEL_role role;
  /* Unless this is 0, the port has int64 labels that must be below it, or -100. */
  int64_t classes;
  /* Unless this is 0, an old checkpoint has this port's value in the earlier port merged_with - 1.
   */
  size_t merged_with;
} gf_port;

typedef enum gf_action {
  GF_CALL,       /* Kernel function `operand`. */
  GF_COPY,       /* `operand` bytes from the first argument to the second. */
  GF_JUMP,       /* To instruction `operand`. */
  GF_JUMP_UNLESS /* The same, if the argument is false. */
} gf_action;

typedef struct gf_instruction {
  gf_action action;
  int64_t operand, first_argument, kernel;
} gf_instruction;

typedef struct gf_plan {
  const gf_buffer *buffers;
  const gf_port *ports;
  const gf_place *arguments;
  const gf_instruction *instructions;
  const int64_t *dims;
  const char *content;
  size_t buffer_count, port_count, argument_count, instruction_count, kernel_count;
  /* The scratch memory of kernels is the end of the arena. */
  size_t scratch_offset, arena_bytes;
} gf_plan;

struct MODEL_model {
  gf_context context;
  gf_plan plan;
  void *memory;
  char **buffers;
  /* Null in the first place after a buffer has moved, or a weight has lost its value. */
  void **arguments;
  MODEL_tensor *tensors;
  /* For each tensor, whether it was loaded or bound. */
  char *has_value;
  char error[512];
};

/* Element (batch, row, column) is at the sum of their products with the strides. */
typedef struct gf_matrix {
  const float *data;
  int64_t batch_stride, row_stride, column_stride;
} gf_matrix;

/* c = a b, for each of a batch. a is m by k, b is k by n, and each c is dense. */
typedef struct gf_product {
  int64_t batch, m, n, k;
  gf_matrix a, b;
  float *c;
  int64_t c_batch_stride;
} gf_product;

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

#define gf_describe MODEL_gf_describe
#define gf_call MODEL_gf_call
#define gf_fail MODEL_gf_fail
#define gf_report_index MODEL_gf_report_index
#define gf_multiply MODEL_gf_multiply
#define gf_convolve_3x3 MODEL_gf_convolve_3x3
#define gf_dropout_mask MODEL_gf_dropout_mask
#define gf_top_k MODEL_gf_top_k

GF_HIDDEN gf_plan gf_describe(void);
GF_HIDDEN void gf_call(int64_t function, gf_context *context, void *const *arguments);

/* Sets the model's error, and returns -1. */
GF_HIDDEN int gf_fail(MODEL_model *model, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
/* Makes the step fail once the kernel has ended. Returns 0, as an index to go on with. */
GF_HIDDEN int64_t gf_report_index(gf_context *context, int64_t index, int64_t size);

GF_HIDDEN void gf_multiply(gf_context *context, const gf_product *product);
GF_HIDDEN void gf_convolve_3x3(gf_context *context, const gf_convolution_3x3 *convolution);
/* An element is true if its 32 random bits are below `threshold`. */
GF_HIDDEN void gf_dropout_mask(gf_context *context, uint8_t *mask, int64_t count, uint32_t step,
                               uint32_t stream, uint64_t seed, uint64_t threshold);
/* Keys are [outer, size, inner] and of 64 bits; their `kind` is 'f', 'i' or 'u'. */
GF_HIDDEN void gf_top_k(const void *keys, char kind, int64_t outer, int64_t size, int64_t inner,
                        int64_t k, int smallest, int64_t *indices);

#endif
