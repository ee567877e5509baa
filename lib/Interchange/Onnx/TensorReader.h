#pragma once

#include "Common/StoredData.h"
#include "Onnx/Model.h"

namespace gradfuse::onnx {

Type typeOf(StoredTensor tensor);
/// Whether it has nothing but a name and a type.
bool isHollow(StoredTensor tensor);

/// Decodes tensors. Data that the file holds as plain bytes is shared, not copied.
class TensorReader {
public:
  TensorReader(Bytes file, ExternalFiles external)
      : file_(std::move(file)), external_(std::move(external)) {}

  Literal read(StoredTensor tensor);

private:
  Bytes readExternal(std::string_view message, std::size_t size);

  Bytes file_;
  ExternalFiles external_;
};

} // namespace gradfuse::onnx
