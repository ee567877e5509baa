/* Runs a model's instructions: once to plan, and then as one CUDA graph, or one by one. */
#include "MODEL_internal.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void *gf_recall(gf_context *context, const void *key, size_t key_bytes, size_t bytes,
                void (*release)(void *content)) {
  if (context->problem[0])
    return NULL;
  for (const gf_prepared *each = context->prepared; each; each = each->next)
    if (each->release == release && each->key_bytes == key_bytes &&
        memcmp(each->key, key, key_bytes) == 0)
      return each->content;
  gf_prepared *added = calloc(1, sizeof *added + bytes + key_bytes);
  if (!added) {
    gf_complain(context, "calloc", "out of memory");
    return NULL;
  }
  char *content = (char *)(added + 1);
  *added = (gf_prepared){context->prepared, release, content + bytes, content, key_bytes};
  memcpy(added->key, key, key_bytes);
  context->prepared = added;
  return content;
}

void *gf_workspace(gf_context *context, size_t bytes) {
  gf_lane *lane = &context->lanes[context->lane];
  if (context->is_planning && bytes > lane->workspace_bytes)
    lane->workspace_bytes = bytes;
  return lane->workspace;
}

/* Puts an instruction of the selected entry, other than a jump, into the stream. */
static void gf_issue(MODEL_model *model, size_t index, cudaStream_t stream) {
  gf_context *context = &model->context;
  index += model->entry->first_instruction;
  const gf_instruction *instruction = &model->plan.instructions[index];
  void *const *arguments = model->arguments + instruction->first_argument;
  if (context->problem[0])
    return;
  context->lane = model->schedule.orders ? model->schedule.orders[index].lane : 0;
  context->stream = stream;
  context->reporter.kernel = instruction->kernel;
  if (instruction->action == GF_CALL)
    gf_call(instruction->operand, context, arguments);
  else if (gf_involves_ranks(instruction->action))
    gf_exchange(model, index - model->entry->first_instruction, stream);
  else if (instruction->action == GF_COPY && !context->is_planning && arguments[0] != arguments[1])
    GF_TRY(context, cudaMemcpyAsync, arguments[1], arguments[0], (size_t)instruction->operand,
           cudaMemcpyDeviceToDevice, stream);
  if (context->problem[0]) {
    char cause[sizeof context->problem];
    memcpy(cause, context->problem, sizeof cause);
    snprintf(context->problem, sizeof context->problem, "kernel %" PRId64 ": %.220s",
             instruction->kernel, cause);
  }
}

void gf_plan_calls(MODEL_model *model) {
  gf_context *context = &model->context;
  context->is_planning = 1;
  for (size_t entry = model->plan.entry_count; entry-- > 0;) {
    model->entry = &model->plan.entries[entry];
    for (size_t i = 0; i < model->entry->instruction_count; ++i)
      gf_issue(model, i, model->stream);
  }
  context->is_planning = 0;
  for (gf_lane *lane = context->lanes; lane < context->lanes + GF_LANE_COUNT; ++lane)
    if (lane->workspace_bytes > 0)
      GF_TRY(context, cudaMalloc, &lane->workspace, lane->workspace_bytes);
}

/* The list ends in NULL. */
static cudaEvent_t *gf_make_events(gf_context *context, size_t count, unsigned flags) {
  cudaEvent_t *events = calloc(count + 1, sizeof *events);
  if (!events)
    gf_complain(context, "calloc", "out of memory");
  for (size_t i = 0; i < count && !context->problem[0]; ++i)
    GF_TRY(context, cudaEventCreateWithFlags, &events[i], flags);
  return events;
}

static void gf_free_events(cudaEvent_t *events) {
  for (const cudaEvent_t *event = events; event && *event; ++event)
    cudaEventDestroy(*event);
  free(events);
}

