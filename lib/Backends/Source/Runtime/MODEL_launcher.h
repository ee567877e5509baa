/* What a process can tell of its launcher before it has asked MPI. */
#ifndef MODEL_GRADFUSE_LAUNCHER_H
#define MODEL_GRADFUSE_LAUNCHER_H

#include <stdlib.h>

/* The variable in which Open MPI, MPICH and its relatives, or Slurm count their processes. */
static inline const char *gf_launcher_variable(void) {
  return getenv("OMPI_COMM_WORLD_SIZE") ? "OMPI_COMM_WORLD_SIZE"
         : getenv("PMI_SIZE")           ? "PMI_SIZE"
                                        : "SLURM_STEP_NUM_TASKS";
}

static inline long gf_launched_ranks(void) {
  const char *count = getenv(gf_launcher_variable());
  return count ? strtol(count, NULL, 10) : 1;
}

#endif
