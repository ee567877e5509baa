#include "Torch/Needed.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringSet.h>

namespace gradfuse::torch {
namespace {

std::vector<std::string> referencesIn(llvm::ArrayRef<Argument> arguments) {
  std::vector<std::string> names;
  for (const Argument &argument : arguments) {
    const auto *list = argument.value.as<Value::List>();
    for (const Value &value :
         list ? llvm::ArrayRef<Value>(*list) : llvm::ArrayRef<Value>(argument.value))
      if (const auto *reference = value.as<Reference>())
        names.push_back(reference->name);
  }
  return names;
}

bool writesFirstOperand(const FxNode &node) {
  return node.op.ends_with('_') && (!node.op.ends_with("__") || node.op.starts_with("__i"));
}

class NeededNodes {
public:
  NeededNodes(const Program &program, const TorchImporters &ops) {
    for (const OutputSpec &output : program.outputs)
      everRead_.insert(output.value);
    for (const FxNode &node : program.graph.nodes) {
      const std::vector<std::string> operands = referencesIn(node.arguments);
      everRead_.insert(operands.begin(), operands.end());
      const std::optional<TorchImporters::Match> match = ops.find(node.op);
      if (!operands.empty() && (!match || match->isInPlace || match->row.sharing != Sharing::Never))
        for (const std::string &result : node.results)
          owners_[result] = ownerOf(operands.front());
    }
    for (const InputSpec &input : program.inputs)
      if (input.kind != InputSpec::Kind::Input && input.kind != InputSpec::Kind::Parameter)
        need(input.placeholder);
  }

  void need(const std::string &name) {
    names_.insert(name);
    memory_.insert(ownerOf(name));
  }

  /// Takes the nodes from last to first.
  bool visit(const FxNode &node) {
    const auto isNeeded = [&](const std::string &name) { return names_.contains(name); };
    const auto isInNeededMemory = [&](const std::string &name) {
      return memory_.contains(ownerOf(name));
    };
    if (llvm::none_of(node.results, isNeeded) && llvm::none_of(targetsOf(node), isInNeededMemory))
      return false;
    for (const std::string &name : referencesIn(node.arguments))
      need(name);
    return true;
  }

private:
  std::string ownerOf(const std::string &name) const {
    const auto found = owners_.find(name);
    return found == owners_.end() ? name : found->second;
  }

  /// The tensors that the node may write to.
  std::vector<std::string> targetsOf(const FxNode &node) const {
    const llvm::StringRef op = node.op;
    const llvm::ArrayRef<Argument> arguments = node.arguments;
    // The file has no schema for another library's op. One that nothing reads is there to write.
    bool writesAny =
        op.contains('.') &&
        (writesFirstOperand(node) ||
         llvm::none_of(node.results, [&](const auto &name) { return everRead_.contains(name); }));
    std::vector<std::string> targets =
        referencesIn(arguments.take_front(writesFirstOperand(node) ? 1 : 0));
    for (const Argument &argument : arguments) {
      if (argument.name == "out" || argument.name.starts_with("running_"))
        llvm::append_range(targets, referencesIn(argument));
      if (const auto *body = argument.value.as<std::shared_ptr<const FxGraph>>())
        writesAny |= llvm::any_of((*body)->nodes,
                                  [&](const FxNode &inner) { return !targetsOf(inner).empty(); });
    }
    return writesAny ? referencesIn(arguments) : targets;
  }

  /// By tensor that may be a view: the tensor whose memory it would lie in.
  llvm::StringMap<std::string> owners_;
  llvm::StringSet<> everRead_, names_, memory_;
};

} // namespace

Program neededPart(const Program &program, const TorchImporters &ops,
                   const ImportOptions &options) {
  Program part = program;
  bool isFirst = true;
  llvm::erase_if(part.outputs, [&](const OutputSpec &output) {
    if (output.updatesBuffer || !options.lastTensor)
      return false;
    return options.lastTensor->empty()
               ? output.value.empty() || !std::exchange(isFirst, false)
               : (output.name.empty() ? output.value : output.name) != *options.lastTensor;
  });
  NeededNodes needed(program, ops);
  for (const OutputSpec &output : part.outputs)
    needed.need(output.value);
  for (const std::string &name : options.keepTensors)
    needed.need(name);
  part.graph.nodes.clear();
  for (const FxNode &node : llvm::reverse(program.graph.nodes))
    if (needed.visit(node))
      part.graph.nodes.push_back(node);
  std::reverse(part.graph.nodes.begin(), part.graph.nodes.end());
  return part;
}

} // namespace gradfuse::torch
