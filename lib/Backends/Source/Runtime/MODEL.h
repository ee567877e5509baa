/* The step of a model that gradfuse compiled.
 *
 *   MODEL_model *model = MODEL_create(NULL);
 *   MODEL_load_weights(model, "weights.safetensors");
 *   const MODEL_tensor *x = MODEL_find(model, "x");
 *   memcpy(x->data, batch, x->bytes);
 *   MODEL_step(model);
 *   MODEL_save_weights(model, "trained.safetensors");
 *   MODEL_destroy(model);
 *
 * A function that returns an int gives 0, or else -1 and a message in MODEL_error. Models share
 * nothing, so each may be used by a thread of its own. For a GPU, also read MODEL_cuda.h,
 * and for a step of --data-parallel, MODEL_ranks.h.
 */
#ifndef MODEL_GRADFUSE_H
#define MODEL_GRADFUSE_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct MODEL_model MODEL_model;

typedef enum MODEL_role {
  MODEL_INPUT,  /* Read by each step. Starts at its default, or at zero. */
  MODEL_WEIGHT, /* Kept between steps, and saved. Must be loaded or bound. */
  MODEL_STATE,  /* An optimizer's or a generator's: as a weight, but starts at zero. */
  MODEL_OUTPUT  /* Written by each step. */
} MODEL_role;

/* Lives as long as its model. Later versions may add members at the end. */
typedef struct MODEL_tensor {
  const char *name;
  void *data; /* The elements, in row-major order. */
  size_t bytes;
  const char *dtype; /* As safetensors spells it: "F32", "I64", "BOOL". */
  const int64_t *shape;
  int rank;
  MODEL_role role;
} MODEL_tensor;

/* The size of the memory for a step's temporary values. */
size_t MODEL_arena_bytes(void);

/* `arena` is MODEL_arena_bytes() of memory, aligned to 16 bytes or, for speed, to 64. It holds
 * nothing between steps except outputs, so models that take turns may share it. With NULL the
 * model allocates its own. Steps use as many threads as OpenMP offers at this call, or, unless
 * you chose that number, as a container's CPU quota allows.
 * Returns NULL if memory runs out, or if the arena is not aligned. */
MODEL_model *MODEL_create(void *arena);
void MODEL_destroy(MODEL_model *model);

/* An entry is the step for one set of shapes, for training or for evaluation. Its name is such as
 * "train,batch=8", and NULL after the last one. All share the weights, the state and the arena. */
size_t MODEL_entry_count(void);
const char *MODEL_entry_name(size_t index);
/* Has later steps run this entry instead of the first. Inputs and outputs take its shapes and
 * sizes; an output that it lacks has no elements, and the `data` of an output may move. */
int MODEL_select(MODEL_model *model, size_t index);

/* The input, weight, state or output of that name, or NULL. */
const MODEL_tensor *MODEL_find(const MODEL_model *model, const char *name);
/* Lists them: NULL after the last one. The outputs come last. */
const MODEL_tensor *MODEL_tensor_at(const MODEL_model *model, size_t index);

/* Makes your `tensor->bytes` of memory, aligned for the dtype, the data of an input, weight or
 * state. Nothing is copied, and training writes to it. It must not overlap another tensor.
 * An entry in which the input is larger than it is now needs another bind. */
int MODEL_bind(MODEL_model *model, const MODEL_tensor *tensor, void *data);

/* These copy `tensor->bytes` from your memory into an input, weight or state, and from any tensor
 * to your memory. They work on every device. */
int MODEL_write(MODEL_model *model, const MODEL_tensor *tensor, const void *from);
int MODEL_read(MODEL_model *model, const MODEL_tensor *tensor, void *to);

/* Reads a safetensors file: the folder's weights.safetensors, or a checkpoint. Weights that it
 * lacks keep their values, and state that it lacks becomes zero. A file with a wrong dtype or
 * shape, or with none of the weights, changes nothing. */
int MODEL_load_weights(MODEL_model *model, const char *path);
/* Writes the weights and the state. An earlier file stays whole until the new one is on the disk,
 * and its permissions and symbolic links to it stay. */
int MODEL_save_weights(MODEL_model *model, const char *path);

/* Runs one step, without allocating. It fails and changes nothing if a weight has no value or a
 * label is no class. It also fails at an index out of range, after which the outputs and the
 * weights may be partly written. */
int MODEL_step(MODEL_model *model);
/* A step that adds each kernel's time to `seconds`, in the order of kernel_graph.json. */
int MODEL_profile_step(MODEL_model *model, double *seconds);
/* The most that an entry has. */
size_t MODEL_kernel_count(void);

/* Why the last call that failed did so. With NULL, why MODEL_create did. */
const char *MODEL_error(const MODEL_model *model);

#ifdef __cplusplus
}
#endif

#endif
