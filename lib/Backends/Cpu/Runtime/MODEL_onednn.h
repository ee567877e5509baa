/* Products and convolutions by oneDNN 2 or 3. Each distinct call is prepared in the first step that
 * makes it, and kept until the model is destroyed.
 *
 * MODEL_library.c includes this file under --library=onednn.
 */
#include <dnnl.h>
#include <stdlib.h>
#include <string.h>

/* Release 3 hides a layout behind a pointer, and makes a primitive's description in one call. */
#if DNNL_VERSION_MAJOR >= 3
#define GF_LAYOUT(layout) (layout)
#define GF_BY_STRIDES dnnl_memory_desc_create_with_strides
#define GF_BY_TAG dnnl_memory_desc_create_with_tag
#define GF_RELEASE(layout) dnnl_memory_desc_destroy(layout)
#define GF_DESCRIBE(kind, type, result, engine, hint, ...)                                         \
  dnnl_##kind##_primitive_desc_create(result, engine, __VA_ARGS__, hint NULL)
#define GF_HINT(forward) forward,
#define GF_NO_HINT
typedef const_dnnl_memory_desc_t gf_layout;
#else
#define GF_LAYOUT(layout) (&(layout))
#define GF_BY_STRIDES dnnl_memory_desc_init_by_strides
#define GF_BY_TAG dnnl_memory_desc_init_by_tag
#define GF_RELEASE(layout) (void)(layout)
#define GF_DESCRIBE(kind, type, result, engine, hint, ...)                                         \
  (GF_INIT_##kind(&operation.type, __VA_ARGS__) ||                                                 \
   dnnl_primitive_desc_create(result, &operation, NULL, engine, hint))
#define GF_HINT(forward) forward
#define GF_NO_HINT NULL
#define GF_INIT_matmul dnnl_matmul_desc_init
#define GF_INIT_convolution_forward dnnl_dilated_convolution_forward_desc_init
#define GF_INIT_convolution_backward_data dnnl_dilated_convolution_backward_data_desc_init
#define GF_INIT_convolution_backward_weights dnnl_dilated_convolution_backward_weights_desc_init
typedef const dnnl_memory_desc_t *gf_layout;
typedef union gf_operation {
  dnnl_matmul_desc_t product;
  dnnl_convolution_desc_t convolution;
} gf_operation;
#endif

enum { GF_KEY_LENGTH = 28 };

/* Tensors 0 and 1 are read, and 2 is written. One that the primitive wants in another layout has a
 * copy in that layout, in memory that all calls share. */
typedef struct gf_prepared {
  struct gf_prepared *next;
  int64_t key[GF_KEY_LENGTH];
  dnnl_primitive_t primitive, reorders[3];
  dnnl_memory_t tensors[3], copies[3];
  size_t copy_bytes[3];
  int roles[3];
} gf_prepared;

typedef struct gf_onednn {
  dnnl_engine_t engine;
  dnnl_stream_t stream;
  gf_prepared *calls;
  char *memory;
  size_t bytes;
} gf_onednn;

static void gf_free_call(gf_prepared *call) {
  dnnl_primitive_destroy(call->primitive);
  for (int i = 0; i < 3; ++i) {
    dnnl_primitive_destroy(call->reorders[i]);
    dnnl_memory_destroy(call->tensors[i]);
    dnnl_memory_destroy(call->copies[i]);
  }
  free(call);
}

static void gf_close_onednn(void *library) {
  gf_onednn *onednn = library;
  for (gf_prepared *call; (call = onednn->calls) != NULL; gf_free_call(call))
    onednn->calls = call->next;
  dnnl_stream_destroy(onednn->stream);
  dnnl_engine_destroy(onednn->engine);
  free(onednn->memory);
  free(onednn);
}

static gf_onednn *gf_open_onednn(gf_context *context) {
  gf_onednn *onednn = context->library;
  if (onednn || !(onednn = calloc(1, sizeof *onednn)))
    return onednn;
  if (dnnl_engine_create(&onednn->engine, dnnl_cpu, 0) ||
      dnnl_stream_create(&onednn->stream, onednn->engine, dnnl_stream_default_flags)) {
    gf_close_onednn(onednn);
    return NULL;
  }
  context->close_library = gf_close_onednn;
  return context->library = onednn;
}

static dnnl_data_type_t gf_onednn_type(gf_type type) {
  return type == GF_BF16 ? dnnl_bf16 : dnnl_f32;
}

/* Each function that returns an int returns 0 for success. */

