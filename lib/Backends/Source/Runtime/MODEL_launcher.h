/* What a process can tell of its launcher before it has asked MPI. */
#ifndef MODEL_GRADFUSE_LAUNCHER_H
#define MODEL_GRADFUSE_LAUNCHER_H

#include <stdlib.h>

/* How many processes Open MPI, MPICH and its relatives, or Slurm say that they have started. */
static inline long gf_launched_ranks(void) {
  const char *count = getenv("OMPI_COMM_WORLD_SIZE");
  if (!count)
    count = getenv("PMI_SIZE");
  if (!count)
    count = getenv("SLURM_STEP_NUM_TASKS");
  return count ? strtol(count, NULL, 10) : 1;
}

#endif
