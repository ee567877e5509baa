/* What a step on a GPU adds to MODEL.h.
 *
 * A model belongs to the device that is current in MODEL_create, and each call makes that device
 * current again. These things differ from MODEL.h:
 *
 * - The `data` of an input or output is the host's memory, which each step copies. That of a weight
 *   or of state is the device's; MODEL_read and MODEL_write reach it.
 * - MODEL_bind takes the host's or the device's memory for an input. For a weight or state it takes
 *   only the device's, aligned to 16 bytes.
 * - An arena for MODEL_create is the device's memory, aligned to 256 bytes.
 * - An entry's first step, and its first after a weight has moved, builds a CUDA graph and
 * allocates. Meanwhile no other thread may synchronize the device, as MODEL_destroy does.
 * - Steps come after the work in the legacy default stream, unless you give them another stream.
 */
#ifndef MODEL_GRADFUSE_CUDA_H
#define MODEL_GRADFUSE_CUDA_H

#include "MODEL.h"

#ifdef __cplusplus
extern "C" {
#endif

struct CUstream_st;

/* Has later steps run in your cudaStream_t, after the work that you have put there. */
int MODEL_set_stream(MODEL_model *model, struct CUstream_st *stream);

/* Makes the `data` of an output the device's memory, so that no step copies it. */
int MODEL_leave_on_device(MODEL_model *model, const MODEL_tensor *output);

/* MODEL_step in two halves. Between them you may change the inputs on the host, and call
 * MODEL_upload but nothing else. */
int MODEL_start(MODEL_model *model);
int MODEL_wait(MODEL_model *model);
/* Sends the inputs on the host ahead, for the next step to take. */
int MODEL_upload(MODEL_model *model);

/* Returns 1 if none of these weights, states and outputs holds a NaN or an infinity, and 0 if one
 * does. It looks on the device, where an output lasts until the arena is used again. */
int MODEL_are_finite(MODEL_model *model, const MODEL_tensor *const *tensors, size_t count);

#ifdef __cplusplus
}
#endif

#endif
