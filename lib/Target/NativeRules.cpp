#include "gradfuse/Target/FusionRules.h"

#include <llvm/ADT/STLExtras.h>

namespace gradfuse {

FusionRules nativeRules() {
  return {.hasPrimitive = [](const Operation &operation, llvm::ArrayRef<Type> operands) {
    const auto isBlockedType = [](const Type &type) { return isBlocked(type.layout.format); };
    // A product joins a kernel only where a flag lists it, and the bias stays with the library.
    if (opInfo(operation.op).kind == OpKind::Contraction)
      return operands.size() == 2 && llvm::none_of(operands, isBlockedType);
    return operation.op != Op::TransData;
  }};
}

} // namespace gradfuse
