/* What --data-parallel adds to MODEL.h: the steps exchange their gradients through MPI.
 *
 * - The ranks are those of MPI_COMM_WORLD, if you call MPI_Init before the first step. Outside
 *   mpirun, a program that does not call it is the only rank.
 * - Each rank gives its own rows as the inputs. All must run the same training entries in the same
 *   order. An entry that evaluates involves no other rank.
 * - The first training step gives every rank the weights and the state of rank 0.
 * - If a step fails on one rank, the others wait for it, so call MPI_Abort.
 * - Only the thread that calls a step calls MPI. Destroy the model before MPI_Finalize.
 */
#ifndef MODEL_GRADFUSE_RANKS_H
#define MODEL_GRADFUSE_RANKS_H

#include "MODEL.h"

#include <mpi.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Has later steps train with these ranks, which must all call this. The model keeps a duplicate
 * of the communicator, and its next training step counts as a first one. */
int MODEL_set_communicator(MODEL_model *model, MPI_Comm communicator);

#ifdef __cplusplus
}
#endif

#endif
