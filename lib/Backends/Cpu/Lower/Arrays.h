// NumPy-like operations on the terms of a kernel, in which every op's lowering is written.
#pragma once

#include "Kernel.h"

namespace gradfuse::codegen {

/// A term with a shape, in row-major order.
struct Array {
  TermId term = 0;
  DType dtype = DType::Float32;
  Shape shape{};

  std::int64_t elements() const { return elementCount(shape); }
  std::int64_t rank() const { return static_cast<std::int64_t>(shape.size()); }
  Array reshaped(IntsRef other) const { return {term, dtype, Shape(other.begin(), other.end())}; }
};

/// Where the elements of an array lie.
struct Strided {
  BufferId buffer;
  StridedView view;
};

/// An array, and its positions in a larger one.
struct Piece {
  Array array;
  StridedView place;
};

class Arrays {
public:
  explicit Arrays(Kernel &kernel) : kernel_(kernel) {}
  Kernel &kernel() const { return kernel_; }

  Array load(BufferId buffer, IntsRef shape);
  Array splat(DType dtype, IntsRef shape, double value);
  Array splat(const Literal &value);
  /// What joining no elements with Add, Mul, Maximum or Minimum gives.
  Array neutral(Op combine, DType dtype, IntsRef shape = {});
  /// 0, 1, 2, ... in float32 where that is exact, because float32 has vectors.
  Array positions(IntsRef shape);

  /// An elementwise op, whose operands broadcast. By default it has the last operand's dtype.
  Array map(Op op, llvm::ArrayRef<Array> operands, std::optional<DType> dtype = {});
  Array cast(const Array &x, DType dtype);
  /// Sums of 16-bit floats round only once.
  Array widened(const Array &x) { return isHalf(x.dtype) ? cast(x, DType::Float32) : x; }

  Array view(const Array &x, const StridedView &view);
  Array broadcast(const Array &x, IntsRef shape);
  Array transpose(const Array &x, IntsRef permutation);
  Array lookup(const Array &table, const StridedView &view, Indices indices);

  /// Keeps the axes, with size 1.
  Array reduce(Op combine, const Array &x, IntsRef axes);
  /// The pieces do not overlap. Without a background they cover the result.
  Array assemble(IntsRef shape, llvm::ArrayRef<Piece> pieces, std::optional<Array> background = {});
  /// A copy of `base` with the piece's elements joined to it, one after the other.
  Array update(const Array &base, const Piece &piece, std::optional<Op> combine,
               Indices indices = {});

  BufferId inMemory(const Array &x) { return kernel_.materialize(x.term); }
  /// Copies `x` only if it is no view of memory.
  Strided strided(const Array &x);
  /// Has the C statement write the buffer.
  void call(BufferId target, std::vector<BufferId> reads, std::string code);
  /// Makes `x` the content of an argument.
  void deliver(const Array &x, BufferId argument, bool isInput);

private:
  Array add(Term term, IntsRef shape);
  Kernel &kernel_;
};

Types typesOf(llvm::ArrayRef<Array> arrays);

/// The lists, one after the other.
Ints joined(std::initializer_list<IntsRef> lists);

} // namespace gradfuse::codegen
