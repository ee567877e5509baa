#pragma once

#include "Onnx/Model.h"
#include "gradfuse/IR/Literal.h"

namespace gradfuse::onnx {

/// Refuses, by its name, an ONNX element type that the IR lacks.
DType dtypeOf(std::int64_t elementType);

/// Refuses a negative dim, and more dims or elements than the IR allows.
void requireValidShape(IntsRef shape);

/// ConstantOfShape's result: a splat of the one element, with all its bits.
Literal filled(const Literal &element, Shape shape);

/// Decodes tensors. Data that the file holds as plain bytes is shared, not copied.
class TensorReader {
public:
  TensorReader(Bytes file, std::string folder)
      : file_(std::move(file)), folder_(std::move(folder)) {}

  Literal read(StoredTensor tensor);

private:
  Bytes readExternal(std::string_view message, std::size_t size);

  Bytes file_;
  std::string folder_;
  /// Each file of external data is mapped once.
  std::map<std::string_view, Bytes> external_;
};

} // namespace gradfuse::onnx