static int gf_add_tensor(gf_onednn *onednn, gf_prepared *call, int index, gf_layout own,
                         gf_layout wanted) {
  if (dnnl_memory_create(&call->tensors[index], own, onednn->engine, DNNL_MEMORY_NONE))
    return 1;
  if (dnnl_memory_desc_equal(own, wanted))
    return 0;
  call->copy_bytes[index] = (dnnl_memory_desc_get_size(wanted) + 63) / 64 * 64;
  dnnl_primitive_desc_t reorder = NULL;
  const int failed =
      dnnl_memory_create(&call->copies[index], wanted, onednn->engine, DNNL_MEMORY_NONE) ||
      dnnl_reorder_primitive_desc_create(&reorder, index < 2 ? own : wanted, onednn->engine,
                                         index < 2 ? wanted : own, onednn->engine, NULL) ||
      dnnl_primitive_create(&call->reorders[index], reorder);
  dnnl_primitive_desc_destroy(reorder);
  return failed;
}

/* Takes over the description. `own` has the layouts in which the tensors lie. */
static int gf_finish_call(gf_onednn *onednn, gf_prepared *call, dnnl_primitive_desc_t description,
                          const gf_layout own[3], const int roles[3]) {
  int failed = dnnl_primitive_create(&call->primitive, description);
  for (int i = 0; i < 3 && !failed; ++i) {
    call->roles[i] = roles[i];
    failed =
        gf_add_tensor(onednn, call, i, own[i],
                      dnnl_primitive_desc_query_md(description, dnnl_query_exec_arg_md, roles[i]));
  }
  dnnl_primitive_desc_destroy(description);
  return failed;
}

static int gf_prepare_product(gf_onednn *onednn, gf_prepared *call, const void *product,
                              gf_type result, int widens) {
  const gf_product *p = product;
  const gf_matrix c = {NULL, p->c_batch_stride, p->c_stride, 1, NULL};
  const gf_matrix *const matrices[3] = {&p->a, &p->b, &c};
  const int64_t rows[3] = {p->m, p->k, p->m}, columns[3] = {p->k, p->n, p->n};
  /* The layouts in which the matrices lie, and then the same in float32. */
  dnnl_memory_desc_t layouts[6] = {0};
  int failed = 0;
  for (int i = 0; i < 3; ++i) {
    /* A matrix that the batch shares counts once, and no axis of size 1 may have a stride of 0. */
    const gf_matrix *x = matrices[i];
    const dnnl_dims_t dims = {x->batch_stride == 0 && i < 2 ? 1 : p->batch, rows[i], columns[i]};
    const dnnl_dims_t strides = {dims[0] > 1 ? x->batch_stride : rows[i] * columns[i],
                                 rows[i] > 1 ? x->row_stride : columns[i] * x->column_stride,
                                 columns[i] > 1 ? x->column_stride : 1};
    failed |=
        GF_BY_STRIDES(&layouts[i], 3, dims, gf_onednn_type(i < 2 ? p->type : result), strides) ||
        GF_BY_STRIDES(&layouts[3 + i], 3, dims, dnnl_f32, strides);
  }
  const gf_layout own[3] = {GF_LAYOUT(layouts[0]), GF_LAYOUT(layouts[1]), GF_LAYOUT(layouts[2])};
#if DNNL_VERSION_MAJOR < 3
  gf_operation operation;
#endif
  dnnl_primitive_desc_t description;
  failed = failed ||
           GF_DESCRIBE(matmul, product, &description, onednn->engine, GF_NO_HINT,
                       GF_LAYOUT(layouts[3 * widens]), GF_LAYOUT(layouts[3 * widens + 1]), NULL,
                       GF_LAYOUT(layouts[3 * widens + 2])) ||
           gf_finish_call(onednn, call, description, own,
                          (const int[]){DNNL_ARG_SRC, DNNL_ARG_WEIGHTS, DNNL_ARG_DST});
  for (int i = 0; i < 6; ++i)
    GF_RELEASE(layouts[i]);
  return failed;
}

/* Gives x, w or y (0 to 2) its own layout, and one that oneDNN may choose. */
static int gf_describe_tensor(const gf_convolution *c, int index, dnnl_memory_desc_t *own,
                              dnnl_memory_desc_t *any) {
  const int is_filter = index == 1, has_groups = is_filter && c->groups > 1,
            rank = 2 + has_groups + c->rank;
  const int64_t *const sizes = is_filter ? c->cells : index == 0 ? c->x_size : c->y_size;
  dnnl_dims_t dims = {c->groups}, strides;
  dims[has_groups] = is_filter ? c->outputs / c->groups : c->batch;
  dims[has_groups + 1] = is_filter ? c->inputs / c->groups : index == 0 ? c->inputs : c->outputs;
  memcpy(dims + has_groups + 2, sizes, (size_t)c->rank * sizeof *sizes);
  int64_t stride = is_filter ? 1 : dims[1];
  for (int axis = rank - 1; axis >= 0; --axis) {
    strides[axis] = !is_filter && axis == 1 ? 1 : stride;
    stride *= !is_filter && axis == 1 ? 1 : dims[axis];
  }
  const dnnl_data_type_t type =
      gf_onednn_type(c->result == "xwy"[index] ? c->result_type : c->type);
  return GF_BY_STRIDES(own, rank, dims, type, strides) ||
         GF_BY_TAG(any, rank, dims, type, dnnl_format_tag_any);
}

