// Imports the nodes of one graph, and keeps what its names stand for.
#pragma once

#include "Common/ConstantFolder.h"
#include "Torch/Importers.h"
#include "Torch/Symbols.h"

namespace gradfuse::torch {

/// What all the interpreters of one import share.
struct ImportContext {
  const TorchImporters &ops;
  const ImportOptions &options;
  Symbols symbols{};
  /// The nodes whose gradient was the user's own.
  std::vector<std::string> lostGradients{};
  /// The nodes that wrote to a tensor behind autograd's back, before decomposition.
  std::vector<std::string> lostWrites{};
  /// Up to PyTorch 2.13, a value at a bound of `clamp` gets the whole gradient.
  bool clampPassesBounds = false;
  bool hasBlamedNode = false;
  /// The graph that holds the weights, as opposed to a region.
  const Graph *mainGraph = nullptr;
  /// By value of that graph: the result that a BatchNorm has written over it.
  std::map<ValueId, ValueId> overwritten{};

  ValueId newestInBuffer(ValueId value) const {
    for (auto next = overwritten.find(value); next != overwritten.end();
         next = overwritten.find(value))
      value = next->second;
    return value;
  }
};

class Interpreter {
public:
  Interpreter(ImportContext &context, ConstantFolder &folder, const FxGraph &graph,
              bool tracksGradients = true)
      : context_(context), folder_(folder), graph_(graph), tracksGradients_(tracksGradients) {}

  Builder &builder() const { return folder_.builder(); }
  ConstantFolder &folder() const { return folder_; }
  ImportContext &context() const { return context_; }
  bool tracksGradients() const { return tracksGradients_; }

  void bind(std::string_view name, Value value);
  /// Refuses a name that nothing defines.
  const Value &lookUp(std::string_view name) const;
  /// Imports the nodes, whose inputs are bound.
  void run();
  /// Binds the inputs, imports the nodes, and returns the outputs.
  Value::List apply(llvm::ArrayRef<Value> arguments);

  /// Binds the results of the node that is being imported, for a row with Sharing::Custom.
  void bindResults(llvm::ArrayRef<Value> results);
  Type declaredType(std::string_view name) const;
  std::int64_t declaredOffset(const TensorMeta &meta) const {
    return context_.symbols.integer(meta.offset);
  }
  /// The one element of a tensor, if it follows from constants.
  std::optional<Value> knownNumber(Expr value) const;

private:
  Value resolve(const Value &argument) const;
  void importNode(const FxNode &node);
  bool bindIfSymbolic(const FxNode &node);
  Expr conform(Expr value, const std::string &name) const;
  Value place(const Call &call, const TorchImporters::Match &match, Expr value,
              const std::string &name, bool isTracked);
  Value withName(const Value &value, const std::string &name);
  Error explain(const FxNode &node, const Error &error) const;

  ImportContext &context_;
  ConstantFolder &folder_;
  const FxGraph &graph_;
  bool tracksGradients_;
  const FxNode *node_ = nullptr;
  llvm::StringMap<Value> names_;
};

} // namespace gradfuse::torch
