/* The forward pass of attention, spelled as the graph that cuDNN makes one kernel of. */
#include "MODEL_cudnn.h"

#include <math.h>

enum { GF_Q = 1, GF_K, GF_V, GF_Y, GF_LOGARITHMS, GF_SCALE, GF_HIDDEN_SCORE, GF_FIRST_VIRTUAL };

typedef cudnnBackendDescriptor_t gf_tensor;

typedef struct gf_spelling {
  gf_graph *graph;
  cudnnBackendDescriptor_t operations[16];
  int count;
  /* Dense arrays with a number for each score, and for each query. */
  gf_array scores, rows;
} gf_spelling;

static gf_tensor gf_virtual(gf_spelling *s, cudnnDataType_t type, const gf_array *array) {
  return gf_add_tensor(s->graph, GF_FIRST_VIRTUAL + s->graph->count, type, 4, array, GF_VIRTUAL);
}

static gf_tensor gf_scores(gf_spelling *s) { return gf_virtual(s, CUDNN_DATA_FLOAT, &s->scores); }
static gf_tensor gf_rows(gf_spelling *s) { return gf_virtual(s, CUDNN_DATA_FLOAT, &s->rows); }

static gf_tensor gf_scalar(gf_spelling *s, int64_t id) {
  static const gf_array one = {{1, 1, 1, 1}, {1, 1, 1, 1}};
  return gf_add_tensor(s->graph, id, CUDNN_DATA_FLOAT, 4, &one, GF_BY_VALUE);
}

/* These add an operation, and return its result `y`. */

static gf_tensor gf_product_of(gf_spelling *s, gf_tensor y, gf_tensor a, gf_tensor b) {
  cudnnBackendDescriptor_t kind = GF_DESCRIBE(s->graph, CUDNN_BACKEND_MATMUL_DESCRIPTOR,
                                              GF_DATA_TYPE(CUDNN_ATTR_MATMUL_COMP_TYPE, CUDNN_DATA_FLOAT));
  s->operations[s->count++] = GF_DESCRIBE(
      s->graph, CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR, GF_LINK(CUDNN_ATTR_OPERATION_MATMUL_DESC, kind),
      GF_LINK(CUDNN_ATTR_OPERATION_MATMUL_ADESC, a), GF_LINK(CUDNN_ATTR_OPERATION_MATMUL_BDESC, b),
      GF_LINK(CUDNN_ATTR_OPERATION_MATMUL_CDESC, y));
  return y;
}

static gf_tensor gf_total_of(gf_spelling *s, cudnnReduceTensorOp_t combine, gf_tensor x) {
  gf_tensor y = gf_rows(s);
  cudnnBackendDescriptor_t kind =
      GF_DESCRIBE(s->graph, CUDNN_BACKEND_REDUCTION_DESCRIPTOR,
                  GF_DATA_TYPE(CUDNN_ATTR_REDUCTION_COMP_TYPE, CUDNN_DATA_FLOAT),
                  {CUDNN_ATTR_REDUCTION_OPERATOR, CUDNN_TYPE_REDUCTION_OPERATOR_TYPE, 1, &combine});
  s->operations[s->count++] = GF_DESCRIBE(
      s->graph, CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR, GF_LINK(CUDNN_ATTR_OPERATION_REDUCTION_DESC, kind),
      GF_LINK(CUDNN_ATTR_OPERATION_REDUCTION_XDESC, x), GF_LINK(CUDNN_ATTR_OPERATION_REDUCTION_YDESC, y));
  return y;
}

/* `b` and `condition` may be NULL, which ends the settings early. `axis` is for GEN_INDEX. */
static gf_tensor gf_pointwise(gf_spelling *s, cudnnPointwiseMode_t mode, int64_t axis, gf_tensor y,
                              gf_tensor x, gf_tensor b, gf_tensor condition) {
  const int compares = mode == CUDNN_POINTWISE_CMP_GE;
  cudnnBackendDescriptor_t kind = GF_DESCRIBE(
      s->graph, CUDNN_BACKEND_POINTWISE_DESCRIPTOR, {CUDNN_ATTR_POINTWISE_MODE, CUDNN_TYPE_POINTWISE_MODE, 1, &mode},
      GF_DATA_TYPE(CUDNN_ATTR_POINTWISE_MATH_PREC, compares ? CUDNN_DATA_BOOLEAN : CUDNN_DATA_FLOAT),
      {CUDNN_ATTR_POINTWISE_AXIS, CUDNN_TYPE_INT64, 1, mode == CUDNN_POINTWISE_GEN_INDEX ? &axis : NULL});
  s->operations[s->count++] = GF_DESCRIBE(
      s->graph, CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR,
      GF_LINK(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, kind),
      GF_LINK(CUDNN_ATTR_OPERATION_POINTWISE_XDESC, x), GF_LINK(CUDNN_ATTR_OPERATION_POINTWISE_YDESC, y),
      {CUDNN_ATTR_OPERATION_POINTWISE_BDESC, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, b ? &b : NULL},
      {CUDNN_ATTR_OPERATION_POINTWISE_TDESC, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, condition ? &condition : NULL});
  return y;
}

