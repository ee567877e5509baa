#include "Onnx/OpTable.h"

#include "gradfuse/Support/Text.h"

#include <llvm/ADT/StringExtras.h>

#include <set>

namespace gradfuse::onnx {
namespace {

constexpr std::array families{
    activationOps,  attentionOps,     controlFlowOps, convolutionOps, einsumOps,
    elementwiseOps, generatorOps,     indexingOps,    lossOps,        matrixOps,
    movementOps,    normalizationOps, poolingOps,     recurrentOps,   reductionOps,
    resizeOps,      samplingOps,      sequenceOps,    shapeOps,
};

/// NonZero has a row, but only for a constant.
bool shapeDependsOnData(const ModelNode &node) {
  constexpr std::array opTypes{"Compress", "NonMaxSuppression", "NonZero", "Unique"};
  return node.domain.empty() && llvm::is_contained(opTypes, node.opType);
}

std::string printable(std::string_view text) {
  return llvm::all_of(text, llvm::isPrint) && !text.empty() ? std::string(text) : quote(text);
}

} // namespace

OpTable::OpTable() {
  for (const auto family : families)
    for (const OpRow &row : family())
      ensure(rows_.try_emplace(row.opType, row).second, "each ONNX op has one row");
}

const OpRow *OpTable::find(const ModelNode &node) const {
  // ONNX has no StopGradient, so exporters put it in a domain of their own.
  if (!node.domain.empty() && node.opType != "StopGradient")
    return nullptr;
  const auto found = rows_.find(node.opType);
  return found == rows_.end() ? nullptr : &found->second;
}

std::vector<OnnxOpSupport> OpTable::support() const {
  std::vector<OnnxOpSupport> ops;
  for (const auto &row : rows_)
    ops.push_back({row.first.str(), row.second.mainOp});
  llvm::sort(ops, [](const auto &a, const auto &b) { return a.name < b.name; });
  return ops;
}

void OpTable::refuseUnsupportedOps(const Model &model) const {
  std::map<std::string, std::vector<const ModelNode *>> unsupported;
  std::set<const Function *> called;
  for (std::vector<const ModelGraph *> pending{&model.graph}; !pending.empty();) {
    const ModelGraph &graph = *pending.back();
    pending.pop_back();
    forEachNode(graph, [&](const ModelNode &node) {
      if (find(node) && !shapeDependsOnData(node))
        return;
      if (const Function *function = model.functionFor(node)) {
        if (called.insert(function).second)
          pending.push_back(&function->body);
        return;
      }
      const std::string domain = node.domain.empty() ? "" : printable(node.domain) + ".";
      unsupported[domain + printable(node.opType)].push_back(&node);
    });
  }

  std::vector<std::string> entries;
  for (const auto &[name, nodes] : unsupported)
    entries.push_back(
        fmt::format("{} ({}, {} {}{})", name, plural(std::ssize(nodes), "node"),
                    nodes.size() == 1 ? "named" : "such as", quote(nodes.front()->name),
                    shapeDependsOnData(*nodes.front()) ? ", whose shape depends on data" : ""));
  fail("{}: {}; export the model without {} (`gradfuse inspect --ops` lists the supported ops)",
       plural(std::ssize(entries), "unsupported op"), llvm::join(entries, ", "),
       entries.size() == 1 ? "it" : "them");
}

} // namespace gradfuse::onnx
