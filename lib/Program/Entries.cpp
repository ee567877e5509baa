// What the entries of a program have in common, and what tells them apart.
#include "gradfuse/Program/Aliases.h"
#include "gradfuse/Program/Program.h"
#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/Text.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringMap.h>

namespace gradfuse {

std::string folder::ofEntry(std::size_t index, std::string_view name) {
  return index == 0 ? std::string(name) : fmt::format("entries/{}/{}", index, name);
}

std::string EntryLabel::name() const {
  std::string text = evaluates ? "eval" : "train";
  for (const auto &[dim, size] : dims)
    text += fmt::format(",{}={}", dim, size);
  return text;
}

bool onlyEvaluates(const KernelGraph &graph) {
  const Aliases aliases(graph);
  const auto writesWeight = [&](const RefPair &pair) {
    return graph.tensors[aliases.ownerOf(aliases.positionOf(pair.origin))].role ==
           TensorRole::Weight;
  };
  const auto isGradient = [](const OutputEntry &output) { return output.name.ends_with(".grad"); };
  return llvm::none_of(writesOfEachStep(graph), writesWeight) &&
         llvm::none_of(graph.outputs, isGradient);
}

void requireSharedInterface(const EntryPoint &first, const EntryPoint &later) {
  const std::string own = quote(later.label.name()), firsts = quote(first.label.name());
  llvm::StringMap<const TensorEntry *> shared;
  for (const TensorEntry &tensor : llvm::make_filter_range(first.graph.tensors, isParameter))
    shared[tensor.name] = &tensor;
  for (const TensorEntry &tensor : llvm::make_filter_range(later.graph.tensors, isParameter)) {
    const TensorEntry *other = shared.lookup(tensor.name);
    if (other == nullptr || other->role != tensor.role)
      fail("the entry {} has the {} {}, which the first entry {} lacks", own, roleName(tensor.role),
           quote(tensor.name), firsts);
    if (tensor.role == TensorRole::Input ? tensor.type.dtype != other->type.dtype
                                         : tensor.type != other->type)
      fail("entries share the {} {}, but it is {} in {} and {} in {}", roleName(tensor.role),
           quote(tensor.name), toString(other->type), firsts, toString(tensor.type), own);
  }
  llvm::StringMap<bool> outputs;
  for (const OutputEntry &output : first.graph.outputs)
    outputs[output.name] = true;
  for (const OutputEntry &output : later.graph.outputs)
    if (!outputs.lookup(output.name))
      fail("the entry {} has the output {}, which the first entry {} lacks", own,
           quote(output.name), firsts);
  if (later.graph.target != first.graph.target || later.graph.codegen != first.graph.codegen)
    fail("the entries {} and {} have different targets", firsts, own);
}

} // namespace gradfuse
