// cublasLtMatmul on real matrices in column-major order, with no epilogue or a bias. It refuses
// what the cuBLAS manual forbids, and whatever else it does not imitate.
#include "Host.h"

#include <cublasLt.h>

#include <array>
#include <cstring>

namespace host {
namespace {

// cuBLAS hands these out as pointers to its own opaque types.
struct Layout {
  cudaDataType type;
  std::int64_t rows, columns, leading;
  std::int32_t batch = 1;
  std::int64_t batchStride = 0;

  std::size_t bytes() const {
    return ((batch - 1) * batchStride + (columns - 1) * leading + rows) * bytesOf(type);
  }
};

struct Matmul {
  cublasComputeType_t compute;
  cudaDataType scale;
  std::int32_t transposeA = CUBLAS_OP_N, transposeB = CUBLAS_OP_N;
  std::uint32_t epilogue = CUBLASLT_EPILOGUE_DEFAULT;
  const void *bias = nullptr;
};

struct Preference {
  std::uint64_t workspaceBytes = 0;
  std::uint32_t reductions = CUBLASLT_REDUCTION_SCHEME_MASK;
  /// Of A, B, C and D.
  std::array<std::uint32_t, 4> alignments{256, 256, 256, 256};
  /// The heuristic takes this from the address that it sees.
  std::uint32_t biasAlignment = 256;
};

template <class Own, class Opaque> Own &as(Opaque *pointer) {
  return *reinterpret_cast<Own *>(pointer);
}

template <class T> cublasStatus_t assign(T &field, const void *value, std::size_t bytes) {
  if (value == nullptr || bytes != sizeof field)
    return refuse(CUBLAS_STATUS_INVALID_VALUE, "an attribute has the wrong size");
  std::memcpy(&field, value, bytes);
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t unknownAttribute() {
  return refuse(CUBLAS_STATUS_INVALID_VALUE, "unknown attribute");
}

std::int64_t depthOf(const Matmul &matmul, const Layout &a) {
  return matmul.transposeA == CUBLAS_OP_N ? a.columns : a.rows;
}

/// Why cuBLAS does not take the product, or null.
const char *objectionTo(const Matmul &matmul, const Layout &a, const Layout &b, const Layout &c,
                        const Layout &d) {
  const bool isDouble = a.type == CUDA_R_64F;
  if (a.type != b.type || c.type != d.type ||
      (c.type != a.type && (isDouble || c.type != CUDA_R_32F)) ||
      matmul.compute != (isDouble ? CUBLAS_COMPUTE_64F : CUBLAS_COMPUTE_32F) ||
      matmul.scale != (isDouble ? CUDA_R_64F : CUDA_R_32F))
    return "the types of a product do not go together";
  const bool isPlainA = matmul.transposeA == CUBLAS_OP_N,
             isPlainB = matmul.transposeB == CUBLAS_OP_N;
  if ((isPlainA ? a.rows : a.columns) != d.rows || (isPlainB ? b.columns : b.rows) != d.columns ||
      (isPlainB ? b.rows : b.columns) != depthOf(matmul, a) || c.rows != d.rows ||
      c.columns != d.columns || a.batch != d.batch || b.batch != d.batch || c.batch != d.batch)
    return "the sizes of a product do not fit each other";
  if (d.batch > 1 && d.batchStride < d.columns * d.leading)
    return "the results of a batch overlap";
  if (matmul.epilogue != CUBLASLT_EPILOGUE_DEFAULT &&
      (matmul.epilogue != CUBLASLT_EPILOGUE_BIAS || isDouble))
    return "this epilogue is not imitated";
  return nullptr;
}

/// The lines of one matrix of the batch: its columns or, if `byRows`, its rows.
std::vector<double> linesOf(const Layout &layout, const void *data, std::int64_t matrix,
                            bool byRows) {
  std::vector<double> lines(layout.rows * layout.columns);
  for (std::int64_t column = 0; column < layout.columns; ++column)
    for (std::int64_t row = 0; row < layout.rows; ++row)
      lines[byRows ? row * layout.columns + column : column * layout.rows + row] = readElement(
          layout.type, data, matrix * layout.batchStride + column * layout.leading + row);
  return lines;
}

} // namespace
} // namespace host

using host::as, host::assign, host::Layout, host::Matmul, host::Preference, host::refuse;

// NOLINTBEGIN(readability-identifier-naming): the parameters are named as in cublasLt.h.
const char *cublasLtGetStatusString(cublasStatus_t /*status*/) {
  return "the stand-in has refused it";
}

cublasStatus_t cublasLtCreate(cublasLtHandle_t *lightHandle) {
  *lightHandle = reinterpret_cast<cublasLtHandle_t>(new int);
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtDestroy(cublasLtHandle_t lightHandle) {
  delete &as<int>(lightHandle);
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t *matLayout, cudaDataType type,
                                          std::uint64_t rows, std::uint64_t cols, std::int64_t ld) {
  if (rows == 0 || cols == 0 || ld < static_cast<std::int64_t>(rows) ||
      std::max<std::uint64_t>(cols, ld) > INT32_MAX)
    return refuse(CUBLAS_STATUS_INVALID_VALUE, "a matrix has a wrong size or leading dimension");
  *matLayout = reinterpret_cast<cublasLtMatrixLayout_t>(
      new Layout{type, static_cast<std::int64_t>(rows), static_cast<std::int64_t>(cols), ld});
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatrixLayoutSetAttribute(cublasLtMatrixLayout_t matLayout,
                                                cublasLtMatrixLayoutAttribute_t attr,
                                                const void *buf, std::size_t sizeInBytes) {
  if (attr == CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT)
    return assign(as<Layout>(matLayout).batch, buf, sizeInBytes);
  if (attr == CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET)
    return assign(as<Layout>(matLayout).batchStride, buf, sizeInBytes);
  return host::unknownAttribute();
}

cublasStatus_t cublasLtMatrixLayoutDestroy(cublasLtMatrixLayout_t matLayout) {
  delete &as<Layout>(matLayout);
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t *matmulDesc,
                                        cublasComputeType_t computeType, cudaDataType_t scaleType) {
  *matmulDesc = reinterpret_cast<cublasLtMatmulDesc_t>(new Matmul{computeType, scaleType});
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t matmulDesc,
                                              cublasLtMatmulDescAttributes_t attr, const void *buf,
                                              std::size_t sizeInBytes) {
  auto &matmul = as<Matmul>(matmulDesc);
  switch (attr) {
  case CUBLASLT_MATMUL_DESC_TRANSA:
    return assign(matmul.transposeA, buf, sizeInBytes);
  case CUBLASLT_MATMUL_DESC_TRANSB:
    return assign(matmul.transposeB, buf, sizeInBytes);
  case CUBLASLT_MATMUL_DESC_EPILOGUE:
    return assign(matmul.epilogue, buf, sizeInBytes);
  case CUBLASLT_MATMUL_DESC_BIAS_POINTER:
    return assign(matmul.bias, buf, sizeInBytes);
  default:
    return host::unknownAttribute();
  }
}

cublasStatus_t cublasLtMatmulDescDestroy(cublasLtMatmulDesc_t matmulDesc) {
  delete &as<Matmul>(matmulDesc);
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t *pref) {
  *pref = reinterpret_cast<cublasLtMatmulPreference_t>(new Preference);
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t pref,
                                                    cublasLtMatmulPreferenceAttributes_t attr,
                                                    const void *buf, std::size_t sizeInBytes) {
  auto &preference = as<Preference>(pref);
  if (attr == CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES)
    return assign(preference.workspaceBytes, buf, sizeInBytes);
  if (attr == CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK)
    return assign(preference.reductions, buf, sizeInBytes);
  if (attr >= CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES &&
      attr <= CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES)
    return assign(preference.alignments[attr - CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES], buf,
                  sizeInBytes);
  return host::unknownAttribute();
}

cublasStatus_t cublasLtMatmulPreferenceDestroy(cublasLtMatmulPreference_t pref) {
  delete &as<Preference>(pref);
  return CUBLAS_STATUS_SUCCESS;
}

/// The one algorithm counts on all the alignment that it is promised, and uses some workspace.
cublasStatus_t cublasLtMatmulAlgoGetHeuristic(
    cublasLtHandle_t lightHandle, cublasLtMatmulDesc_t operationDesc, cublasLtMatrixLayout_t Adesc,
    cublasLtMatrixLayout_t Bdesc, cublasLtMatrixLayout_t Cdesc, cublasLtMatrixLayout_t Ddesc,
    cublasLtMatmulPreference_t preference, int requestedAlgoCount,
    cublasLtMatmulHeuristicResult_t *heuristicResultsArray, int *returnAlgoCount) {
  if (lightHandle == nullptr || requestedAlgoCount <= 0)
    return refuse(CUBLAS_STATUS_INVALID_VALUE, "there is no handle, or no room for a result");
  if (const char *why = objectionTo(as<Matmul>(operationDesc), as<Layout>(Adesc), as<Layout>(Bdesc),
                                    as<Layout>(Cdesc), as<Layout>(Ddesc)))
    return refuse(CUBLAS_STATUS_NOT_SUPPORTED, why);
  Preference chosen = as<Preference>(preference);
  chosen.workspaceBytes = std::min<std::uint64_t>(chosen.workspaceBytes, as<Layout>(Ddesc).rows);
  chosen.biasAlignment =
      std::gcd(reinterpret_cast<std::uintptr_t>(as<Matmul>(operationDesc).bias), 256);
  if ((chosen.reductions &
       (CUBLASLT_REDUCTION_SCHEME_INPLACE | CUBLASLT_REDUCTION_SCHEME_OUTPUT_TYPE)) != 0)
    return refuse(CUBLAS_STATUS_NOT_SUPPORTED, "sums in the type of the result are not imitated");
  *heuristicResultsArray = {};
  heuristicResultsArray->workspaceSize = chosen.workspaceBytes;
  std::memcpy(&heuristicResultsArray->algo, &chosen, sizeof chosen);
  *returnAlgoCount = 1;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t /*lightHandle*/, cublasLtMatmulDesc_t computeDesc,
                              const void *alpha, const void *A, cublasLtMatrixLayout_t Adesc,
                              const void *B, cublasLtMatrixLayout_t Bdesc, const void *beta,
                              const void *C, cublasLtMatrixLayout_t Cdesc, void *D,
                              cublasLtMatrixLayout_t Ddesc, const cublasLtMatmulAlgo_t *algo,
                              void *workspace, std::size_t workspaceSizeInBytes,
                              cudaStream_t stream) {
  const auto matmul = as<Matmul>(computeDesc);
  const std::array layouts{as<Layout>(Adesc), as<Layout>(Bdesc), as<Layout>(Cdesc),
                           as<Layout>(Ddesc)};
  const std::array<const void *, 4> data{A, B, C, D};
  const auto chosen = as<const Preference>(algo);
  const auto isAligned = [](const void *start, std::size_t bytes) {
    return reinterpret_cast<std::uintptr_t>(start) % bytes == 0;
  };
  if (const char *why = objectionTo(matmul, layouts[0], layouts[1], layouts[2], layouts[3]))
    return refuse(CUBLAS_STATUS_NOT_SUPPORTED, why);
  for (std::size_t index = 0; index < data.size(); ++index)
    if (!host::isOnDevice(data[index], layouts[index].bytes()) ||
        !isAligned(data[index], chosen.alignments[index]))
      return refuse(CUBLAS_STATUS_INVALID_VALUE, "a matrix is not on the device, or not aligned");
  if (workspaceSizeInBytes < chosen.workspaceBytes || !isAligned(workspace, 256) ||
      !host::isOnDevice(workspace, workspaceSizeInBytes))
    return refuse(CUBLAS_STATUS_INVALID_VALUE, "the workspace is too small, or not aligned");
  const bool hasBias = matmul.epilogue == CUBLASLT_EPILOGUE_BIAS;
  if (hasBias &&
      (!host::isOnDevice(matmul.bias, layouts[3].rows * host::bytesOf(layouts[3].type)) ||
       !isAligned(matmul.bias, chosen.biasAlignment)))
    return refuse(CUBLAS_STATUS_INVALID_VALUE, "the bias is not on the device, or not aligned");
  if (host::readElement(matmul.scale, alpha, 0) != 1 ||
      host::readElement(matmul.scale, beta, 0) != 0)
    return refuse(CUBLAS_STATUS_NOT_SUPPORTED, "only an alpha of 1 and a beta of 0 are imitated");

  host::enqueueWithWorkspace(stream, workspace, workspaceSizeInBytes, [=] {
    const Layout &d = layouts[3];
    const std::int64_t depth = depthOf(matmul, layouts[0]);
    // The result is written while the operands are still being read.
    std::memset(D, 0xff, d.leading == d.rows ? d.bytes() : 0);
    for (std::int64_t matrix = 0; matrix < d.batch; ++matrix) {
      const std::vector<double> rows =
          linesOf(layouts[0], A, matrix, matmul.transposeA == CUBLAS_OP_N);
      const std::vector<double> columns =
          linesOf(layouts[1], B, matrix, matmul.transposeB != CUBLAS_OP_N);
      for (std::int64_t column = 0; column < d.columns; ++column)
        for (std::int64_t row = 0; row < d.rows; ++row)
          host::writeElement(
              d.type, D, matrix * d.batchStride + column * d.leading + row,
              std::inner_product(&rows[row * depth], &rows[row * depth] + depth,
                                 &columns[column * depth],
                                 hasBias ? host::readElement(d.type, matmul.bias, row) : 0.0));
    }
  });
  return CUBLAS_STATUS_SUCCESS;
}
// NOLINTEND(readability-identifier-naming)
