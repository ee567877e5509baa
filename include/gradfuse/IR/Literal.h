#pragma once

#include "gradfuse/IR/Type.h"
#include "gradfuse/Support/Bytes.h"

namespace gradfuse {

/// An immutable row-major tensor: a constant, or a weight's initial value. Copies share the data,
/// which may lie unaligned in a mapped file. A splat stores its one element once.
class Literal {
public:
  /// A float32 zero.
  Literal();
  /// `data` holds every element, or just one.
  Literal(DType dtype, Shape shape, Bytes data);

  static Literal splat(DType dtype, Shape shape, double value);
  static Literal ofDoubles(DType dtype, Shape shape, llvm::ArrayRef<double> values);
  static Literal ofIntegers(DType dtype, Shape shape, IntsRef values);

  const Type &type() const { return content_->type; }
  const Bytes &bytes() const { return content_->data; }
  /// Whether bytes() holds one element for all. compacted() finds out for a uniform tensor.
  bool isSplat() const { return bytes().size() == byteWidth(type().dtype); }

  /// By row-major position.
  double doubleAt(std::int64_t index) const;
  std::int64_t integerAt(std::int64_t index) const;
  Ints integers() const;

  /// A splat if all elements have the same bits.
  Literal compacted() const;
  Literal reshaped(Shape shape) const;
  /// Compares type and stored bytes.
  bool operator==(const Literal &other) const;

private:
  struct Content {
    Type type;
    Bytes data;
  };
  const char *address(std::int64_t index) const;

  std::shared_ptr<const Content> content_;
};

} // namespace gradfuse
