#pragma once

#include "gradfuse/IR/Literal.h"

#include <map>

namespace gradfuse {

/// A tensor in host memory, in its type's device layout and aligned for its elements.
/// Copies share the buffer.
class Tensor {
public:
  Tensor() = default;
  /// Zero-filled.
  explicit Tensor(Type type);
  /// Over deviceBytes(type) bytes of memory that `data` keeps alive, such as a part of an arena.
  Tensor(Type type, std::shared_ptr<char> data);

  /// Shares the literal's bytes where it can, so the result must not be written to.
  static Tensor of(const Literal &literal);
  /// Shares the buffer. The layout must be row-major.
  Literal literal() const;

  const Type &type() const { return type_; }
  DType dtype() const { return type_.dtype; }
  const Shape &shape() const { return type_.shape; }
  /// Elements in the buffer, padding included.
  std::int64_t size() const { return size_; }
  std::size_t byteSize() const { return size_ * byteWidth(dtype()); }
  char *bytes() const { return data_.get(); }
  template <class T> T *data() const { return reinterpret_cast<T *>(data_.get()); }

  /// By position in the buffer.
  double doubleAt(std::int64_t index) const;
  std::int64_t integerAt(std::int64_t index) const;

  /// The same buffer under another type of the same byte size.
  Tensor viewAs(Type type) const;
  Tensor clone() const;

private:
  Type type_;
  std::int64_t size_ = 0;
  std::shared_ptr<char> data_;
};

using Tensors = std::vector<Tensor>;

} // namespace gradfuse
