/* Makes plans for cuDNN's graphs, and runs them. */
#include "MODEL_cudnn.h"

#include <stdbool.h>
#include <string.h>

#define GF_TRY_CUDNN(context, function, ...)                                                       \
  gf_cudnn_succeeds(context, function(__VA_ARGS__), #function)

static int gf_cudnn_succeeds(gf_context *context, cudnnStatus_t status, const char *call) {
  return status == CUDNN_STATUS_SUCCESS || gf_complain(context, call, cudnnGetErrorString(status));
}

/* Makes a problem of planning the graph's `refusal`, so that another way can be tried. */
static void gf_set_refusal_aside(gf_graph *graph) {
  if (graph->context->problem[0])
    memcpy(graph->refusal, graph->context->problem, sizeof graph->refusal);
  graph->context->problem[0] = 0;
}

static void gf_release_handle(void *content) {
  if (*(cudnnHandle_t *)content)
    cudnnDestroy(*(cudnnHandle_t *)content);
}

static void gf_drop_descriptors(gf_graph *graph, int kept) {
  while (graph->count > kept)
    cudnnBackendDestroyDescriptor(graph->descriptors[--graph->count]);
}

static void gf_release_graph(void *content) { gf_drop_descriptors(content, 0); }

gf_graph *gf_graph_for(gf_context *context, const void *key, size_t key_bytes) {
  /* A handle serves one stream at a time. */
  cudnnHandle_t *handle =
      gf_recall(context, &context->lane, sizeof context->lane, sizeof *handle, gf_release_handle);
  if (handle && !*handle)
    GF_TRY_CUDNN(context, cudnnCreate, handle);
  gf_graph *graph = gf_recall(context, key, key_bytes, sizeof *graph, gf_release_graph);
  if (graph) {
    graph->context = context;
    graph->handle = *handle;
  }
  return graph;
}

/* The descriptor is not finalized yet. */
static cudnnBackendDescriptor_t gf_draft(gf_graph *graph, cudnnBackendDescriptorType_t kind,
                                         const gf_setting *settings) {
  gf_context *context = graph->context;
  cudnnBackendDescriptor_t descriptor = NULL;
  if (context->problem[0] || !GF_TRY_CUDNN(context, cudnnBackendCreateDescriptor, kind, &descriptor))
    return NULL;
  graph->descriptors[graph->count++] = descriptor;
  for (const gf_setting *each = settings; each && each->values; ++each)
    GF_TRY_CUDNN(context, cudnnBackendSetAttribute, descriptor, each->name, each->type, each->count,
                 each->values);
  return context->problem[0] ? NULL : descriptor;
}

cudnnBackendDescriptor_t gf_add_descriptor(gf_graph *graph, cudnnBackendDescriptorType_t kind,
                                           const gf_setting *settings) {
  cudnnBackendDescriptor_t descriptor = gf_draft(graph, kind, settings);
  return descriptor && GF_TRY_CUDNN(graph->context, cudnnBackendFinalize, descriptor) ? descriptor
                                                                                      : NULL;
}

cudnnBackendDescriptor_t gf_add_tensor(gf_graph *graph, int64_t id, cudnnDataType_t type,
                                       int64_t rank, const gf_array *array, gf_storage storage) {
  return GF_DESCRIBE(
      graph, CUDNN_BACKEND_TENSOR_DESCRIPTOR, GF_DATA_TYPE(CUDNN_ATTR_TENSOR_DATA_TYPE, type),
      GF_NUMBER(CUDNN_ATTR_TENSOR_UNIQUE_ID, id), GF_NUMBER(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, 16),
      {CUDNN_ATTR_TENSOR_DIMENSIONS, CUDNN_TYPE_INT64, rank, array->dims},
      {CUDNN_ATTR_TENSOR_STRIDES, CUDNN_TYPE_INT64, rank, array->strides},
      {CUDNN_ATTR_TENSOR_IS_VIRTUAL, CUDNN_TYPE_BOOLEAN, 1, &(bool){storage == GF_VIRTUAL}},
      {CUDNN_ATTR_TENSOR_IS_BY_VALUE, CUDNN_TYPE_BOOLEAN, 1, &(bool){storage == GF_BY_VALUE}});
}

/* Returns how many values there are. */
static int64_t gf_ask(gf_graph *graph, cudnnBackendDescriptor_t descriptor,
                      cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type,
                      int64_t most, void *values) {
  int64_t count = 0;
  if (!graph->context->problem[0])
    GF_TRY_CUDNN(graph->context, cudnnBackendGetAttribute, descriptor, name, type, most, &count,
                 values);
  return count < most ? count : most;
}

/* Whether the engine gives the same bits in each run, and neither rounds its operands nor its sums
 * to a narrower type. */
static int gf_is_faithful(gf_graph *graph, cudnnBackendDescriptor_t configuration,
                          int may_use_tensor_cores) {
  cudnnBackendDescriptor_t engine = gf_draft(graph, CUDNN_BACKEND_ENGINE_DESCRIPTOR, NULL);
  cudnnBackendNumericalNote_t notes[CUDNN_NUMERICAL_NOTE_TYPE_COUNT];
  gf_ask(graph, configuration, CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &engine);
  const int64_t count = gf_ask(graph, engine, CUDNN_ATTR_ENGINE_NUMERICAL_NOTE,
                               CUDNN_TYPE_NUMERICAL_NOTE, CUDNN_NUMERICAL_NOTE_TYPE_COUNT, notes);
  for (int64_t i = 0; i < count; ++i)
    if (notes[i] == CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC ||
        notes[i] == CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS ||
        notes[i] == CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION ||
        (notes[i] == CUDNN_NUMERICAL_NOTE_TENSOR_CORE && !may_use_tensor_cores))
      return 0;
  return 1;
}

/* An engine may still refuse the graph at this point, which is no problem. */
static void gf_try_configuration(gf_graph *graph, cudnnBackendDescriptor_t configuration,
                                 int64_t most_workspace_bytes) {
  cudnnBackendDescriptor_t plan = gf_draft(
      graph, CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR,
      (const gf_setting[]){{CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, 1, &graph->handle},
                           GF_LINK(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, configuration),
                           {.values = NULL}});
  if (plan && cudnnBackendFinalize(plan) == CUDNN_STATUS_SUCCESS &&
      gf_ask(graph, plan, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64, 1,
             &graph->workspace_bytes) &&
      graph->workspace_bytes <= most_workspace_bytes)
    graph->plan = plan;
}

/* Takes the heuristic's first engine that will do. A choice by timing would differ between runs. */
static void gf_follow_heuristic(gf_graph *graph, cudnnBackendDescriptor_t operations,
                                cudnnBackendHeurMode_t mode, int may_use_tensor_cores) {
  enum { most = 32 };
  const int before = graph->count;
  cudnnBackendDescriptor_t configurations[most];
  cudnnBackendDescriptor_t heuristic =
      GF_DESCRIBE(graph, CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR,
                  GF_LINK(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, operations),
                  {CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, 1, &mode});
  for (int i = 0; i < most; ++i)
    configurations[i] = gf_draft(graph, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR, NULL);
  const int64_t count = gf_ask(graph, heuristic, CUDNN_ATTR_ENGINEHEUR_RESULTS,
                               CUDNN_TYPE_BACKEND_DESCRIPTOR, most, configurations);
  for (int64_t i = 0; i < count; ++i) {
    const int kept = graph->count;
    if (gf_is_faithful(graph, configurations[i], may_use_tensor_cores))
      gf_try_configuration(graph, configurations[i], mode == CUDNN_HEUR_MODE_A ? 256 << 20 : INT64_MAX);
    if (graph->plan)
      return;
    gf_drop_descriptors(graph, kept);
  }
  gf_drop_descriptors(graph, before);
  gf_set_refusal_aside(graph);
}

void gf_plan_graph(gf_graph *graph, const cudnnBackendDescriptor_t *operations, int64_t count,
                   int may_use_tensor_cores) {
  cudnnBackendDescriptor_t all = GF_DESCRIBE(
      graph, CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR,
      {CUDNN_ATTR_OPERATIONGRAPH_OPS, CUDNN_TYPE_BACKEND_DESCRIPTOR, count, operations},
      {CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, 1, &graph->handle});
  strcpy(graph->refusal, "none of its engines is deterministic and exact enough");
  gf_follow_heuristic(graph, all, CUDNN_HEUR_MODE_A, may_use_tensor_cores);
  if (all && !graph->plan)
    gf_follow_heuristic(graph, all, CUDNN_HEUR_MODE_FALLBACK, may_use_tensor_cores);
}

void gf_run_graph(gf_graph *graph, void *const *data, int64_t count) {
  static const int64_t ids[] = {1, 2, 3, 4, 5, 6, 7, 8};
  gf_context *context = graph->context;
  void *workspace = gf_workspace(context, graph->plan ? (size_t)graph->workspace_bytes : 0);
  if (context->is_planning)
    return;
  const int kept = graph->count;
  cudnnBackendDescriptor_t pointers =
      GF_DESCRIBE(graph, CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR,
                  {CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, CUDNN_TYPE_INT64, count, ids},
                  {CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, count, data},
                  {CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, 1, &workspace});
  if (pointers && GF_TRY_CUDNN(context, cudnnSetStream, graph->handle, context->stream))
    GF_TRY_CUDNN(context, cudnnBackendExecute, graph->handle, graph->plan, pointers);
  gf_drop_descriptors(graph, kept);
}
