/* What the sources of one model share. Programs include only MODEL.h and MODEL_cuda.h. */
#ifndef MODEL_GRADFUSE_INTERNAL_H
#define MODEL_GRADFUSE_INTERNAL_H

#include "MODEL_cuda.h"
#include "MODEL_plan.h"

#include <cuda_runtime_api.h>

#ifdef __cplusplus
#define GF_LINKAGE extern "C" GF_HIDDEN
#else
#define GF_LINKAGE GF_HIDDEN
#endif

#define GF_KERNEL(name)                                                                            \
  GF_LINKAGE void name(GF_UNUSED gf_context *context, GF_UNUSED void *const *arguments)

/* Instructions that need nothing from each other run side by side, in so many lanes. */
enum { GF_LANE_COUNT = 4 };

/* The lane of an instruction, and for each lane its entry's instruction to wait for, or -1. */
typedef struct gf_order {
  int lane;
  int64_t awaited[GF_LANE_COUNT];
} gf_order;

typedef struct gf_schedule {
  /* One for each instruction of the plan; NULL if an entry has jumps, and all stays in lane 0. */
  const gf_order *orders;
  /* Where each lane's scratch memory begins, from the plan's scratch_offset on. */
  int64_t scratch_offsets[GF_LANE_COUNT];
} gf_schedule;

/* What the device has to tell the host. */
typedef struct gf_report {
  int has_bad_index, is_not_finite;
  int64_t kernel, bad_index, bad_size;
} gf_report;

/* Where a kernel reports an index that is out of range. */
typedef struct gf_reporter {
  gf_report *report;
  int64_t kernel;
} gf_reporter;

typedef struct gf_lane {
  cudaStream_t stream;
  char *scratch;
  /* For cuBLAS and cuDNN. */
  void *workspace;
  size_t workspace_bytes;
} gf_lane;

/* What a library has prepared, in a list. `key` is a copy of what it was prepared for. */
typedef struct gf_prepared {
  struct gf_prepared *next;
  void (*release)(void *content);
  void *key, *content;
  size_t key_bytes;
} gf_prepared;

struct gf_context {
  gf_lane lanes[GF_LANE_COUNT];
  /* These are the running instruction's. */
  int lane;
  cudaStream_t stream;
  gf_reporter reporter;
  /* While this is set, nothing runs: libraries make their plans, and ask for their workspace. */
  int is_planning;
  gf_prepared *prepared;
  /* Empty until a call has failed. */
  char problem[256];
};

/* The copies of an input or output, besides the one that kernels use. */
typedef struct gf_copies {
  /* The model's own on the host, and where MODEL_upload puts an input. */
  char *host, *staged;
  /* Whether the tensor's `data` is the device's memory. */
  int is_on_device;
} gf_copies;

struct MODEL_model {
  gf_context context;
  gf_plan plan;
  /* The selected one. */
  const gf_entry_point *entry;
  gf_schedule schedule;
  int device;
  /* All that the model has allocated on the device, pinned on the host, and otherwise there. */
  char *memory, *pinned, *pageable;
  char **buffers;
  void **arguments;
  MODEL_tensor *tensors;
  gf_copies *copies;
  gf_tensor_state *states;
  gf_report *report_on_host;
  /* `stream` is the own one, or the caller's. */
  cudaStream_t stream, own_stream, upload_stream;
  /* The running step has copied its inputs to their places. */
  cudaEvent_t inputs_taken;
  /* One for each entry: NULL until its first step, and after a buffer has moved. */
  cudaGraphExec_t *graphs;
  int is_running, is_uploaded;
  /* NULL and at most 1, unless the model has a communicator. */
  gf_ranks *ranks;
  int rank_count;
  char error[512];
};

GF_INLINE void *gf_scratch(gf_context *context, int64_t offset) {
  return context->lanes[context->lane].scratch + offset;
}

GF_INLINE char *gf_address(const MODEL_model *model, gf_place place) {
  return model->buffers[place.buffer] + place.offset;
}

/* The shapes below are keys, which are compared as bytes. So all their members are of one size. */

/* `stride` leads from one row to the next or, if the matrix is transposed, from one column to the
 * next. `alignment` is in bytes. */
typedef struct gf_matrix {
  int64_t is_transposed, stride, batch_stride, alignment;
} gf_matrix;

/* c = a b + bias, for each of a batch. a is m by k, b is k by n, and c is dense. The types are of
 * gf_type, and the bias has that of c. */
