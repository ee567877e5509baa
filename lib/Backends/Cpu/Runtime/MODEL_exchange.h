/* The exchanges of --data-parallel, through MPI. Only MODEL_runtime.c includes this. */
#include "MODEL_launcher.h"
#include "MODEL_ranks.h"

struct gf_ranks {
  MPI_Comm communicator;
  int has_shared_weights;
  /* The instructions of the entry from `oldest` up to `newest` may have exchanges under way. */
  size_t oldest, newest;
  MPI_Request requests[];
};

static int gf_check_mpi(MODEL_model *model, int status) {
  if (status == MPI_SUCCESS)
    return 0;
  char cause[MPI_MAX_ERROR_STRING];
  int length = 0;
  MPI_Error_string(status, cause, &length);
  return gf_fail(model, "MPI failed: %.400s", cause);
}

static void gf_leave_ranks(MODEL_model *model) {
  int is_finalized = 0;
  if (model->ranks && MPI_Finalized(&is_finalized) == MPI_SUCCESS && !is_finalized)
    MPI_Comm_free(&model->ranks->communicator);
  free(model->ranks);
  model->ranks = NULL;
  model->rank_count = 1;
}

/* Ranks with other instructions would wait for each other, or add up unrelated bytes. */
static int gf_compare_steps(MODEL_model *model, MPI_Comm communicator, size_t instruction_count) {
  uint64_t hash = 0;
  for (size_t i = 0; i < instruction_count; ++i) {
    const gf_instruction *instruction = &model->plan.instructions[i];
    hash = (hash ^ (uint64_t)instruction->operand << 4 ^ instruction->action) * 0x100000001b3;
  }
  uint64_t common[2] = {hash, ~hash};
  if (gf_check_mpi(model,
                   MPI_Allreduce(MPI_IN_PLACE, common, 2, MPI_UINT64_T, MPI_BAND, communicator)))
    return -1;
  return common[0] == ~common[1] ? 0 : gf_fail(model, "the ranks have different compiled steps");
}

int MODEL_set_communicator(MODEL_model *model, MPI_Comm communicator) {
  const gf_entry_point *last = &model->plan.entries[model->plan.entry_count - 1];
  const size_t requests = last->first_instruction + last->instruction_count;
  int rank = 0, count = 0;
  gf_leave_ranks(model);
  if (gf_check_mpi(model, MPI_Comm_rank(communicator, &rank)) ||
      gf_check_mpi(model, MPI_Comm_size(communicator, &count)) ||
      gf_compare_steps(model, communicator, requests))
    return -1;
  gf_ranks *ranks = calloc(1, sizeof *ranks + requests * sizeof(MPI_Request));
  if (!ranks)
    return gf_fail(model, "out of memory");
  if (gf_check_mpi(model, MPI_Comm_dup(communicator, &ranks->communicator))) {
    free(ranks);
    return -1;
  }
  for (size_t i = 0; i < requests; ++i)
    ranks->requests[i] = MPI_REQUEST_NULL;
  model->ranks = ranks;
  return gf_become_rank(model, rank, count);
}

static int gf_share_weights(MODEL_model *model) {
  for (size_t i = 0; i < model->plan.entries->instruction_count; ++i) {
    const gf_instruction *instruction = &model->plan.instructions[i];
    if (instruction->action == GF_BROADCAST_ONCE &&
        gf_check_mpi(model,
                     MPI_Bcast(model->arguments[instruction->first_argument],
                               (int)instruction->operand, MPI_BYTE, 0, model->ranks->communicator)))
      return -1;
  }
  ++model->context.weights_version;
  model->ranks->has_shared_weights = 1;
  return 0;
}

/* Comes before each step. */
static int gf_meet_ranks(MODEL_model *model) {
  if (!gf_entry_exchanges(model))
    return 0;
  if (!model->ranks) {
    int is_initialized = 0;
    MPI_Initialized(&is_initialized);
    if (!is_initialized)
      return gf_launched_ranks() <= 1
                 ? 0
                 : gf_fail(model,
                           "each rank would train alone; call MPI_Init before the first step");
    if (MODEL_set_communicator(model, MPI_COMM_WORLD) != 0)
      return -1;
  }
  model->ranks->oldest = model->ranks->newest = 0;
  return model->ranks->has_shared_weights ? 0 : gf_share_weights(model);
}

/* Carries out the entry's instruction, which involves the ranks. */
static int gf_exchange(MODEL_model *model, size_t index) {
  const gf_instruction *instruction =
      &model->plan.instructions[model->entry->first_instruction + index];
  const gf_action action = instruction->action;
  if (model->rank_count <= 1 || action == GF_BROADCAST_ONCE)
    return 0;
  gf_ranks *ranks = model->ranks;
  if (action == GF_AWAIT)
    return gf_check_mpi(model, MPI_Wait(&ranks->requests[instruction->operand], MPI_STATUS_IGNORE));
  void *data = model->arguments[instruction->first_argument];
  const int bytes = (int)instruction->operand, is_wide = action == GF_SUM_DOUBLES;
  MPI_Request *request = &ranks->requests[index];
  ranks->newest = index + 1;
  if (action == GF_BROADCAST)
    return gf_check_mpi(model, MPI_Ibcast(data, bytes, MPI_BYTE, 0, ranks->communicator, request));
  const int count = bytes / (is_wide ? 8 : 4);
  MPI_Datatype type = is_wide ? MPI_DOUBLE : MPI_FLOAT;
  /* Open MPI's Rabenseifner needs an element for each rank. Without, it takes an algorithm that it
   * otherwise avoids for sums in place. */
  if (count < model->rank_count)
    return gf_check_mpi(
        model, MPI_Allreduce(MPI_IN_PLACE, data, count, type, MPI_SUM, ranks->communicator));
  return gf_check_mpi(model, MPI_Iallreduce(MPI_IN_PLACE, data, count, type, MPI_SUM,
                                            ranks->communicator, request));
}

/* Most MPIs move data only while they are being called, so this follows each kernel. A profile
 * gives that time to the oldest exchange. */
static int gf_advance_exchanges(MODEL_model *model, double *seconds) {
  gf_ranks *ranks = model->ranks;
  for (; ranks && ranks->oldest < ranks->newest; ++ranks->oldest) {
    MPI_Request *request = &ranks->requests[ranks->oldest];
    if (*request == MPI_REQUEST_NULL)
      continue;
    const double start = seconds ? gf_now() : 0;
    int is_done = 0;
    if (gf_check_mpi(model, MPI_Test(request, &is_done, MPI_STATUS_IGNORE)))
      return -1;
    if (seconds)
      seconds[model->plan.instructions[model->entry->first_instruction + ranks->oldest].kernel] +=
          gf_now() - start;
    if (!is_done)
      break;
  }
  return 0;
}
