#include "gradfuse/Eval/FoldBudget.h"

#include "gradfuse/Eval/Eval.h"

#include <cmath>

namespace gradfuse {
namespace {

constexpr double freeCost = 256;

double sizeOf(const Literal &literal) { return static_cast<double>(literal.type().elements()); }

/// Roughly how many elements the op reads, counting each as often as it is read.
double readsOf(const Operation &operation, llvm::ArrayRef<Literal> operands,
               std::int64_t maxResultElements) {
  const OpKind kind = opInfo(operation.op).kind;
  if (operation.op == Op::MatMul || operation.op == Op::BatchMatMul) {
    const Type result = inferTypes(operation, {operands[0].type(), operands[1].type()}).front();
    return std::sqrt(sizeOf(operands[0]) * sizeOf(operands[1]) *
                     static_cast<double>(result.elements()));
  }
  if (kind == OpKind::Contraction)
    return sizeOf(operands[0]) * sizeOf(operands[1]);
  double reads = 0;
  // Where a splat is not written out, the op reads one element or is not folded.
  for (const Literal &operand : operands)
    if (!operand.isSplat() || (kind != OpKind::Elementwise && kind != OpKind::View &&
                               operand.type().elements() <= maxResultElements))
      reads += sizeOf(operand);
  if (operation.attrs.has(attr::kernelSize))
    for (const std::int64_t size : operation.attrs.get(attr::kernelSize))
      reads *= static_cast<double>(size);
  return reads;
}

} // namespace

std::optional<std::vector<Literal>> FoldBudget::fold(const Operation &operation,
                                                     llvm::ArrayRef<Literal> operands,
                                                     std::int64_t maxResultElements) {
  const double reads = readsOf(operation, operands, maxResultElements);
  if (reads > std::max(left_, freeCost))
    return std::nullopt;
  constexpr auto freeElements = static_cast<std::int64_t>(freeCost / sizeof(double));
  auto results =
      foldConstants(operation, operands,
                    isOverdrawn() ? std::min(maxResultElements, freeElements) : maxResultElements);
  if (!results)
    return std::nullopt;
  left_ -= reads > freeCost ? reads : 0;
  for (const Literal &result : *results)
    keep(result);
  return results;
}

void FoldBudget::keep(const Literal &constant) {
  if (const auto bytes = static_cast<double>(constant.bytes().size()); bytes > freeCost)
    left_ -= bytes;
}

} // namespace gradfuse