static int gf_prepare_convolution(gf_onednn *onednn, gf_prepared *call, const void *convolution,
                                  GF_UNUSED gf_type result, int widens) {
  const gf_convolution *c = convolution;
  dnnl_dims_t strides, gaps, before, after;
  for (int i = 0; i < c->rank; ++i) {
    strides[i] = c->strides[i];
    before[i] = c->pads[i];
    gaps[i] = c->dilations[i] - 1;
    after[i] = (c->y_size[i] - 1) * c->strides[i] + (c->cells[i] - 1) * c->dilations[i] + 1 -
               c->x_size[i] - c->pads[i];
    after[i] = after[i] < 0 ? 0 : after[i];
  }
  gf_convolution computed = *c;
  if (widens)
    computed.type = computed.result_type = GF_F32;
  /* A gradient needs the forward convolution as a hint, whose three tensors have one type. */
  gf_convolution uniform = computed;
  uniform.result_type = c->result == 'y' ? computed.result_type : computed.type;
  dnnl_memory_desc_t layouts[6][3] = {0};
  int failed = 0;
  for (int i = 0; i < 3; ++i)
    failed |= gf_describe_tensor(&computed, i, &layouts[0][i], &layouts[1][i]) ||
              gf_describe_tensor(&uniform, i, &layouts[2][i], &layouts[3][i]) ||
              gf_describe_tensor(c, i, &layouts[4][i], &layouts[5][i]);
  /* Images with whole vectors of channels stay as they lie, which saves two copies of them. */
  const int chosen = (c->inputs | c->outputs) % 16 != 0;
  const gf_layout x = GF_LAYOUT(layouts[4][0]), w = GF_LAYOUT(layouts[4][1]),
                  y = GF_LAYOUT(layouts[4][2]);
  const gf_layout x_as = GF_LAYOUT(layouts[chosen][0]), w_as = GF_LAYOUT(layouts[1][1]),
                  y_as = GF_LAYOUT(layouts[chosen][2]);
#if DNNL_VERSION_MAJOR < 3
  gf_operation operation;
#endif
  dnnl_primitive_desc_t forward = NULL, backward;
#define GF_WINDOW strides, gaps, before, after
  failed = failed || GF_DESCRIBE(convolution_forward, convolution, &forward, onednn->engine,
                                 GF_NO_HINT, dnnl_forward_training, dnnl_convolution_direct,
                                 GF_LAYOUT(layouts[2 + chosen][0]), GF_LAYOUT(layouts[3][1]), NULL,
                                 GF_LAYOUT(layouts[2 + chosen][2]), GF_WINDOW);
  if (!failed && c->result == 'y') {
    failed = gf_finish_call(onednn, call, forward, (const gf_layout[]){x, w, y},
                            (const int[]){DNNL_ARG_SRC, DNNL_ARG_WEIGHTS, DNNL_ARG_DST});
    forward = NULL;
  } else if (!failed && c->result == 'x') {
    failed = GF_DESCRIBE(convolution_backward_data, convolution, &backward, onednn->engine,
                         GF_HINT(forward), dnnl_convolution_direct, x_as, w_as, y_as, GF_WINDOW) ||
             gf_finish_call(onednn, call, backward, (const gf_layout[]){y, w, x},
                            (const int[]){DNNL_ARG_DIFF_DST, DNNL_ARG_WEIGHTS, DNNL_ARG_DIFF_SRC});
  } else if (!failed) {
    failed =
        GF_DESCRIBE(convolution_backward_weights, convolution, &backward, onednn->engine,
                    GF_HINT(forward), dnnl_convolution_direct, x_as, w_as, NULL, y_as, GF_WINDOW) ||
        gf_finish_call(onednn, call, backward, (const gf_layout[]){y, x, w},
                       (const int[]){DNNL_ARG_DIFF_DST, DNNL_ARG_SRC, DNNL_ARG_DIFF_WEIGHTS});
  }
#undef GF_WINDOW
  dnnl_primitive_desc_destroy(forward);
  for (int i = 0; i < 18; ++i)
    GF_RELEASE(layouts[i / 3][i % 3]);
  return failed;
}

