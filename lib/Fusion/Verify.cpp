// Holds a finished kernel to AKG's rules, whether Fusion made it or a file gave it.
#include "Cost/BodySteps.h"
#include "Lower/Lower.h"

#include <fmt/core.h>
#include <llvm/ADT/DenseSet.h>
#include <llvm/ADT/STLExtras.h>

namespace gradfuse {
namespace fusion {
namespace {

/// What every process of AKG minds about one op, beyond its types.
Objection objectionToOperands(const Graph &body, const Node &node) {
  if (node.op == Op::Select && !selectsWithoutBroadcast(body, node))
    return Objection::misread("AKG's Select does not broadcast its operands");
  if (node.op == Op::OneHot && !hasConstantLevels(body, node))
    return Objection::refused("AKG's OneHot takes only constants for on and off");
  return {};
}

/// AKG gives an assigned value its target's buffer, so the value can have no other.
Objection objectionToWrites(const Graph &body) {
  llvm::SmallDenseSet<std::uint32_t> placed;
  for (const Output &output : body.outputs)
    placed.insert(output.value.index);
  for (const Node &node : body.nodes()) {
    if (node.op != Op::InplaceAssign)
      continue;
    const ValueId value = node.operands[1];
    if (!body.producer(value) || body.constantOf(value) || !placed.insert(value.index).second)
      return Objection::unreliable("AKG assigns only a value that is computed for that alone");
  }
  return {};
}

} // namespace
} // namespace fusion

KernelVerdict judgeKernel(const Node &fused, const FusionRules &rules, const DeviceFacts &facts) {
  const Graph &body = *fused.regions.front();
  KernelVerdict verdict;
  const auto raise = [&](Objection::Severity severity, std::string_view reason) {
    if (severity > verdict.severity)
      verdict = {severity, std::string(reason)};
  };
  const auto note = [&](const Objection &objection) {
    raise(objection.severity, objection.reason);
  };

  for (const Node &node : body.nodes()) {
    if (node.op == Op::Constant || node.op == Op::Assign)
      continue;
    note(fusion::objectionToOperands(body, node));
    if (!rules.hasPrimitive(node, body.types(node.operands)))
      raise(Objection::Severity::Refused,
            fmt::format("AKG has no such {} of {}", opName(node.op),
                        toString(body.type(node.operands.back()).plain())));
  }
  note(fusion::objectionToWrites(body));
  if (const std::optional<fusion::Recipe> recipe = fusion::recipeOfKernel(fused))
    for (const fusion::LoopNest &nest :
         fusion::BodySteps(*recipe, fused, fusion::BodySteps::Writes::InPlace)
             .partNests(facts, &rules))
      note(nest.objection || !nest.refusal ? nest.objection
                                           : Objection::unreliable(nest.refusal.detail));
  return verdict;
}

} // namespace gradfuse
