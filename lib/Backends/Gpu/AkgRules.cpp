#include "AkgRules.h"

#include "gradfuse/Backends/AkgCommon.h"
#include "gradfuse/Interchange/Akg.h"
#include "gradfuse/Target/FormatRules.h"

namespace gradfuse::target::gpu {
namespace {

bool hasPrimitive(const Operation &operation, llvm::ArrayRef<Type> operands) {
  return isAkgPrimitive(operation, operands) &&
         (!isMatrixProduct(operation.op) || operands[0].dtype == DType::Float16);
}

Objection objectionTo(const KernelTraits &kernel) {
  if (const Objection common = commonObjectionTo(kernel))
    return common;
  return {};
}

/// One block of threads sums a short row by itself.
bool addsAtomically(const Type &operand, IntsRef axes) {
  std::int64_t summed = 1;
  for (const std::int64_t axis : axes)
    summed *= operand.dim(axis);
  return isFloat(operand.dtype) && (axes.back() != operand.rank() - 1 || summed >= 1024);
}

} // namespace

FusionRules akgRules() {
  return {.hasPrimitive = hasPrimitive,
          .objectionTo = objectionTo,
          .addsAtomically = addsAtomically,
          .hasParallelFusion = true};
}

} // namespace gradfuse::target::gpu
