#include "Torch/Importers.h"

#include "Common/OpCounts.h"

namespace gradfuse::torch {

TorchImporters::TorchImporters() {
  for (const auto family :
       {activationOps, controlFlowOps, convolutionOps, creationOps, elementwiseOps, gradientOps,
        indexingOps, lossOps, matrixOps, movementOps, normalizationOps, poolingOps, randomOps,
        recurrentOps, reductionOps, resamplingOps, sortingOps, viewOps}) {
    for (OpRow row : family()) {
      for (const llvm::StringRef name : llvm::split(row.names, ' ')) {
        row.names = name;
        ensure(rows_.try_emplace(name, row).second, "an op has one row");
      }
    }
  }
}

std::optional<TorchImporters::Match> TorchImporters::find(std::string_view op) const {
  llvm::StringRef name = op;
  if (const auto found = rows_.find(name); found != rows_.end())
    return Match{found->second};
  const bool isCopy = name.consume_back("_copy");
  // The in-place form of "__and__" is "__iand__".
  const std::string plain = isCopy                      ? name.str()
                            : name.consume_front("__i") ? "__" + name.str()
                            : name.consume_back("_")    ? name.str()
                                                        : "";
  const auto found = rows_.find(plain);
  if (found == rows_.end() || (isCopy && found->second.sharing == Sharing::Never))
    return std::nullopt;
  Match match{found->second, !isCopy};
  if (isCopy && match.row.sharing != Sharing::Custom)
    match.row.sharing = Sharing::Never;
  return match;
}

std::vector<SupportedOp> TorchImporters::support() const {
  std::vector<SupportedOp> ops;
  for (const auto &entry : rows_)
    ops.push_back({entry.first().str(), entry.second.mainOp});
  llvm::sort(ops, [](const SupportedOp &a, const SupportedOp &b) { return a.name < b.name; });
  return ops;
}

std::vector<ModelOutline::OpCount> TorchImporters::countOps(const Program &program) const {
  std::map<std::string_view, ModelOutline::OpCount> counts;
  forEachNode(program.graph, [&](const FxGraph &graph, const FxNode &node) {
    if (node.results.size() == 1 && graph.numbers.count(node.results[0]) != 0)
      return;
    ModelOutline::OpCount &count = counts[node.op];
    if (count.count++ == 0)
      count = {node.op, 1, node.name, find(node.op).has_value()};
  });
  return sortedByName(std::move(counts));
}

void TorchImporters::requireSupport(const Program &program) const {
  std::vector<std::string> entries;
  for (const ModelOutline::OpCount &op : countOps(program))
    if (!op.supported)
      entries.push_back(fmt::format("{} ({})", quote(op.name), describeNodesOf(op)));
  if (!entries.empty())
    failForUnsupportedOps(entries);
}

} // namespace gradfuse::torch
