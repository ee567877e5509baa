/* The exchanges of --data-parallel, through NCCL. Only MODEL_runtime.c includes this. */
#include "MODEL_launcher.h"
#include "MODEL_ranks.h"

struct gf_ranks {
  ncclComm_t communicator;
  int has_shared_weights;
  /* All exchanges run in this one stream, so every rank has them in the same order. */
  cudaStream_t stream;
  cudaEvent_t is_filled;
  /* For each instruction of the plan that starts an exchange, the end of that. */
  size_t count;
  cudaEvent_t ends[];
};

static int gf_nccl_succeeds(gf_context *context, ncclResult_t status, const char *call) {
  return status == ncclSuccess || gf_complain(context, call, ncclGetErrorString(status));
}
#define GF_TRY_NCCL(context, function, ...)                                                        \
  gf_nccl_succeeds(context, function(__VA_ARGS__), #function)

static void gf_leave_ranks(MODEL_model *model) {
  gf_ranks *ranks = model->ranks;
  if (!ranks)
    return;
  for (size_t i = 0; i < ranks->count; ++i)
    if (ranks->ends[i])
      cudaEventDestroy(ranks->ends[i]);
  if (ranks->is_filled)
    cudaEventDestroy(ranks->is_filled);
  if (ranks->stream)
    cudaStreamDestroy(ranks->stream);
  free(ranks);
  model->ranks = NULL;
  model->rank_count = 1;
}

int MODEL_set_communicator(MODEL_model *model, ncclComm_t communicator) {
  gf_context *context = &model->context;
  if (gf_enter(model) != 0)
    return -1;
  gf_forget_graphs(model);
  gf_leave_ranks(model);
  const gf_entry_point *last = &model->plan.entries[model->plan.entry_count - 1];
  const size_t instructions = last->first_instruction + last->instruction_count;
  gf_ranks *ranks = model->ranks = calloc(1, sizeof *ranks + instructions * sizeof(cudaEvent_t));
  if (!ranks)
    return gf_fail(model, "out of memory");
  ranks->communicator = communicator;
  ranks->count = instructions;
  int rank = 0, count = 0;
  GF_TRY_NCCL(context, ncclCommUserRank, communicator, &rank);
  GF_TRY_NCCL(context, ncclCommCount, communicator, &count);
  GF_TRY(context, cudaStreamCreateWithFlags, &ranks->stream, cudaStreamNonBlocking);
  GF_TRY(context, cudaEventCreateWithFlags, &ranks->is_filled, cudaEventDisableTiming);
  for (size_t i = 0; i < instructions; ++i)
    if (model->plan.instructions[i].action >= GF_SUM_FLOATS &&
        model->plan.instructions[i].action <= GF_BROADCAST)
      GF_TRY(context, cudaEventCreateWithFlags, &ranks->ends[i], cudaEventDisableTiming);
  if (gf_conclude(model) == 0)
    return gf_become_rank(model, rank, count);
  gf_leave_ranks(model);
  return -1;
}

static void gf_call_nccl(MODEL_model *model, const gf_instruction *instruction,
                         cudaStream_t stream) {
  void *data = model->arguments[instruction->first_argument];
  const size_t bytes = (size_t)instruction->operand;
  const int is_wide = instruction->action == GF_SUM_DOUBLES;
  if (is_wide || instruction->action == GF_SUM_FLOATS)
    GF_TRY_NCCL(&model->context, ncclAllReduce, data, data, bytes / (is_wide ? 8 : 4),
                is_wide ? ncclFloat64 : ncclFloat32, ncclSum, model->ranks->communicator, stream);
  else
    GF_TRY_NCCL(&model->context, ncclBroadcast, data, data, bytes, ncclUint8, 0,
                model->ranks->communicator, stream);
}

/* Comes before each step. */
static int gf_meet_ranks(MODEL_model *model) {
  if (!gf_entry_exchanges(model))
    return 0;
  if (!model->ranks)
    return gf_launched_ranks() <= 1
               ? 0
               : gf_fail(model, "each rank would train alone; call MODEL_set_communicator first");
  if (model->ranks->has_shared_weights)
    return 0;
  for (size_t i = 0; i < model->plan.entries->instruction_count; ++i)
    if (model->plan.instructions[i].action == GF_BROADCAST_ONCE && !model->context.problem[0])
      gf_call_nccl(model, &model->plan.instructions[i], model->stream);
  GF_TRY(&model->context, cudaStreamSynchronize, model->stream);
  model->ranks->has_shared_weights = !model->context.problem[0];
  return gf_conclude(model);
}

void gf_exchange(MODEL_model *model, size_t index, cudaStream_t stream) {
  gf_context *context = &model->context;
  gf_ranks *ranks = model->ranks;
  const size_t first = model->entry->first_instruction;
  const gf_instruction *instruction = &model->plan.instructions[first + index];
  if (model->rank_count <= 1 || instruction->action == GF_BROADCAST_ONCE)
    return;
  if (instruction->action == GF_AWAIT) {
    GF_TRY(context, cudaStreamWaitEvent, stream, ranks->ends[first + (size_t)instruction->operand],
           0);
    return;
  }
  GF_TRY(context, cudaEventRecord, ranks->is_filled, stream);
  GF_TRY(context, cudaStreamWaitEvent, ranks->stream, ranks->is_filled, 0);
  gf_call_nccl(model, instruction, ranks->stream);
  GF_TRY(context, cudaEventRecord, ranks->ends[first + index], ranks->stream);
}
