#pragma once

#include "gradfuse/Interchange/Import.h"
#include "gradfuse/Interchange/ModelOutline.h"

#include <llvm/ADT/STLFunctionalExtras.h>

namespace gradfuse::importing {

struct DeclaredDim {
  /// Negative if the dim is open.
  std::int64_t size = -1;
  std::string_view name;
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

/// "[batch,3,?]".
std::string declaredShape(const ModelInput &input);

ModelOutline::Tensor outlineTensor(const ModelInput &declared);

/// The names of their dims, sorted.
std::vector<std::string> namedDims(llvm::ArrayRef<ModelInput> inputs);

struct BoundInput {
  std::string_view name;
  Type type;
};

/// Says for a message which node reads the input of that name, as " of Gemm node 'fc'", or nothing.
using DescribeReader = llvm::function_ref<std::string(std::string_view)>;

/// Binds every dim. Refuses open dims, all in one message, and options that name nothing or
/// contradict the model or each other.
std::vector<BoundInput> bindInputs(llvm::ArrayRef<ModelInput> inputs, const ImportOptions &options,
                                   DescribeReader describeReader);

} // namespace gradfuse::importing