static int gf_reorder(gf_onednn *onednn, dnnl_primitive_t reorder, dnnl_memory_t from,
                      dnnl_memory_t to) {
  return reorder && dnnl_primitive_execute(
                        reorder, onednn->stream, 2,
                        (const dnnl_exec_arg_t[]){{DNNL_ARG_FROM, from}, {DNNL_ARG_TO, to}});
}

static int gf_execute(gf_onednn *onednn, gf_prepared *call, const void *const data[3]) {
  const size_t bytes = call->copy_bytes[0] + call->copy_bytes[1] + call->copy_bytes[2];
  if (bytes > onednn->bytes) {
    free(onednn->memory);
    onednn->memory = aligned_alloc(64, bytes);
    onednn->bytes = onednn->memory ? bytes : 0;
  }
  int failed = bytes > onednn->bytes;
  dnnl_exec_arg_t arguments[3];
  size_t offset = 0;
  for (int i = 0; i < 3 && !failed; offset += call->copy_bytes[i++]) {
    arguments[i] =
        (dnnl_exec_arg_t){call->roles[i], call->copies[i] ? call->copies[i] : call->tensors[i]};
    failed = dnnl_memory_set_data_handle(call->tensors[i], (void *)data[i]) ||
             (call->copies[i] &&
              dnnl_memory_set_data_handle(call->copies[i], onednn->memory + offset)) ||
             (i < 2 && gf_reorder(onednn, call->reorders[i], call->tensors[i], call->copies[i]));
  }
  return failed || dnnl_primitive_execute(call->primitive, onednn->stream, 3, arguments) ||
         gf_reorder(onednn, call->reorders[2], call->copies[2], call->tensors[2]) ||
         dnnl_stream_wait(onednn->stream);
}

typedef int gf_preparer(gf_onednn *, gf_prepared *, const void *operation, gf_type result,
                        int widens);

/* oneDNN refuses bfloat16 on a CPU without AVX-512, and then gets copies in float32. */
static gf_prepared *gf_add_call(gf_onednn *onednn, const int64_t key[GF_KEY_LENGTH],
                                gf_preparer *prepare, const void *operation, gf_type result) {
  gf_prepared *call;
  for (int widens = 0; widens < 2 && (call = calloc(1, sizeof *call)) != NULL; ++widens) {
    if (prepare(onednn, call, operation, result, widens) == 0) {
      memcpy(call->key, key, sizeof call->key);
      call->next = onednn->calls;
      return onednn->calls = call;
    }
    gf_free_call(call);
  }
  return NULL;
}

/* `key` holds all that `prepare` reads of the operation. */
static void gf_call_onednn(gf_context *context, const int64_t key[GF_KEY_LENGTH],
                           const void *const data[3], gf_preparer *prepare, const void *operation,
                           gf_type result) {
  gf_onednn *onednn = gf_open_onednn(context);
  gf_prepared *call = onednn ? onednn->calls : NULL;
  while (call && memcmp(call->key, key, sizeof call->key) != 0)
    call = call->next;
  if (onednn && !call)
    call = gf_add_call(onednn, key, prepare, operation, result);
  if (!call || gf_execute(onednn, call, data))
    context->problem = "oneDNN cannot compute it, or lacks memory; try --library=builtin";
}

void gf_onednn_multiply(gf_context *context, const gf_product *p, gf_type result) {
  const int64_t key[GF_KEY_LENGTH] = {0,
                                      p->type,
                                      result,
                                      p->batch,
                                      p->m,
                                      p->n,
                                      p->k,
                                      p->a.batch_stride,
                                      p->a.row_stride,
                                      p->a.column_stride,
                                      p->b.batch_stride,
                                      p->b.row_stride,
                                      p->b.column_stride};
  gf_call_onednn(context, key, (const void *const[]){p->a.data, p->b.data, p->c},
                 gf_prepare_product, p, result);
}

void gf_onednn_convolve(gf_context *context, const gf_convolution *c) {
  int64_t key[GF_KEY_LENGTH] = {c->result, c->type,   c->result_type, c->rank,
                                c->batch,  c->groups, c->inputs,      c->outputs};
  const int64_t *const lists[] = {c->x_size,  c->y_size,    c->cells,
                                  c->strides, c->dilations, c->pads};
  for (int i = 0; i < 6; ++i)
    memcpy(key + 8 + 3 * i, lists[i], sizeof c->cells);
  const void *const data[3] = {c->result == 'y' ? c->x : c->y, c->result == 'w' ? c->x : c->w,
                               c->result == 'y'   ? c->y
                               : c->result == 'x' ? c->x
                                                  : c->w};
  gf_call_onednn(context, key, data, gf_prepare_convolution, c, c->result_type);
}