static gf_tensor gf_apply(gf_spelling *s, cudnnPointwiseMode_t mode, gf_tensor y, gf_tensor x, gf_tensor b) {
  return gf_pointwise(s, mode, 0, y, x, b, NULL);
}

static gf_tensor gf_hide_later_keys(gf_spelling *s, gf_tensor scores) {
  gf_tensor positions[2];
  for (int i = 0; i < 2; ++i)
    positions[i] = gf_pointwise(s, CUDNN_POINTWISE_GEN_INDEX, 2 + i,
                                gf_virtual(s, CUDNN_DATA_INT32, &s->scores), scores, NULL, NULL);
  gf_tensor is_seen = gf_apply(s, CUDNN_POINTWISE_CMP_GE, gf_virtual(s, CUDNN_DATA_BOOLEAN, &s->scores),
                               positions[0], positions[1]);
  gf_tensor hidden = gf_scalar(s, GF_HIDDEN_SCORE);
  return gf_pointwise(s, CUDNN_POINTWISE_BINARY_SELECT, 0, gf_scores(s), scores, hidden, is_seen);
}

static void gf_plan_attention(gf_graph *graph, const gf_plain_attention *a) {
  const cudnnDataType_t type = gf_cudnn_type(a->type);
  const int64_t batch = a->q.dims[0], heads = a->q.dims[1], queries = a->q.dims[2], keys = a->k.dims[2];
  const gf_array turned_keys = {{batch, heads, a->k.dims[3], keys},
                                {a->k.strides[0], a->k.strides[1], 1, a->k.strides[2]}};
  gf_spelling spelling = {
      .graph = graph,
      .scores = {{batch, heads, queries, keys}, {heads * queries * keys, queries * keys, keys, 1}},
      .rows = {{batch, heads, queries, 1}, {heads * queries, queries, 1, 1}}};
  gf_spelling *s = &spelling;
  gf_tensor q = gf_add_tensor(graph, GF_Q, type, 4, &a->q, GF_IN_MEMORY);
  gf_tensor k = gf_add_tensor(graph, GF_K, type, 4, &turned_keys, GF_IN_MEMORY);
  gf_tensor v = gf_add_tensor(graph, GF_V, type, 4, &a->v, GF_IN_MEMORY);
  gf_tensor y = gf_add_tensor(graph, GF_Y, type, 4, &a->y, GF_IN_MEMORY);
  gf_tensor logarithms = gf_add_tensor(graph, GF_LOGARITHMS, CUDNN_DATA_FLOAT, 4, &s->rows, GF_IN_MEMORY);
  gf_tensor scale = gf_scalar(s, GF_SCALE);

  gf_tensor scores = gf_product_of(s, gf_scores(s), q, k);
  scores = gf_apply(s, CUDNN_POINTWISE_MUL, gf_scores(s), scores, scale);
  if (a->is_causal)
    scores = gf_hide_later_keys(s, scores);
  gf_tensor best = gf_total_of(s, CUDNN_REDUCE_TENSOR_MAX, scores);
  gf_tensor shifted = gf_apply(s, CUDNN_POINTWISE_SUB, gf_scores(s), scores, best);
  gf_tensor powers = gf_apply(s, CUDNN_POINTWISE_EXP, gf_scores(s), shifted, NULL);
  gf_tensor sums = gf_total_of(s, CUDNN_REDUCE_TENSOR_ADD, powers);
  gf_apply(s, CUDNN_POINTWISE_ADD, logarithms, best, gf_apply(s, CUDNN_POINTWISE_LOG, gf_rows(s), sums, NULL));
  gf_product_of(s, y, gf_apply(s, CUDNN_POINTWISE_DIV, gf_virtual(s, type, &s->scores), powers, sums), v);
  gf_plan_graph(graph, s->operations, s->count, 1);
}

int gf_attend_by_cudnn(gf_context *context, const gf_plain_attention *attention, const void *q,
                       const void *k, const void *v, void *y, float *sums, float scale) {
  /* NVIDIA knows of faults in the attention of some earlier versions. */
  if (cudnnGetVersion() < 91002)
    return 0;
  gf_graph *graph = gf_graph_for(context, attention, sizeof *attention);
  if (graph && !graph->refusal[0])
    gf_plan_attention(graph, attention);
  if (!graph || !graph->plan)
    return 0;
  /* cuDNN adds each query's shift to its logarithm. */
  const size_t queries = (size_t)(attention->q.dims[0] * attention->q.dims[1] * attention->q.dims[2]);
  if (!context->is_planning)
    GF_TRY(context, cudaMemsetAsync, sums, 0, queries * sizeof *sums, context->stream);
  float hidden_score = -INFINITY;
  void *const data[] = {(void *)q, (void *)k, (void *)v, y, sums + queries, &scale, &hidden_score};
  gf_run_graph(graph, data, attention->is_causal ? GF_HIDDEN_SCORE : GF_SCALE);
  return 1;
}
