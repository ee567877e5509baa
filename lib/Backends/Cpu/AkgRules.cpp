#include "AkgRules.h"

#include "gradfuse/Backends/MindSpore.h"
#include "gradfuse/Interchange/Akg.h"

#include <llvm/ADT/STLExtras.h>

namespace gradfuse::target::cpu {
namespace {

bool hasPrimitive(const Operation &operation, llvm::ArrayRef<Type> operands) {
  constexpr std::array lacking{Op::ACos,  Op::Acosh, Op::Asin,   Op::Asinh,
                               Op::Atan2, Op::Expm1, Op::Gather, Op::Concat};
  if (!isAkgPrimitive(operation, operands) || llvm::is_contained(lacking, operation.op))
    return false;
  const DType dtype = operands[0].dtype;
  switch (operation.op) {
  case Op::Atan:
  case Op::Erf:
    return dtype != DType::Float16;
  case Op::Cast: // AKG's code for this one gives wrong values.
    return dtype != DType::Float64 || operation.attrs.get(attr::dstType) != DType::Float16;
  case Op::StridedSlice: // AKG's vector code reads forwards, whatever the stride says.
    return llvm::all_of(operation.attrs.get(attr::strides), [](auto step) { return step > 0; });
  default:
    return true;
  }
}

Objection ownObjectionTo(const KernelTraits &kernel) {
  if (kernel.stitched)
    return Objection::refused("AKG does not stitch on cpu");
  if (kernel.products > 0)
    return Objection::unreliable("AKG's products on cpu are not known to work beside other ops");
  if (kernel.transposes > 0 && kernel.chain.size() > 1)
    return Objection::refused("AKG miscompiles a Transpose beside another op on cpu");
  if (kernel.usesReduction)
    return Objection::refused("AKG may read a reduction on cpu before it is complete");
  if (kernel.reductions > 1 && kernel.wholeResults > 0)
    return Objection::unreliable("AKG miscompiles two reductions beside another result on cpu");
  if (kernel.reductions > 0 &&
      (kernel.scatters || kernel.broadcasts || kernel.holds(Op::BroadcastTo)))
    return Objection::unreliable("AKG can miscompile a reduction of broadcast values on cpu");
  return {};
}

Objection objectionTo(const KernelTraits &kernel) {
  return graverOf(commonObjectionTo(kernel), ownObjectionTo(kernel));
}

} // namespace

FusionRules akgRules() {
  return {.hasPrimitive = hasPrimitive,
          .expandPrimitive = expandSpecialFunction,
          .objectionTo = objectionTo};
}

} // namespace gradfuse::target::cpu
