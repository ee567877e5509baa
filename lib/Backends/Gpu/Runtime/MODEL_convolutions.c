/* A convolution, or one of its gradients, as a graph for cuDNN. */
#include "MODEL_cudnn.h"

/* cuDNN has other names for the same things in each of the three operations. */
typedef struct gf_names {
  cudnnBackendDescriptorType_t kind;
  cudnnBackendAttributeName_t x, w, y, window, alpha, beta;
} gf_names;

#define GF_NAMES(kind, prefix, x, w, y)                                                            \
  (gf_names){kind, prefix##x, prefix##w, prefix##y, prefix##CONV_DESC, prefix##ALPHA, prefix##BETA}

static gf_names gf_names_for(int64_t result) {
  if (result == 'x')
    return GF_NAMES(CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR,
                    CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_, DX, W, DY);
  if (result == 'w')
    return GF_NAMES(CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR,
                    CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_, X, DW, DY);
  return GF_NAMES(CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR,
                  CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_, X, W, Y);
}

static void gf_plan_convolution(gf_graph *graph, const gf_convolution *c) {
  const gf_names names = gf_names_for(c->result);
  const gf_array *arrays[] = {&c->x, &c->w, &c->y};
  cudnnBackendDescriptor_t tensors[3];
  for (int i = 0; i < 3; ++i)
    tensors[i] =
        gf_add_tensor(graph, i + 1, gf_cudnn_type(c->type), c->rank + 2, arrays[i], GF_IN_MEMORY);
  cudnnBackendDescriptor_t window = GF_DESCRIBE(
      graph, CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR,
      GF_DATA_TYPE(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_DATA_FLOAT),
      {CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE, 1,
       &(cudnnConvolutionMode_t){CUDNN_CROSS_CORRELATION}},
      GF_NUMBER(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, c->rank),
      {CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, CUDNN_TYPE_INT64, c->rank, c->pads},
      {CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, CUDNN_TYPE_INT64, c->rank, c->pads},
      {CUDNN_ATTR_CONVOLUTION_DILATIONS, CUDNN_TYPE_INT64, c->rank, c->dilations},
      {CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, CUDNN_TYPE_INT64, c->rank, c->strides});
  cudnnBackendDescriptor_t operation =
      GF_DESCRIBE(graph, names.kind, GF_LINK(names.x, tensors[0]), GF_LINK(names.w, tensors[1]),
                  GF_LINK(names.y, tensors[2]), GF_LINK(names.window, window),
                  {names.alpha, CUDNN_TYPE_FLOAT, 1, &(float){1}},
                  {names.beta, CUDNN_TYPE_FLOAT, 1, &(float){0}});
  gf_plan_graph(graph, &operation, 1, c->type != GF_F32);
  if (!graph->plan)
    gf_complain(graph->context, "planning a convolution with cuDNN", graph->refusal);
}

void gf_convolve(gf_context *context, const gf_convolution *convolution, void *x, void *w, void *y) {
  gf_graph *graph = gf_graph_for(context, convolution, sizeof *convolution);
  if (!graph)
    return;
  if (!graph->plan)
    gf_plan_convolution(graph, convolution);
  gf_run_graph(graph, (void *const[]){x, w, y}, 3);
}
