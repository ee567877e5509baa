#pragma once

#include "Common/StoredData.h"
#include "Onnx/Model.h"

namespace gradfuse::onnx {

/// Nothing unless its integers are narrower than a byte.
std::optional<Packing> packingOf(StoredTensor tensor);
[[noreturn]] void refusePacked(const Packing &packing);
/// A packed tensor counts as a vector of its bytes.
Type typeOf(StoredTensor tensor);
/// Whether it has nothing but a name and a type.
bool isHollow(StoredTensor tensor);

/// Decodes tensors. Data that the file holds as plain bytes is shared, not copied.
class TensorReader {
public:
  TensorReader(Bytes file, ExternalFiles external)
      : file_(std::move(file)), external_(std::move(external)) {}

  /// Refuses a packed tensor, and writes a sparse one out.
  Literal read(StoredTensor tensor);
  /// The same, but gives the bytes of a packed one.
  Literal readAsStored(StoredTensor tensor);

private:
  Literal readSparse(std::string_view message);
  Bytes readExternal(std::string_view message, std::size_t size);

  Bytes file_;
  ExternalFiles external_;
};

} // namespace gradfuse::onnx
