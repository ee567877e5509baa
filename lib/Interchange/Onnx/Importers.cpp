#include "Onnx/Importers.h"

#include "Common/OpCounts.h"
#include "Onnx/Ops/Levels.h"
#include "gradfuse/Support/Text.h"

#include <llvm/ADT/StringExtras.h>

#include <set>

namespace gradfuse::onnx {
namespace {

constexpr std::array families{
    activationOps,   attentionOps,      controlFlowOps, convolutionOps,   elementwiseOps,
    fourierOps,      fusedAttentionOps, fusedLayerOps,  generatorOps,     indexingOps,
    lossOps,         matrixOps,         movementOps,    normalizationOps, poolingOps,
    quantizationOps, randomOps,         recurrentOps,   reductionOps,     regionOps,
    resizeOps,       sequenceOps,       shapeOps,
};

/// NonZero has a row, but only for a constant.
bool shapeDependsOnData(std::string_view opName) {
  return llvm::is_contained(std::array{"Compress", "NonMaxSuppression", "NonZero", "Unique"},
                            opName);
}

} // namespace

Bindings OpRow::import(const NodeView &node) const {
  for (std::size_t index = understood.inputs; index < node.inputCount(); ++index)
    node.refuseInput(index, {});
  if (understood.attributes)
    node.refuseAttributesBut(*understood.attributes);
  Bindings results = build(node);
  passLevelsOn(node, *this, results);
  return results;
}

OnnxImporters::OnnxImporters() {
  for (const auto family : families)
    for (const OpRow &row : family())
      ensure(rows_.try_emplace(row.opType, row).second, "each ONNX op has one row");
}

const OpRow *OnnxImporters::find(const ModelNode &node) const {
  // ONNX has no StopGradient, so exporters put it in a domain of their own.
  const bool isPlain = node.domain.empty() || node.opType == "StopGradient";
  const auto found = isPlain ? rows_.find(node.opType) : rows_.find(qualifiedOp(node));
  return found == rows_.end() ? nullptr : &found->second;
}

std::vector<SupportedOp> OnnxImporters::support() const {
  std::vector<SupportedOp> ops;
  for (const auto &row : rows_)
    ops.push_back({row.first.str(), row.second.mainOp});
  llvm::sort(ops, [](const auto &a, const auto &b) { return a.name < b.name; });
  return ops;
}

void OnnxImporters::walkCalls(const ModelGraph &root, const Model &model,
                              std::set<const Function *> &called,
                              llvm::function_ref<void(const ModelNode &)> visit) const {
  for (std::vector<const ModelGraph *> pending{&root}; !pending.empty();) {
    const ModelGraph &graph = *pending.back();
    pending.pop_back();
    forEachNode(graph, [&](const ModelNode &node) {
      visit(node);
      const Function *function = find(node) ? nullptr : model.functionFor(node);
      if (function && called.insert(function).second)
        pending.push_back(&function->body);
    });
  }
}

std::vector<ModelOutline::OpCount> OnnxImporters::countOps(const Model &model) const {
  std::map<std::string, ModelOutline::OpCount> counts;
  std::set<const Function *> called;
  walkCalls(model.graph, model, called, [&](const ModelNode &node) {
    if (!find(node) && model.functionFor(node))
      return;
    const std::string name =
        (node.domain.empty() ? "" : printable(node.domain) + ".") + printable(node.opType);
    ModelOutline::OpCount &entry = counts[name];
    if (entry.count++ == 0)
      entry = {name, 1, std::string(node.name), find(node) && !shapeDependsOnData(name)};
  });
  return sortedByName(std::move(counts));
}

void OnnxImporters::refuseUnsupportedOps(const Model &model) const {
  std::vector<std::string> entries;
  for (const ModelOutline::OpCount &op : countOps(model))
    if (!op.supported)
      entries.push_back(
          fmt::format("{} ({}{})", op.name, describeNodesOf(op),
                      shapeDependsOnData(op.name) ? ", whose shape depends on data" : ""));
  failForUnsupportedOps(entries);
}

} // namespace gradfuse::onnx
