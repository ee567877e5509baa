#include "Onnx/Rules/RuleFile.h"

#include "Common/Wire.h"
#include "Onnx/Fields.h"
#include "Onnx/Message.h"
#include "gradfuse/Interchange/Onnx.h"
#include "gradfuse/Support/File.h"
#include "gradfuse/Support/Text.h"

#include <llvm/ADT/STLExtras.h>

namespace gradfuse {
namespace onnx {
namespace {

constexpr std::string_view ruleSuffix = "_grad";

/// The file's graph may be a whole model, which a compiled folder should not record.
Bytes functionsOnly(std::string_view file) {
  Message kept;
  kept.text(ModelProto::Graph, {});
  forEachField(file, [&](const Field &field) {
    if (field.number() == ModelProto::Opsets || field.number() == ModelProto::Functions)
      kept.text(field.number(), field.bytes());
  });
  return Bytes(kept.encoded());
}

} // namespace

RuleFile::RuleFile(const GradientRuleFile &file, Model &model, const OnnxImporters &ops) {
  Model own = readModel(file.functions.view());
  sortNodes(own);
  for (auto &[key, function] : own.functions) {
    if (function.opset == 0)
      function.opset = own.opset;
    model.functions.try_emplace(key, function);
  }

  // Functions are told apart by their bytes, which their copies share.
  std::set<std::string_view> used;
  std::set<const Function *> called;
  const auto define = [&](const ModelNode &node) {
    if (!ops.find(node) && !model.functionFor(node))
      if (const Function *function = functionFor(own, {node.domain, node.opType}, {}))
        model.functions[{node.domain, node.opType, node.overload}] = *function;
  };
  const auto noteOp = [&](const ModelNode &node) { ops_.emplace(node.domain, node.opType); };
  // The first walk shows which domains the model has, and the second sees into the definitions.
  ops.walkCalls(model.graph, model, called, noteOp);
  called.clear();
  ops.walkCalls(model.graph, model, called, [&](const ModelNode &node) {
    noteOp(node);
    define(node);
  });
  for (const OpKey &op : ops_) {
    if (const Function *function = functionFor(own, op, ruleSuffix)) {
      rules_.emplace(op, GradientRule{fmt::format("{}{}", op.second, ruleSuffix), *function});
      used.insert(function->message);
      ops.walkCalls(function->body, model, called, define);
    }
  }
  for (const Function *function : called)
    used.insert(function->message);
  for (const auto &[key, function] : own.functions)
    if (!used.contains(function.message))
      strays_.push_back(fmt::format("--grad-rules: nothing uses the function {}: {}", quote(key[1]),
                                    explainUnused(key[1])));
}

/// ONNX puts every function in a domain, which need not be its op's. So a function serves all ops
/// of its name, unless its own domain has one.
const Function *RuleFile::functionFor(const Model &file, OpKey op, std::string_view suffix) const {
  const std::string name = fmt::format("{}{}", op.second, suffix);
  std::vector<const Function *> exact, others;
  for (const auto &[key, function] : file.functions) {
    if (key[1] == name && key[0] == op.first)
      exact.push_back(&function);
    else if (key[1] == name && !ops_.contains({key[0], op.second}))
      others.push_back(&function);
  }
  const std::vector<const Function *> &found = exact.empty() ? others : exact;
  if (found.size() > 1)
    fail("--grad-rules has {} functions named {}; keep one", found.size(), quote(name));
  return found.empty() ? nullptr : found.front();
}

std::string RuleFile::explainUnused(std::string_view name) const {
  const bool isRule = name.ends_with(ruleSuffix);
  const std::string_view op = name.substr(0, name.size() - (isRule ? ruleSuffix.size() : 0));
  std::vector<std::string> names;
  for (const OpKey &known : ops_)
    names.emplace_back(known.second);
  if (!llvm::is_contained(names, op))
    return fmt::format("the model has no op {}{}", quote(op), suggest(op, names));
  return isRule
             ? "the op has another rule in its own domain"
             : fmt::format("the op is defined already; its rule would be '{}{}'", op, ruleSuffix);
}

GradientRule *RuleFile::find(const ModelNode &node) {
  const auto found = rules_.find({node.domain, node.opType});
  return found == rules_.end() ? nullptr : &found->second;
}

void RuleFile::warnOfUnused(const Diagnostics &diagnostics) const {
  for (const std::string &stray : strays_)
    diagnostics.warn(stray);
  for (const auto &[op, rule] : rules_)
    if (!rule.isUsed)
      diagnostics.warn(fmt::format("--grad-rules: nothing uses the function {}: no gradient can "
                                   "pass through the model's {} nodes",
                                   quote(rule.name), quote(op.second)));
}

} // namespace onnx

GradientRuleFile readGradientRuleFile(const std::string &path) {
  const Bytes file = mapFile(path);
  const auto read = [&] {
    if (!looksLikeOnnx(file.view()))
      fail("this is not an ONNX file; give a model that holds the rules as functions");
    onnx::Model model = onnx::readModel(file.view());
    if (model.functions.empty())
      fail("the file has no function; the rule of the op OP is a function named OP_grad");
    onnx::sortNodes(model);
    return onnx::functionsOnly(file.view());
  };
  return {withContext([&] { return path; }, read), path};
}

} // namespace gradfuse
