#pragma once

#include "gradfuse/Interchange/Import.h"
#include "gradfuse/Interchange/ModelOutline.h"

#include <llvm/ADT/STLFunctionalExtras.h>

namespace gradfuse::importing {

struct DeclaredDim {
  /// Negative if the dim is open. Some exporters write an open dim as 0.
  std::int64_t size = -1;
  std::string_view name;
  /// The size that the model was exported with, or 0 if the file does not tell.
  std::int64_t example = 0;
};

struct ModelInput {
  std::string_view name;
  bool isTensor = false;
  std::int64_t elementType = 0;
  /// Missing if even the rank is open.
  std::optional<std::vector<DeclaredDim>> dims;
  /// As the file encodes it.
  std::string_view message{};
};

inline llvm::ArrayRef<DeclaredDim> dimsOf(const ModelInput &input) {
  return input.dims ? llvm::ArrayRef<DeclaredDim>(*input.dims) : llvm::ArrayRef<DeclaredDim>();
}

/// A tensor with no open dim. It points to `name`.
ModelInput declare(std::string_view name, const Type &type);

/// "[batch,3,?]".
std::string declaredShape(const ModelInput &input);

ModelOutline::Tensor outlineTensor(const ModelInput &declared);

/// Sets the outline's inputs and open dims, with sizes to try that fit one another.
void outlineInputs(llvm::ArrayRef<ModelInput> inputs, ModelOutline &outline);

struct BoundInput {
  std::string_view name;
  /// Of one row, if the batch is raised.
  Type type;
  /// From --bind: the constant that stands for the input.
  std::optional<Literal> value{};
};

/// Names the node that reads an input, for a message: " of Gemm node 'fc'". May be null.
using DescribeReader = llvm::function_ref<std::string(std::string_view)>;

/// Binds every dim. Refuses open dims, all in one message, and options that name nothing or
/// contradict the model or each other.
std::vector<BoundInput> bindInputs(llvm::ArrayRef<ModelInput> inputs, const ImportOptions &options,
                                   DescribeReader describeReader = {},
                                   const Diagnostics &diagnostics = {});

} // namespace gradfuse::importing
