#include "gradfuse/Eval/Eval.h"

#include <llvm/ADT/STLExtras.h>

#include <functional>

namespace gradfuse {
namespace {

bool canFold(const Operation &operation, std::size_t operands) {
  // TransData and Reformat are there for their layouts.
  constexpr std::array kept{Op::TransData, Op::Reformat, Op::InplaceAssign};
  return !llvm::is_contained(kept, operation.op) && !isRandom(operation.op) &&
         operation.regions.empty() && refsOf(operation, operands).empty();
}

/// Whether every element of the results is a copy of some element of the operands.
bool onlyMoves(Op op) {
  constexpr std::array moves{Op::Reshape, Op::ExpandDims, Op::BroadcastTo, Op::Transpose,
                             Op::Tile,    Op::Concat,     Op::Split,       Op::StridedSlice};
  return llvm::is_contained(moves, op);
}

/// The one element that fills every result, if the operands are splats and the op keeps them so.
std::optional<Bytes> uniformResult(const Operation &operation, llvm::ArrayRef<Literal> operands,
                                   llvm::ArrayRef<Type> results) {
  if (operands.empty() || !llvm::all_of(operands, std::mem_fn(&Literal::isSplat)))
    return std::nullopt;
  const Bytes &first = operands[0].bytes();
  const auto equalsFirst = [&](const Literal &other) {
    return other.bytes().view() == first.view();
  };
  if (onlyMoves(operation.op) && llvm::all_of(operands, equalsFirst))
    return first;
  if (opInfo(operation.op).kind != OpKind::Elementwise || results.size() != 1)
    return std::nullopt;
  Tensors scalars;
  for (const Literal &operand : operands)
    scalars.push_back(Tensor::of({operand.type().dtype, {}, operand.bytes()}));
  return evaluate(operation, scalars, Type{results[0].dtype}).front().literal().bytes();
}

} // namespace

std::optional<std::vector<Literal>> foldConstants(const Operation &operation,
                                                  llvm::ArrayRef<Literal> operands,
                                                  std::int64_t maxResultElements) {
  if (!canFold(operation, operands.size()))
    return std::nullopt;
  Types types;
  for (const Literal &operand : operands)
    types.push_back(operand.type());
  const Types results = inferTypes(operation, types);
  std::vector<Literal> folded;
  if (const std::optional<Bytes> element = uniformResult(operation, operands, results)) {
    for (const Type &type : results)
      folded.emplace_back(type.dtype, type.shape, *element);
    return folded;
  }

  const auto isTooLarge = [&](const Type &type) { return type.elements() > maxResultElements; };
  const auto isHugeSplat = [&](const Literal &x) { return x.isSplat() && isTooLarge(x.type()); };
  if (llvm::any_of(results, isTooLarge) || llvm::any_of(operands, isHugeSplat))
    return std::nullopt;
  Tensors tensors;
  for (const Literal &operand : operands)
    tensors.push_back(Tensor::of(operand));
  for (const Tensor &result : evaluate(operation, tensors, results))
    folded.push_back(result.literal().compacted());
  return folded;
}

} // namespace gradfuse
