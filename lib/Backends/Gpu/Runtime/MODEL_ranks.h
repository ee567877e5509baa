/* What --data-parallel adds to MODEL_cuda.h: the steps exchange their gradients through NCCL.
 *
 * - Outside mpirun, a model without a communicator is the only rank.
 * - Each rank gives its own rows as the inputs. All must run the same training entries in the same
 *   order. An entry that evaluates involves no other rank.
 * - The first training step gives every rank the weights and the state of rank 0.
 * - If a step fails on one rank, the others wait for it, so end them all.
 */
#ifndef MODEL_GRADFUSE_RANKS_H
#define MODEL_GRADFUSE_RANKS_H

#include "MODEL_cuda.h"

#include <nccl.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Has later steps train with these ranks; the next training step counts as a first one. The
 * communicator must be on the model's device, and outlive the model. */
int MODEL_set_communicator(MODEL_model *model, ncclComm_t communicator);

#ifdef __cplusplus
}
#endif

#endif
