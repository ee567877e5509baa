/* The tables that describe a model, and what every device's runtime does with them. */
#ifndef MODEL_GRADFUSE_PLAN_H
#define MODEL_GRADFUSE_PLAN_H

#include "MODEL.h"

#ifdef __cplusplus
extern "C" {
#endif

#define GF_UNUSED __attribute__((unused))
#define GF_INLINE static inline __attribute__((always_inline, unused))
#define GF_HIDDEN __attribute__((visibility("hidden")))

/* What kernels know of their model. */
typedef struct gf_context gf_context;
/* What a model of --data-parallel knows of the other ranks. */
typedef struct gf_ranks gf_ranks;

typedef enum gf_type { GF_F32, GF_BF16, GF_F16, GF_F64 } gf_type;

/* The tables hold offsets, not pointers, so that they need no relocation and stay read-only. */

/* Buffer 0 is the arena. The others start as `content_bytes` of the content, repeated. */
typedef struct gf_buffer {
  int64_t bytes, content, content_bytes;
} gf_buffer;

typedef struct gf_place {
  int64_t buffer, offset;
} gf_place;

/* What may differ between entries of an input or output. */
typedef struct gf_shape {
  int64_t dims, rank, bytes;
  gf_place place;
  /* Unless this is 0, the port has int64 labels that must be below it, or -100. */
  int64_t classes;
} gf_shape;

typedef struct gf_port_shape {
  size_t port;
  gf_shape shape;
} gf_port_shape;

typedef struct gf_port {
  int64_t name, name_bytes;
  /* In the first entry. */
  gf_shape shape;
  char dtype[8];
  int element_bytes;
  MODEL_role role;
  /* Unless this is 0, an old checkpoint has this port's value in the earlier port merged_with - 1.
   */
  size_t merged_with;
  int is_written;
} gf_port;

typedef enum gf_action {
  GF_CALL, /* Kernel function `operand`. */
  GF_COPY, /* `operand` bytes from the first argument to the second. */
  /* These three start an exchange of `operand` bytes at the argument, with the other ranks. */
  GF_SUM_FLOATS,
  GF_SUM_DOUBLES,
  GF_BROADCAST,
  /* The same, but those of the first entry are done before the first step, and never again. */
  GF_BROADCAST_ONCE,
  GF_AWAIT,      /* The exchange that the entry's instruction `operand` may have started. */
  GF_JUMP,       /* To the entry's instruction `operand`. */
  GF_JUMP_UNLESS /* The same, if the argument is false. */
} gf_action;

GF_INLINE int gf_involves_ranks(gf_action action) {
  return action >= GF_SUM_FLOATS && action <= GF_AWAIT;
}

typedef struct gf_instruction {
  gf_action action;
  int64_t operand, first_argument, kernel;
  /* The buffer that holds the call's gf_packed, or 0. */
  int64_t packed;
} gf_instruction;

/* Its instructions, and the shapes of its inputs and outputs, are parts of the plan's. */
typedef struct gf_entry_point {
  size_t name, first_instruction, instruction_count, first_shape, shape_count, kernel_count;
} gf_entry_point;

typedef struct gf_plan {
  const gf_buffer *buffers;
  const gf_port *ports;
  const gf_port_shape *port_shapes;
  const gf_place *arguments;
  const gf_instruction *instructions;
  const gf_entry_point *entries;
  const int64_t *dims;
  const char *content;
  size_t buffer_count, port_count, argument_count, entry_count;
  /* The scratch memory of kernels is the end of the arena. */
  size_t scratch_offset, arena_bytes;
} gf_plan;

/* What a model knows of each of its tensors. */
typedef struct gf_tensor_state {
  /* In the selected entry. */
  const gf_shape *shape;
  /* The size of the caller's memory, if that is bound. */
  size_t bound_bytes;
  /* Whether it was loaded or bound, and whether it was bound. */
  char has_value, is_bound;
} gf_tensor_state;

#define gf_describe MODEL_gf_describe
#define gf_call MODEL_gf_call
#define gf_fail MODEL_gf_fail
#define gf_copy_in MODEL_gf_copy_in
#define gf_copy_out MODEL_gf_copy_out

GF_HIDDEN gf_plan gf_describe(void);
GF_HIDDEN void gf_call(int64_t function, gf_context *context, void *const *arguments);

/* Sets the model's error, and returns -1. */
GF_HIDDEN int gf_fail(MODEL_model *model, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
/* These copy from the host's memory to a part of a tensor, and back. */
GF_HIDDEN int gf_copy_in(MODEL_model *model, const MODEL_tensor *tensor, size_t offset,
                         const void *from, size_t bytes);
GF_HIDDEN int gf_copy_out(MODEL_model *model, const MODEL_tensor *tensor, size_t offset, void *to,
                          size_t bytes);

#ifdef __cplusplus
}
#endif

#endif