/* `events` has one for each instruction, and one more. */
static void gf_issue_in_lanes(MODEL_model *model, const cudaEvent_t *events) {
  gf_context *context = &model->context;
  const gf_lane *lanes = context->lanes;
  const size_t count = model->entry->instruction_count;
  GF_TRY(context, cudaEventRecord, events[count], lanes[0].stream);
  for (int lane = 1; lane < GF_LANE_COUNT; ++lane)
    GF_TRY(context, cudaStreamWaitEvent, lanes[lane].stream, events[count], 0);
  for (size_t i = 0; i < count && !context->problem[0]; ++i) {
    const gf_order *order = &model->schedule.orders[model->entry->first_instruction + i];
    cudaStream_t stream = lanes[order->lane].stream;
    for (int lane = 0; lane < GF_LANE_COUNT; ++lane)
      if (order->awaited[lane] >= 0)
        GF_TRY(context, cudaStreamWaitEvent, stream, events[order->awaited[lane]], 0);
    gf_issue(model, i, stream);
    GF_TRY(context, cudaEventRecord, events[i], stream);
  }
  for (int lane = 1; lane < GF_LANE_COUNT; ++lane) {
    GF_TRY(context, cudaEventRecord, events[count], lanes[lane].stream);
    GF_TRY(context, cudaStreamWaitEvent, lanes[0].stream, events[count], 0);
  }
}

static void gf_make_graph(MODEL_model *model, cudaGraphExec_t *made) {
  gf_context *context = &model->context;
  cudaStream_t first = context->lanes[0].stream;
  cudaEvent_t *events =
      gf_make_events(context, model->entry->instruction_count + 1, cudaEventDisableTiming);
  cudaGraph_t graph = NULL;
  /* A library may load its code, or allocate, in its first call. */
  if (!context->problem[0] &&
      GF_TRY(context, cudaStreamBeginCapture, first, cudaStreamCaptureModeRelaxed)) {
    gf_issue_in_lanes(model, events);
    GF_TRY(context, cudaStreamEndCapture, first, &graph);
  }
  if (!context->problem[0])
    GF_TRY(context, cudaGraphInstantiate, made, graph, 0);
  if (graph)
    cudaGraphDestroy(graph);
  gf_free_events(events);
}

/* Waits for the condition of a jump. After a bad index it is false, so that every loop ends. */
static int gf_holds(MODEL_model *model, const gf_instruction *jump) {
  gf_context *context = &model->context;
  uint8_t condition = 0;
  GF_TRY(context, cudaMemcpyAsync, model->report_on_host, context->reporter.report,
         sizeof(gf_report), cudaMemcpyDeviceToHost, model->stream);
  GF_TRY(context, cudaMemcpyAsync, &condition, model->arguments[jump->first_argument], 1,
         cudaMemcpyDeviceToHost, model->stream);
  GF_TRY(context, cudaStreamSynchronize, model->stream);
  return condition && !model->report_on_host->has_bad_index;
}

/* Issues the instructions from `first` up to the next jump, and returns the position of that. */
static size_t gf_issue_run(MODEL_model *model, size_t first, const cudaEvent_t *events,
                           double *seconds) {
  gf_context *context = &model->context;
  const gf_instruction *instructions = model->plan.instructions + model->entry->first_instruction;
  size_t end = first;
  for (;; ++end) {
    if (seconds)
      GF_TRY(context, cudaEventRecord, events[end], model->stream);
    if (end == model->entry->instruction_count || instructions[end].action >= GF_JUMP)
      break;
    gf_issue(model, end, model->stream);
  }
  if (!seconds || !GF_TRY(context, cudaEventSynchronize, events[end]))
    return end;
  for (size_t i = first; i < end; ++i) {
    float milliseconds = 0;
    GF_TRY(context, cudaEventElapsedTime, &milliseconds, events[i], events[i + 1]);
    seconds[instructions[i].kernel] += 1e-3 * milliseconds;
  }
  return end;
}

void gf_enqueue(MODEL_model *model, double *seconds) {
  gf_context *context = &model->context;
  const size_t count = model->entry->instruction_count;
  if (model->schedule.orders && !seconds) {
    cudaGraphExec_t *graph = &model->graphs[model->entry - model->plan.entries];
    if (!*graph)
      gf_make_graph(model, graph);
    if (!context->problem[0])
      GF_TRY(context, cudaGraphLaunch, *graph, model->stream);
    return;
  }
  cudaEvent_t *events = seconds ? gf_make_events(context, count + 1, cudaEventDefault) : NULL;
  for (size_t next = 0; !context->problem[0];) {
    next = gf_issue_run(model, next, events, seconds);
    if (next == count)
      break;
    const gf_instruction *jump = &model->plan.instructions[model->entry->first_instruction + next];
    next = jump->action == GF_JUMP || !gf_holds(model, jump) ? (size_t)jump->operand : next + 1;
  }
  gf_free_events(events);
}
