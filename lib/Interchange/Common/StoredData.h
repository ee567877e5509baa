// The parts of reading a stored tensor that the formats have in common.
#pragma once

#include "gradfuse/IR/Literal.h"

#include <functional>
#include <map>

namespace gradfuse::importing {

/// By ONNX's numbering. Refuses, by its name, an element type that the IR lacks.
DType dtypeOf(std::int64_t elementType);

/// The inverse of dtypeOf.
std::int64_t elementTypeOf(DType dtype);

/// "float32", "string".
std::string elementTypeName(std::int64_t elementType);

/// Refuses a negative dim, and more dims or elements than the IR allows.
void requireValidShape(IntsRef shape);

/// A splat of the one element, with all its bits.
Literal filled(const Literal &element, Shape shape);

/// The files of data beside a model. Each is mapped once. A location may not lead out of the
/// folder, but may be a link.
class ExternalFiles {
public:
  using Listener = std::function<void(const std::string &path)>;

  explicit ExternalFiles(std::string folder, Listener onMap = {})
      : folder_(std::move(folder)), onMap_(std::move(onMap)) {}

  const Bytes &whole(std::string_view location);
  Bytes span(std::string_view location, std::size_t offset, std::size_t length);

private:
  std::string folder_;
  Listener onMap_;
  std::map<std::string, Bytes, std::less<>> mapped_;
};

} // namespace gradfuse::importing
