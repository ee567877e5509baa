#include "gradfuse/Target/Converter.h"

#include "gradfuse/Eval/Eval.h"
#include "gradfuse/IR/DeviceShape.h"
#include "gradfuse/IR/Math.h"
#include "gradfuse/Target/FormatRules.h"

namespace gradfuse::target {

Expr Converter::toLayout(Expr value, const Layout &layout) {
  const Type wanted = value.type().with(layout);
  if (value.type() == wanted)
    return value;
  if (const Expr known = find(value, wanted))
    return known;
  if (const Literal *constant = builder_.graph().constantOf(value))
    return remember(value, constantAs(builder_, *constant, layout));
  // Going back to a padded source would bring back whatever its padding held.
  if (const Node *earlier = builder_.graph().producer(value, Op::TransData))
    if (const Expr source = builder_(earlier->operands[0]);
        source.type() == wanted && !hasPadding(wanted))
      return source;
  const bool direct = layout.isDefault() || value.type().layout.isDefault();
  return direct ? convertOnce(value, wanted) : toLayout(toLayout(value, {}), layout);
}

Expr Converter::toDType(Expr value, DType dtype) {
  const Type wanted = value.type().with(dtype);
  if (value.type() == wanted)
    return value;
  if (const Expr known = find(value, wanted))
    return known;
  const Operation cast{Op::Cast, {{attr::dstType, dtype}}};
  if (const Literal *constant = builder_.graph().constantOf(value))
    if (const auto folded = foldConstants(cast, {*constant}, maxElements))
      return remember(value, constantAs(builder_, folded->front(), wanted.layout));
  return remember(value, createAs(builder_, cast, {value}, wanted));
}

Expr Converter::find(ValueId value, const Type &type) {
  if (const auto entry = conversions_.find(value.index); entry != conversions_.end())
    for (const ValueId converted : entry->second)
      if (builder_.type(converted) == type)
        return builder_(converted);
  return {};
}

Expr Converter::remember(ValueId value, Expr converted) {
  conversions_[value.index].push_back(converted);
  return converted;
}

Expr Converter::convertOnce(Expr value, const Type &type) {
  if (convertsForFree(value.type()) && convertsForFree(type))
    return remember(value, reformat(value, type));
  return remember(value, createAs(builder_, {Op::TransData}, {value}, type));
}

Expr createAs(Builder &builder, Operation operation, ValuesRef operands, const Type &result) {
  return builder.createTyped(std::move(operation), operands, {result})[0];
}

Expr constantAs(Builder &builder, const Literal &value, const Layout &layout) {
  return createAs(builder, {Op::Constant, {{attr::value, value}}}, {}, value.type().with(layout));
}

Expr reshapeFolded(Expr value, const Shape &shape) {
  const Literal *constant = value.builder().graph().constantOf(value);
  return constant != nullptr ? value.builder().constant(constant->reshaped(shape))
                             : reshape(value, shape);
}

Expr reformat(Expr value, const Type &type) {
  if (value.type() == type)
    return value;
  return createAs(value.builder(), {Op::Reformat, {{attr::shape, type.shape}}}, {value}, type);
}

Expr deviceView(Expr value) { return reformat(value, {value.dtype(), deviceShape(value.type())}); }

Expr transposeInto(Expr value, IntsRef perm, const Layout &layout) {
  const Ints axes = perm.empty() ? axisRange(0, value.rank()) : Ints(perm.begin(), perm.end());
  const Ints stored = storageOrder(value.type()), positions = inversePermutation(stored);
  Type buffer{value.dtype()}, result{value.dtype(), {}, layout};
  for (std::size_t axis = 0; axis < axes.size(); ++axis) {
    buffer.shape.push_back(value.dim(stored[axis]));
    result.shape.push_back(value.dim(axes[axis]));
  }
  Ints bufferPerm;
  for (const std::int64_t axis : storageOrder(result))
    bufferPerm.push_back(positions[axes[axis]]);
  return reformat(transpose(reformat(value, buffer), bufferPerm), result);
}

} // namespace gradfuse::target
