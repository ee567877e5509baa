// Turns the tensors and attributes of a file into values, in either dialect.
#pragma once

#include "Common/StoredData.h"
#include "MindIR/Model.h"
#include "MindIR/Value.h"

namespace gradfuse::mindir {

/// A TensorProto. Without data it stands for a type.
struct TensorHeader {
  explicit TensorHeader(std::string_view message);

  Ints dims;
  /// By ONNX's numbering, which MindIR shares up to bfloat16.
  std::int64_t elementType = 0;
  std::string_view name, checkpointName;
  std::optional<std::string_view> data, externalData;
  bool isCompressed = false;
};

/// Each with its checkpoint name, and sorted by that: two exports of one model may list them in
/// different orders.
std::vector<TensorHeader> weightHeaders(llvm::ArrayRef<std::string_view> messages);

/// No field says which weights are trained, so the names of MindSpore's buffers must tell.
bool isTrainedByDefault(llvm::StringRef name, DType dtype);

/// The type that a node declares for its result, or for its first if it has several. Nothing if
/// that is no tensor.
std::optional<TensorHeader> declaredTensor(const ModelNode &node);

class Decoder {
public:
  Decoder(Bytes file, ExternalFiles &external) : file_(std::move(file)), external_(external) {}

  /// Shares the file's bytes.
  Literal tensor(const TensorHeader &header) const;
  /// Takes an AttributeProto.
  Value value(std::string_view message, int depth = 0) const;

private:
  Bytes file_;
  ExternalFiles &external_;
};

} // namespace gradfuse::mindir
