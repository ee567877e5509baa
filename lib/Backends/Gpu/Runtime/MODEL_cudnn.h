/* Graphs of cuDNN's backend API, and the plans that run them. */
#ifndef MODEL_GRADFUSE_CUDNN_H
#define MODEL_GRADFUSE_CUDNN_H

#include "MODEL_internal.h"

#include <cudnn.h>

enum { GF_MOST_DESCRIPTORS = 128 };

/* An execution plan, and all the descriptors that went into it. */
typedef struct gf_graph {
  gf_context *context;
  cudnnHandle_t handle;
  cudnnBackendDescriptor_t descriptors[GF_MOST_DESCRIPTORS], plan;
  int count;
  int64_t workspace_bytes;
  /* Why there is no plan, once planning is over. */
  char refusal[sizeof((gf_context *)0)->problem];
} gf_graph;

typedef struct gf_setting {
  cudnnBackendAttributeName_t name;
  cudnnBackendAttributeType_t type;
  int64_t count;
  const void *values;
} gf_setting;

#define GF_LINK(name, descriptor)                                                                  \
  {                                                                                                \
    name, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &(cudnnBackendDescriptor_t) { descriptor }             \
  }
#define GF_DATA_TYPE(name, type)                                                                   \
  {                                                                                                \
    name, CUDNN_TYPE_DATA_TYPE, 1, &(cudnnDataType_t) { type }                                     \
  }
#define GF_NUMBER(name, number)                                                                    \
  {                                                                                                \
    name, CUDNN_TYPE_INT64, 1, &(int64_t) { number }                                               \
  }
/* Makes a descriptor of that kind from settings. It is NULL if there is a problem. */
#define GF_DESCRIBE(graph, kind, ...)                                                              \
  gf_add_descriptor(graph, kind, (const gf_setting[]){__VA_ARGS__, {.values = NULL}})

#define gf_graph_for MODEL_gf_graph_for
#define gf_add_descriptor MODEL_gf_add_descriptor
#define gf_add_tensor MODEL_gf_add_tensor
#define gf_plan_graph MODEL_gf_plan_graph
#define gf_run_graph MODEL_gf_run_graph

/* The graph that belongs to the key, which has no plan at first. NULL if there is a problem. */
GF_HIDDEN gf_graph *gf_graph_for(gf_context *context, const void *key, size_t key_bytes);
GF_HIDDEN cudnnBackendDescriptor_t gf_add_descriptor(gf_graph *graph,
                                                     cudnnBackendDescriptorType_t kind,
                                                     const gf_setting *settings);

typedef enum gf_storage { GF_IN_MEMORY, GF_VIRTUAL, GF_BY_VALUE } gf_storage;

/* The tensors that are not virtual have the ids from 1 on. */
GF_HIDDEN cudnnBackendDescriptor_t gf_add_tensor(gf_graph *graph, int64_t id, cudnnDataType_t type,
                                                 int64_t rank, const gf_array *array,
                                                 gf_storage storage);
/* If cuDNN refuses the graph, this leaves no plan and no problem, but a refusal.
 * Without `may_use_tensor_cores`, float32 is not rounded to TF32. */
GF_HIDDEN void gf_plan_graph(gf_graph *graph, const cudnnBackendDescriptor_t *operations,
                             int64_t count, int may_use_tensor_cores);
/* `data` has a pointer for each id. */
GF_HIDDEN void gf_run_graph(gf_graph *graph, void *const *data, int64_t count);

GF_INLINE cudnnDataType_t gf_cudnn_type(int64_t type) {
  return type == GF_F32    ? CUDNN_DATA_FLOAT
         : type == GF_BF16 ? CUDNN_DATA_BFLOAT16
                           : CUDNN_DATA_HALF;
}

#endif
