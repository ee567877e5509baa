#pragma once

#include "gradfuse/IR/Builder.h"

#include <llvm/ADT/DenseMap.h>

namespace gradfuse::target {

/// Builds TransData and Cast nodes, each once however many users ask for it. A constant is made
/// anew instead of being converted at run time.
class Converter {
public:
  explicit Converter(Builder &builder) : builder_(builder) {}

  /// Between two formats other than the default, the way leads through the default.
  Expr toLayout(Expr value, const Layout &layout);
  /// In the value's own layout.
  Expr toDType(Expr value, DType dtype);
  /// The conversion of `value` to `type`, if it has been built.
  Expr find(ValueId value, const Type &type);

private:
  Expr remember(ValueId value, Expr converted);
  Expr convertOnce(Expr value, const Type &type);

  Builder &builder_;
  llvm::DenseMap<std::uint32_t, Values> conversions_;
};

Expr createAs(Builder &builder, Operation operation, ValuesRef operands, const Type &result);
Expr constantAs(Builder &builder, const Literal &value, const Layout &layout);
/// A Reshape, or for a constant a new constant, since nothing is folded after the target's passes.
Expr reshapeFolded(Expr value, const Shape &shape);
/// The same buffer under another shape and layout.
Expr reformat(Expr value, const Type &type);
/// The buffer as a DefaultFormat tensor of its device shape, padding included.
Expr deviceView(Expr value);
/// Transposes by `perm`, if given, and converts to `layout`, in one DefaultFormat Transpose between
/// views. Neither layout may be blocked.
Expr transposeInto(Expr value, IntsRef perm, const Layout &layout);

} // namespace gradfuse::target
