// cuDNN's backend API: descriptors, the heuristic and execution. It refuses what the cuDNN manual
// forbids, and whatever else it does not imitate.
//
// The heuristic offers three engines. The first says that it is not deterministic, and the second
// that it uses tensor cores. Each does what it says, so that choosing it wrongly shows. With
// HOST_CUDNN_DECLINES set, only the fallback heuristic answers, and only for a single operation.
#include "Cudnn.h"

#include <array>
#include <cstdlib>

// NOLINTNEXTLINE(readability-identifier-naming)
struct cudnnContext {
  cudaStream_t stream = nullptr;
};

namespace host {
namespace {

struct AttributeRule {
  cudnnBackendAttributeName_t name;
  cudnnBackendAttributeType_t type;
  bool isRequired = true;
};

std::vector<AttributeRule> convolutionRules(int first) {
  const auto name = [&](int offset) {
    return static_cast<cudnnBackendAttributeName_t>(first + offset);
  };
  // Alpha and beta, and then the convolution descriptor and the three tensors.
  std::vector<AttributeRule> rules{{name(0), CUDNN_TYPE_FLOAT}, {name(1), CUDNN_TYPE_FLOAT}};
  for (int offset = 2; offset < 6; ++offset)
    rules.push_back({name(offset), CUDNN_TYPE_BACKEND_DESCRIPTOR});
  return rules;
}

/// The attributes that a caller may set.
std::vector<AttributeRule> rulesOf(cudnnBackendDescriptorType_t kind) {
  constexpr auto number = CUDNN_TYPE_INT64, link = CUDNN_TYPE_BACKEND_DESCRIPTOR;
  switch (kind) {
  case CUDNN_BACKEND_TENSOR_DESCRIPTOR:
    return {{CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE},
            {CUDNN_ATTR_TENSOR_UNIQUE_ID, number},
            {CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, number},
            {CUDNN_ATTR_TENSOR_DIMENSIONS, number},
            {CUDNN_ATTR_TENSOR_STRIDES, number},
            {CUDNN_ATTR_TENSOR_IS_VIRTUAL, CUDNN_TYPE_BOOLEAN, false},
            {CUDNN_ATTR_TENSOR_IS_BY_VALUE, CUDNN_TYPE_BOOLEAN, false}};
  case CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR:
    return {{CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE},
            {CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE},
            {CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, number},
            {CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, number},
            {CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, number},
            {CUDNN_ATTR_CONVOLUTION_DILATIONS, number},
            {CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, number}};
  case CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR:
    return convolutionRules(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA);
  case CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR:
    return convolutionRules(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA);
  case CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR:
    return convolutionRules(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA);
  case CUDNN_BACKEND_MATMUL_DESCRIPTOR:
    return {{CUDNN_ATTR_MATMUL_COMP_TYPE, CUDNN_TYPE_DATA_TYPE}};
  case CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR:
    return {{CUDNN_ATTR_OPERATION_MATMUL_DESC, link},
            {CUDNN_ATTR_OPERATION_MATMUL_ADESC, link},
            {CUDNN_ATTR_OPERATION_MATMUL_BDESC, link},
            {CUDNN_ATTR_OPERATION_MATMUL_CDESC, link}};
  case CUDNN_BACKEND_REDUCTION_DESCRIPTOR:
    return {{CUDNN_ATTR_REDUCTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE},
            {CUDNN_ATTR_REDUCTION_OPERATOR, CUDNN_TYPE_REDUCTION_OPERATOR_TYPE}};
  case CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR:
    return {{CUDNN_ATTR_OPERATION_REDUCTION_DESC, link},
            {CUDNN_ATTR_OPERATION_REDUCTION_XDESC, link},
            {CUDNN_ATTR_OPERATION_REDUCTION_YDESC, link}};
  case CUDNN_BACKEND_POINTWISE_DESCRIPTOR:
    return {{CUDNN_ATTR_POINTWISE_MODE, CUDNN_TYPE_POINTWISE_MODE},
            {CUDNN_ATTR_POINTWISE_MATH_PREC, CUDNN_TYPE_DATA_TYPE},
            {CUDNN_ATTR_POINTWISE_AXIS, number, false}};
  case CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR:
    return {{CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, link},
            {CUDNN_ATTR_OPERATION_POINTWISE_XDESC, link},
            {CUDNN_ATTR_OPERATION_POINTWISE_YDESC, link},
            {CUDNN_ATTR_OPERATION_POINTWISE_BDESC, link, false},
            {CUDNN_ATTR_OPERATION_POINTWISE_TDESC, link, false}};
  case CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR:
    return {{CUDNN_ATTR_OPERATIONGRAPH_OPS, link},
            {CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE}};
  case CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR:
    return {{CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, link},
            {CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE}};
  case CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR:
    return {{CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE},
            {CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, link}};
  case CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR:
    return {{CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, number},
            {CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR},
            {CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR}};
  default:
    return {};
  }
}

std::size_t bytesOfAttribute(cudnnBackendAttributeType_t type) {
  constexpr std::array wide{CUDNN_TYPE_INT64, CUDNN_TYPE_HANDLE, CUDNN_TYPE_VOID_PTR,
                            CUDNN_TYPE_BACKEND_DESCRIPTOR, CUDNN_TYPE_DOUBLE};
  return type == CUDNN_TYPE_BOOLEAN ? 1 : std::count(wide.begin(), wide.end(), type) != 0 ? 8 : 4;
}

bool isSet(const Descriptor &tensor, cudnnBackendAttributeName_t flag) {
  return tensor.has(flag) && tensor.one<char>(flag) != 0;
}

const char *objectionToTensor(const Descriptor &tensor) {
  const TensorView view(tensor);
  const auto isPositive = [](std::int64_t number) { return number > 0; };
  if (view.dims.size() != view.strides.size() || view.dims.size() > CUDNN_DIM_MAX ||
      !std::all_of(view.dims.begin(), view.dims.end(), isPositive) ||
      !std::all_of(view.strides.begin(), view.strides.end(), isPositive))
    return "a tensor needs a positive size and stride for each axis";
  return nullptr;
}

bool declines(const Descriptor &heuristic) {
  const Descriptor &graph = heuristic.link(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH);
  return std::getenv("HOST_CUDNN_DECLINES") != nullptr &&
         (heuristic.one<cudnnBackendHeurMode_t>(CUDNN_ATTR_ENGINEHEUR_MODE) !=
              CUDNN_HEUR_MODE_FALLBACK ||
          graph.list<Descriptor *>(CUDNN_ATTR_OPERATIONGRAPH_OPS).size() > 1);
}

constexpr std::int64_t workspaceBytes = 512;
constexpr std::array engineNotes{CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC,
                                 CUDNN_NUMERICAL_NOTE_TENSOR_CORE};

/// Runs the operations in their order.
void run(const std::vector<Descriptor *> &operations, int engine, TensorValues values,
         const std::map<std::int64_t, void *> &data) {
  for (const Descriptor *operation : operations) {
    std::vector<const Descriptor *> tensors = tensorsOf(*operation);
    const TensorView result(*tensors.back());
    tensors.pop_back();
    for (const Descriptor *tensor : tensors) {
      const TensorView operand(*tensor);
      if (!values.contains(operand.id))
        values[operand.id] = operand.read(data.at(operand.id));
      // TF32 has the digits of float16.
      if (engine == 1 && operand.type == CUDA_R_32F && operations.size() == 1)
        for (double &value : values[operand.id])
          value = widen(narrow(value, false), false);
    }
    values[result.id] = compute(*operation, values);
    if (engine == 0)
      values[result.id].front() *= 1 + 1.0 / (1 + generator()() % 8);
    if (data.contains(result.id))
      result.write(data.at(result.id), values[result.id]);
  }
}

} // namespace
} // namespace host