typedef struct gf_product {
  int64_t batch, m, n, k;
  gf_matrix a, b;
  int64_t type, result_type, has_bias;
} gf_product;

typedef struct gf_array {
  int64_t dims[5], strides[5];
} gf_array;

/* y = x * w, with `rank` spatial axes and as much padding after x as before it. `result` is the
 * letter of the one to compute, where 'x' and 'w' mean their gradients. */
typedef struct gf_convolution {
  int64_t result, type, rank;
  gf_array x, w, y;
  int64_t strides[3], dilations[3], pads[3];
} gf_convolution;

/* Attention without a bias or dropout. The arrays are [batch, heads, rows, columns]. */
typedef struct gf_plain_attention {
  int64_t type, is_causal;
  gf_array q, k, v, y;
} gf_plain_attention;

/* An element is kept if its 32 random bits are below `threshold`. */
typedef struct gf_dropout {
  const uint32_t *step;
  uint32_t stream;
  uint64_t seed, threshold;
} gf_dropout;

#define gf_describe_schedule MODEL_gf_describe_schedule
#define gf_complain MODEL_gf_complain
#define gf_succeeds MODEL_gf_succeeds
#define gf_conclude MODEL_gf_conclude
#define gf_recall MODEL_gf_recall
#define gf_workspace MODEL_gf_workspace
#define gf_plan_calls MODEL_gf_plan_calls
#define gf_enqueue MODEL_gf_enqueue
#define gf_exchange MODEL_gf_exchange
#define gf_multiply MODEL_gf_multiply
#define gf_convolve MODEL_gf_convolve
#define gf_attend_by_cudnn MODEL_gf_attend_by_cudnn
#define gf_dropout_mask MODEL_gf_dropout_mask
#define gf_top_k MODEL_gf_top_k
#define gf_look_for_flaws MODEL_gf_look_for_flaws

GF_LINKAGE gf_schedule gf_describe_schedule(void);

/* These note the first problem, and return 0 for one. */
GF_LINKAGE int gf_complain(gf_context *context, const char *call, const char *cause);
GF_LINKAGE int gf_succeeds(gf_context *context, cudaError_t status, const char *call);
#define GF_TRY(context, function, ...) gf_succeeds(context, function(__VA_ARGS__), #function)
/* Makes the problem the model's error, if there is one. Returns -1 or 0. */
GF_LINKAGE int gf_conclude(MODEL_model *model);

/* The `bytes` that belong to this key and this `release`, which frees them with the model. They are
 * zeros at first. NULL if there is a problem. */
GF_LINKAGE void *gf_recall(gf_context *context, const void *key, size_t key_bytes, size_t bytes,
                           void (*release)(void *content));
/* The lane's workspace. While planning, this only reserves the bytes. */
GF_LINKAGE void *gf_workspace(gf_context *context, size_t bytes);

/* Has the libraries make their plans, and allocates their workspaces. */
GF_LINKAGE void gf_plan_calls(MODEL_model *model);
/* Puts one step into the model's stream. With `seconds`, it also waits for it and times it. */
GF_LINKAGE void gf_enqueue(MODEL_model *model, double *seconds);
/* Puts the entry's instruction, which involves the ranks, after the work in the stream. */
GF_LINKAGE void gf_exchange(MODEL_model *model, size_t index, cudaStream_t stream);

GF_LINKAGE void gf_multiply(gf_context *context, const gf_product *product, const void *a,
                            const void *b, const void *bias, void *c);
GF_LINKAGE void gf_convolve(gf_context *context, const gf_convolution *convolution, void *x,
                            void *w, void *y);
/* Returns 0, and does nothing, if cuDNN has no engine for it on this device. */
GF_LINKAGE int gf_attend_by_cudnn(gf_context *context, const gf_plain_attention *attention,
                                  const void *q, const void *k, const void *v, void *y, float *sums,
                                  float scale);
GF_LINKAGE void gf_dropout_mask(gf_context *context, uint8_t *mask, int64_t count,
                                gf_dropout dropout);
/* Keys are [outer, size, inner] and of 64 bits; their `kind` is 'f', 'i' or 'u'. */
GF_LINKAGE void gf_top_k(gf_context *context, const void *keys, char kind, int64_t outer,
                         int64_t size, int64_t inner, int64_t k, int smallest, int64_t *indices);
/* Sets the report's is_not_finite if one of the model's tensors has such an element. */
GF_LINKAGE void gf_look_for_flaws(MODEL_model *model, const MODEL_tensor *const *tensors,
                                  size_t count);

#endif
