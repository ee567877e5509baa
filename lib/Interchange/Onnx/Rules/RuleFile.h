// The functions of --grad-rules, matched with the ops of a model.
#pragma once

#include "Onnx/Importers.h"
#include "Onnx/Model.h"
#include "gradfuse/Support/Diagnostics.h"

#include <set>

namespace gradfuse::onnx {

struct GradientRule {
  std::string name;
  Function function;
  /// Whether it was attached to a node.
  bool isUsed = false;
  /// The function cut down to some of its gradients, by their positions. Scopes need each body to
  /// stay where it is.
  std::map<std::vector<std::size_t>, Function> parts{};
};

class RuleFile {
public:
  /// No rules.
  RuleFile() = default;
  /// Adds the file's functions to the model, also for the ops that they define. The file must
  /// outlive the model.
  RuleFile(const GradientRuleFile &file, Model &model, const OnnxImporters &ops);

  /// Null if the node's op has no rule.
  GradientRule *find(const ModelNode &node);
  /// Warns of each function of the file that the import has had no use for.
  void warnOfUnused(const Diagnostics &diagnostics) const;

private:
  /// A domain and a name.
  using OpKey = std::pair<std::string_view, std::string_view>;

  const Function *functionFor(const Model &file, OpKey op, std::string_view suffix) const;
  std::string explainUnused(std::string_view name) const;

  /// The ops of the model, and of the functions that it calls.
  std::set<OpKey> ops_;
  std::map<OpKey, GradientRule> rules_;
  /// A warning for each function that nothing refers to.
  std::vector<std::string> strays_;
};

} // namespace gradfuse::onnx
