// The device axes of an op's largest tensor, on which all of the op's values are laid out.
#pragma once

#include "gradfuse/IR/Builder.h"

namespace gradfuse::fusion {

/// One device axis: a logical axis, or the blocks or the lanes of one.
struct Piece {
  /// The logical axis; negative for an axis that the format adds.
  std::int64_t axis;
  std::int64_t size;
  bool operator==(const Piece &) const = default;
};
using Pieces = llvm::SmallVector<Piece, 6>;

/// The axes of the type's buffer, outermost first; a logical axis has its blocks before its lanes.
/// Nothing for a format that mixes logical axes.
std::optional<Pieces> piecesOf(const Type &type);

/// A value in the frame has the frame's rank, and size 1 on the pieces of the axes that it does not
/// vary with; or it has rank 0. So NumPy's broadcasting works on the device shapes.
class Frame {
public:
  Frame(Shape logicalShape, Pieces pieces, Layout label)
      : shape_(std::move(logicalShape)), pieces_(std::move(pieces)), label_(label) {}

  const Layout &label() const { return label_; }
  /// The device type of a value that varies with those logical axes.
  Type typeOver(DType dtype, IntsRef axes) const;
  Ints deviceAxes(IntsRef axes) const;
  /// The pieces of those logical axes that have more than one element.
  Pieces piecesOver(IntsRef axes) const;
  /// The logical axes that a value in the frame varies with.
  Ints axesOf(Expr value) const;

  /// Brings in a row-major value that varies with those axes, with zeros in the padding.
  Expr fromPlain(Expr value, IntsRef axes) const;
  Expr toPlain(Expr value) const;
  /// `value` with `fill` in the padding of those axes.
  Expr mask(Expr value, IntsRef axes, double fill) const;
  /// The same by a mask of the frame's rank.
  Expr select(const Literal &isData, Expr value, double fill) const;

private:
  std::int64_t paddedSize(std::int64_t axis) const;
  /// The permutation that sorts pieces into row-major order.
  static Ints logicalOrder(const Pieces &pieces);

  Shape shape_;
  Pieces pieces_;
  Layout label_;
};

} // namespace gradfuse::fusion
