#include "MindIR/Importers.h"

#include "Common/OpCounts.h"
#include "gradfuse/Support/Text.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

namespace gradfuse::mindir {

MindIRImporters::MindIRImporters() {
  for (const auto family :
       {activationOps,  attentionOps, convolutionOps,   ctcOps,        derivedGradientOps,
        elementwiseOps, gradientOps,  indexingOps,      languageOps,   lossOps,
        matrixOps,      movementOps,  normalizationOps, optimizerOps,  patchOps,
        poolingOps,     recurrentOps, reductionOps,     resamplingOps, scalarOps,
        shapeOps,       inPlaceOps})
    for (const OpRow &row : family())
      for (const llvm::StringRef name : llvm::split(row.names, ' '))
        ensure(rows_.try_emplace(name, row).second, "each MindSpore op has one row");
}

std::vector<ModelOutline::OpCount> MindIRImporters::countOps(const Model &model) const {
  std::map<std::string_view, ModelOutline::OpCount> counts;
  for (const ModelGraph &graph : model.graphs())
    for (const ModelNode &node : graph.nodes)
      if (!node.isCall && counts[node.op].count++ == 0)
        counts[node.op] = {std::string(node.op), 1, std::string(node.label()),
                           rows_.contains(node.op)};
  return sortedByName(std::move(counts));
}

void MindIRImporters::requireAll(const Model &model) const {
  std::vector<std::string> entries;
  for (const ModelOutline::OpCount &op : countOps(model))
    if (!op.supported)
      entries.push_back(fmt::format("{} ({})", printable(op.name), describeNodesOf(op)));
  if (!entries.empty())
    failForUnsupportedOps(entries);
}

bool MindIRImporters::hasInPlaceOps(const Model &model) const {
  for (const ModelGraph &graph : model.graphs())
    for (const ModelNode &node : graph.nodes)
      if (const auto row = rows_.find(node.op); row != rows_.end() && row->second.overwrites)
        return true;
  return false;
}

} // namespace gradfuse::mindir