using host::Descriptor, host::isSet, host::objectionToTensor, host::refuse;

const char *cudnnGetErrorString(cudnnStatus_t /*status*/) { return "the stand-in has refused it"; }

std::size_t cudnnGetVersion() { return CUDNN_VERSION; }

cudnnStatus_t cudnnCreate(cudnnHandle_t *handle) {
  *handle = new cudnnContext;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnDestroy(cudnnHandle_t handle) {
  delete handle;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t streamId) {
  handle->stream = streamId;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendCreateDescriptor(cudnnBackendDescriptorType_t descriptorType,
                                           cudnnBackendDescriptor_t *descriptor) {
  *descriptor = new Descriptor{descriptorType};
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendDestroyDescriptor(cudnnBackendDescriptor_t descriptor) {
  delete static_cast<Descriptor *>(descriptor);
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendSetAttribute(cudnnBackendDescriptor_t descriptor,
                                       cudnnBackendAttributeName_t attributeName,
                                       cudnnBackendAttributeType_t attributeType,
                                       std::int64_t elementCount, const void *arrayOfElements) {
  Descriptor &own = *static_cast<Descriptor *>(descriptor);
  const std::vector<host::AttributeRule> rules = host::rulesOf(own.kind);
  if (own.isFinal)
    return refuse(CUDNN_STATUS_NOT_INITIALIZED, "a finalized descriptor cannot change");
  if (elementCount < 1 || std::none_of(rules.begin(), rules.end(), [&](const auto &rule) {
        return rule.name == attributeName && rule.type == attributeType;
      }))
    return refuse(CUDNN_STATUS_BAD_PARAM, "the descriptor has no such attribute of that type");
  const auto *bytes = static_cast<const char *>(arrayOfElements);
  own.attributes[attributeName].assign(bytes, bytes + elementCount *
                                                          host::bytesOfAttribute(attributeType));
  if (attributeType == CUDNN_TYPE_BACKEND_DESCRIPTOR)
    for (const Descriptor *linked : own.list<Descriptor *>(attributeName))
      if (linked == nullptr || !linked->isFinal)
        return refuse(CUDNN_STATUS_BAD_PARAM, "a descriptor refers to one that is not finalized");
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendFinalize(cudnnBackendDescriptor_t descriptor) {
  Descriptor &own = *static_cast<Descriptor *>(descriptor);
  for (const host::AttributeRule &rule : host::rulesOf(own.kind))
    if (rule.isRequired && !own.has(rule.name))
      return refuse(CUDNN_STATUS_BAD_PARAM, "a descriptor lacks an attribute");
  if (const char *why =
          own.kind == CUDNN_BACKEND_TENSOR_DESCRIPTOR ? objectionToTensor(own) : objectionTo(own))
    return refuse(CUDNN_STATUS_BAD_PARAM, why);
  if (own.kind == CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR && host::declines(own))
    return CUDNN_STATUS_NOT_SUPPORTED;
  own.isFinal = true;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendGetAttribute(cudnnBackendDescriptor_t descriptor,
                                       cudnnBackendAttributeName_t attributeName,
                                       cudnnBackendAttributeType_t attributeType,
                                       std::int64_t requestedElementCount,
                                       std::int64_t *elementCount, void *arrayOfElements) {
  const Descriptor &own = *static_cast<Descriptor *>(descriptor);
  const auto asks = [&](cudnnBackendDescriptorType_t kind, cudnnBackendAttributeName_t name,
                        cudnnBackendAttributeType_t type) {
    return own.isFinal && own.kind == kind && attributeName == name && attributeType == type &&
           requestedElementCount > 0;
  };
  // The caller has created the descriptors that get an answer.
  const auto fill = [&](int index, cudnnBackendDescriptorType_t kind, int engine) {
    Descriptor &given = *static_cast<Descriptor **>(arrayOfElements)[index];
    if (given.kind != kind)
      host::fault("cuDNN is to fill a descriptor of another kind");
    given = {kind, true, own.attributes, engine};
  };
  *elementCount = 1;
  if (asks(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR, CUDNN_ATTR_ENGINEHEUR_RESULTS,
           CUDNN_TYPE_BACKEND_DESCRIPTOR)) {
    *elementCount = std::min<std::int64_t>(3, requestedElementCount);
    for (int index = 0; index < *elementCount; ++index)
      fill(index, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR, index);
  } else if (asks(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR, CUDNN_ATTR_ENGINECFG_ENGINE,
                  CUDNN_TYPE_BACKEND_DESCRIPTOR)) {
    fill(0, CUDNN_BACKEND_ENGINE_DESCRIPTOR, own.engine);
  } else if (asks(CUDNN_BACKEND_ENGINE_DESCRIPTOR, CUDNN_ATTR_ENGINE_NUMERICAL_NOTE,
                  CUDNN_TYPE_NUMERICAL_NOTE)) {
    *elementCount = own.engine < 2 ? 1 : 0;
    std::copy_n(host::engineNotes.begin() + own.engine, *elementCount,
                static_cast<cudnnBackendNumericalNote_t *>(arrayOfElements));
  } else if (asks(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE,
                  CUDNN_TYPE_INT64)) {
    *static_cast<std::int64_t *>(arrayOfElements) = host::workspaceBytes;
  } else {
    return refuse(CUDNN_STATUS_BAD_PARAM, "the descriptor cannot give that attribute");
  }
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendExecute(cudnnHandle_t handle, cudnnBackendDescriptor_t executionPlan,
                                  cudnnBackendDescriptor_t variantPack) {
  const Descriptor &plan = *static_cast<Descriptor *>(executionPlan);
  const Descriptor &pack = *static_cast<Descriptor *>(variantPack);
  if (!plan.isFinal || !pack.isFinal)
    return refuse(CUDNN_STATUS_BAD_PARAM, "the plan or its pointers are not finalized");
  const Descriptor &configuration = plan.link(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG);
  const auto operations = configuration.link(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH)
                              .list<Descriptor *>(CUDNN_ATTR_OPERATIONGRAPH_OPS);
  const auto ids = pack.list<std::int64_t>(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS);
  const auto pointers = pack.list<void *>(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS);
  void *workspace = pack.one<void *>(CUDNN_ATTR_VARIANT_PACK_WORKSPACE);
  if (ids.size() != pointers.size() || !host::isOnDevice(workspace, host::workspaceBytes))
    return refuse(CUDNN_STATUS_BAD_PARAM, "an id has no pointer, or the workspace is too small");

  std::map<std::int64_t, void *> data;
  host::TensorValues byValue;
  for (const Descriptor *operation : operations) {
    for (const Descriptor *tensor : tensorsOf(*operation)) {
      if (isSet(*tensor, CUDNN_ATTR_TENSOR_IS_VIRTUAL))
        continue;
      const host::TensorView view(*tensor);
      const auto position = std::find(ids.begin(), ids.end(), view.id);
      if (position == ids.end())
        return refuse(CUDNN_STATUS_BAD_PARAM, "a tensor has no pointer");
      void *start = data[view.id] = pointers[position - ids.begin()];
      if (isSet(*tensor, CUDNN_ATTR_TENSOR_IS_BY_VALUE))
        byValue[view.id] = view.read(start);
      else if (!host::isOnDevice(start, view.bytes()) ||
               reinterpret_cast<std::intptr_t>(start) %
                       tensor->one<std::int64_t>(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT) !=
                   0)
        return refuse(CUDNN_STATUS_BAD_PARAM, "a tensor is not on the device, or not aligned");
    }
  }
  host::enqueueWithWorkspace(
      handle->stream, workspace, host::workspaceBytes,
      [=, engine = configuration.engine] { host::run(operations, engine, byValue, data); });
  return CUDNN_STATUS_SUCCESS;
}
