/* Matrix products by cuBLASLt. Its matrices have their columns along memory, so it computes the
 * transpose of c from the transposes of b and a, which needs no copy. */
#include "MODEL_internal.h"

#include <cublasLt.h>

#define GF_TRY_CUBLAS(context, function, ...)                                                      \
  gf_cublas_succeeds(context, function(__VA_ARGS__), #function)

static int gf_cublas_succeeds(gf_context *context, cublasStatus_t status, const char *call) {
  return status == CUBLAS_STATUS_SUCCESS ||
         gf_complain(context, call, cublasLtGetStatusString(status));
}

typedef struct gf_product_plan {
  cublasLtMatmulDesc_t operation;
  cublasLtMatrixLayout_t a, b, c;
  cublasLtMatmulHeuristicResult_t choice;
} gf_product_plan;

static void gf_release_handle(void *content) {
  if (*(cublasLtHandle_t *)content)
    cublasLtDestroy(*(cublasLtHandle_t *)content);
}

static void gf_release_plan(void *content) {
  const gf_product_plan *plan = content;
  const cublasLtMatrixLayout_t layouts[] = {plan->a, plan->b, plan->c};
  for (int i = 0; i < 3; ++i)
    if (layouts[i])
      cublasLtMatrixLayoutDestroy(layouts[i]);
  if (plan->operation)
    cublasLtMatmulDescDestroy(plan->operation);
}

static cudaDataType gf_cublas_type(int64_t type) {
  static const cudaDataType types[] = {CUDA_R_32F, CUDA_R_16BF, CUDA_R_16F, CUDA_R_64F};
  return types[type];
}

static cublasLtMatrixLayout_t gf_layout_of(gf_context *context, gf_matrix matrix, int64_t type,
                                           int32_t batch, int64_t rows, int64_t columns) {
  cublasLtMatrixLayout_t layout = NULL;
  if (GF_TRY_CUBLAS(context, cublasLtMatrixLayoutCreate, &layout, gf_cublas_type(type),
                    (uint64_t)(matrix.is_transposed ? rows : columns),
                    (uint64_t)(matrix.is_transposed ? columns : rows), matrix.stride) &&
      batch > 1) {
    GF_TRY_CUBLAS(context, cublasLtMatrixLayoutSetAttribute, layout,
                  CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, &batch, sizeof batch);
    GF_TRY_CUBLAS(context, cublasLtMatrixLayoutSetAttribute, layout,
                  CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, &matrix.batch_stride,
                  sizeof matrix.batch_stride);
  }
  return layout;
}

static void gf_set_option(gf_context *context, const gf_product_plan *plan,
                          cublasLtMatmulDescAttributes_t name, int32_t value) {
  GF_TRY_CUBLAS(context, cublasLtMatmulDescSetAttribute, plan->operation, name, &value, sizeof value);
}

static void gf_set_bias(gf_context *context, const gf_product_plan *plan, const void *bias) {
  if (bias)
    GF_TRY_CUBLAS(context, cublasLtMatmulDescSetAttribute, plan->operation,
                  CUBLASLT_MATMUL_DESC_BIAS_POINTER, &bias, sizeof bias);
}

/* The heuristic's first choice is the same in every run, which one by timing would not be. */
static void gf_choose_algorithm(gf_context *context, cublasLtHandle_t handle,
                                const gf_product *product, gf_product_plan *plan) {
  const uint64_t most_workspace_bytes = 32 << 20;
  const uint32_t preferences[][2] = {
      /* The parts of a split sum are added in float32, and not in the type of the result. */
      {CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE},
      {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, (uint32_t)product->b.alignment},
      {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, (uint32_t)product->a.alignment},
      {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, 16},
      {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, 16}};
  cublasLtMatmulPreference_t preference;
  if (!GF_TRY_CUBLAS(context, cublasLtMatmulPreferenceCreate, &preference))
    return;
  GF_TRY_CUBLAS(context, cublasLtMatmulPreferenceSetAttribute, preference,
                CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, &most_workspace_bytes,
                sizeof most_workspace_bytes);
  for (size_t i = 0; i < sizeof preferences / sizeof *preferences; ++i)
    GF_TRY_CUBLAS(context, cublasLtMatmulPreferenceSetAttribute, preference,
                  (cublasLtMatmulPreferenceAttributes_t)preferences[i][0], &preferences[i][1],
                  sizeof(uint32_t));
  int found = 0;
  if (GF_TRY_CUBLAS(context, cublasLtMatmulAlgoGetHeuristic, handle, plan->operation, plan->b,
                    plan->a, plan->c, plan->c, preference, 1, &plan->choice, &found) &&
      found == 0)
    gf_complain(context, "cublasLtMatmulAlgoGetHeuristic", "no algorithm takes this product");
  cublasLtMatmulPreferenceDestroy(preference);
}

static void gf_plan_product(gf_context *context, cublasLtHandle_t handle, const gf_product *product,
                            gf_product_plan *plan) {
  const int is_double = product->type == GF_F64;
  const int32_t batch = (int32_t)product->batch;
  const gf_matrix c = {0, product->n, product->m * product->n, 16};
  plan->a = gf_layout_of(context, product->a, product->type, batch, product->m, product->k);
  plan->b = gf_layout_of(context, product->b, product->type, batch, product->k, product->n);
  plan->c = gf_layout_of(context, c, product->result_type, batch, product->m, product->n);
  GF_TRY_CUBLAS(context, cublasLtMatmulDescCreate, &plan->operation,
                is_double ? CUBLAS_COMPUTE_64F : CUBLAS_COMPUTE_32F,
                is_double ? CUDA_R_64F : CUDA_R_32F);
  if (context->problem[0])
    return;
  gf_set_option(context, plan, CUBLASLT_MATMUL_DESC_TRANSA,
                product->b.is_transposed ? CUBLAS_OP_T : CUBLAS_OP_N);
  gf_set_option(context, plan, CUBLASLT_MATMUL_DESC_TRANSB,
                product->a.is_transposed ? CUBLAS_OP_T : CUBLAS_OP_N);
  if (product->has_bias) {
    gf_set_option(context, plan, CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_EPILOGUE_BIAS);
    /* The heuristic takes the alignment of all later biases from this address. */
    gf_set_bias(context, plan, (const void *)16);
  }
  gf_choose_algorithm(context, handle, product, plan);
}

void gf_multiply(gf_context *context, const gf_product *product, const void *a, const void *b,
                 const void *bias, void *c) {
  static const float floats[] = {0, 1};
  static const double doubles[] = {0, 1};
  cublasLtHandle_t *handle = gf_recall(context, "", 0, sizeof *handle, gf_release_handle);
  if (handle && !*handle)
    GF_TRY_CUBLAS(context, cublasLtCreate, handle);
  gf_product_plan *plan = gf_recall(context, product, sizeof *product, sizeof *plan, gf_release_plan);
  if (!plan)
    return;
  if (!plan->operation)
    gf_plan_product(context, *handle, product, plan);
  void *workspace = gf_workspace(context, plan->choice.workspaceSize);
  if (context->is_planning)
    return;
  const int is_double = product->type == GF_F64;
  gf_set_bias(context, plan, bias);
  GF_TRY_CUBLAS(context, cublasLtMatmul, *handle, plan->operation,
                is_double ? (const void *)&doubles[1] : &floats[1], b, plan->b, a, plan->a,
                is_double ? (const void *)doubles : floats, c, plan->c, c, plan->c,
                &plan->choice.algo, workspace, plan->choice.workspaceSize, context->stream);
}
