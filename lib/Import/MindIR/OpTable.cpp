#include "MindIR/OpTable.h"

#include "gradfuse/Support/Text.h"

#include <llvm/ADT/StringExtras.h>

namespace gradfuse::mindir {

OpTable::OpTable() {
  for (const auto family :
       {activationOps, convolutionOps, elementwiseOps, gradientOps, indexingOps, languageOps,
        lossOps, matrixOps, movementOps, normalizationOps, optimizerOps, poolingOps, recurrentOps,
        reductionOps, resamplingOps, scalarOps, shapeOps})
    for (const OpRow &row : family())
      for (const llvm::StringRef name : llvm::split(row.names, ' '))
        ensure(rows_.try_emplace(name, row).second, "each MindSpore op has one row");
}

void OpTable::requireAll(const Model &model) const {
  std::map<std::string_view, std::vector<const ModelNode *>> unsupported;
  for (const ModelGraph &graph : model.graphs())
    for (const ModelNode &node : graph.nodes)
      if (!node.isCall && !rows_.contains(node.op))
        unsupported[node.op].push_back(&node);
  if (unsupported.empty())
    return;
  std::vector<std::string> entries;
  entries.reserve(unsupported.size());
  for (const auto &[name, nodes] : unsupported)
    entries.push_back(fmt::format(
        "{} ({}, {} {})", llvm::all_of(name, llvm::isPrint) ? std::string(name) : quote(name),
        plural(std::ssize(nodes), "node"), nodes.size() == 1 ? "named" : "such as",
        quote(nodes.front()->label())));
  fail("{}: {}; export the model without {} (`gradfuse inspect --ops` lists the supported ops)",
       plural(std::ssize(entries), "unsupported op"), llvm::join(entries, ", "),
       entries.size() == 1 ? "it" : "them");
}

} // namespace gradfuse::mindir
