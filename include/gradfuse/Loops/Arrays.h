// NumPy-like operations on the terms of a kernel, in which every op's lowering is written.
#pragma once

#include "gradfuse/Loops/Access.h"
#include "gradfuse/Loops/LoweredKernel.h"

namespace gradfuse::loops {

/// A term with a shape, in row-major order.
struct Array {
  TermId term = 0;
  DType dtype = DType::Float32;
  Shape shape{};

  std::int64_t elements() const { return elementCount(shape); }
  std::int64_t rank() const { return static_cast<std::int64_t>(shape.size()); }
  Array reshaped(IntsRef other) const { return {term, dtype, Shape(other.begin(), other.end())}; }
};

using ArrayList = llvm::SmallVector<Array, 2>;

/// An array, and its positions in a larger one.
struct Piece {
  Array array;
  StridedView place;
};

/// Adds terms and jobs to a kernel.
class Arrays {
public:
  explicit Arrays(LoweredKernel &kernel) : kernel_(kernel) {}
  LoweredKernel &kernel() const { return kernel_; }

  Array load(BufferId buffer, IntsRef shape);
  Array splat(DType dtype, IntsRef shape, double value);
  Array splat(const Literal &value);
  /// An array full of neutralOf(combine, dtype).
  Array neutral(Op combine, DType dtype, IntsRef shape = {});
  /// The numbers 0, 1, 2, ... By default they are float32 if that holds them exactly, because
  /// devices compute fastest in it, and else int64.
  Array positions(IntsRef shape, std::optional<DType> dtype = {});

  /// Applies an elementwise op, whose operands broadcast. By default the result has the dtype of
  /// the last operand.
  Array map(Op op, llvm::ArrayRef<Array> operands, std::optional<DType> dtype = {});
  Array cast(const Array &x, DType dtype);
  /// Casts 16-bit floats to float32, so that a sum of them is rounded only once.
  Array widened(const Array &x) { return cast(x, widenHalf(x.dtype)); }

  Array view(const Array &x, const StridedView &view);
  Array broadcast(const Array &x, IntsRef shape);
  Array transpose(const Array &x, IntsRef permutation);
  /// Reads `table` at the positions of `view`, each moved on by the `indices`.
  Array lookup(const Array &table, const StridedView &view, Indices indices);

  /// Joins the elements along the axes, which stay in the result with size 1.
  Array reduce(Op combine, const Array &x, IntsRef axes);
  /// The same as one formula, which needs no pass of its own. Only for a few terms.
  Array reduceInline(Op combine, const Array &x, IntsRef axes);
  /// Builds an array of pieces that do not overlap. Without a background they must cover it.
  Array assemble(IntsRef shape, llvm::ArrayRef<Piece> pieces, std::optional<Array> background = {});
  /// Copies `base`, and then has each element of the piece in turn replace the one at its position,
  /// or be joined to it by `combine`.
  Array update(const Array &base, const Piece &piece, std::optional<Op> combine,
               Indices indices = {});

  /// Returns a buffer that holds `x` in row-major order.
  BufferId inMemory(const Array &x) { return kernel_.materialize(x.term); }
  /// Says where `x` lies in memory. It is stored first only if no strides describe it.
  BufferView viewOfMemory(const Array &x);
  /// Has the library write a new buffer, and returns its content.
  Array call(LibraryCall call, DType dtype, IntsRef shape);
  /// Makes `x` the content of an argument. `isInput` says that this overwrites an input.
  void deliver(const Array &x, BufferId argument, bool isInput);

private:
  Array add(Term term, IntsRef shape);
  bool isCheapToRepeat(const Term &term, const StridedView &view) const;
  LoweredKernel &kernel_;
};

Types typesOf(llvm::ArrayRef<Array> arrays);

/// These turn [N, C, spatial...] into [N, spatial..., C], and back.
Array channelsLast(Arrays &arrays, const Array &x);
Array channelsFirst(Arrays &arrays, const Array &x);

/// Concatenates the lists.
Ints joined(std::initializer_list<IntsRef> lists);

} // namespace gradfuse::loops
