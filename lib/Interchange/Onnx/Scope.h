// Imports the nodes of one ONNX graph or function body, and keeps what its names stand for.
#pragma once

#include "Common/ConstantFolder.h"
#include "Onnx/Importers.h"
#include "Onnx/NodeView.h"
#include "Onnx/Rules/RuleFile.h"
#include "Onnx/TensorReader.h"
#include "gradfuse/Interchange/Import.h"

namespace gradfuse::onnx {

/// An unsupported op in the branch of an If that --bind could decide.
struct UnsupportedBranch : UnsupportedOp {
  explicit UnsupportedBranch(std::string text) : advice(std::move(text)) {}
  std::string advice;
};

/// What all scopes of one import share.
struct ImportContext {
  const Model &model;
  const ImportOptions &options;
  TensorReader &tensors;
  const OnnxImporters &ops;
  RuleFile &rules;
  /// The work spent in subgraphs and functions: the nodes that were read there, and those made.
  std::int64_t unrolled = 0;
  /// What unrolling each body costs at the least.
  llvm::DenseMap<const ModelGraph *, std::int64_t> leastWork{};
  bool hasBlamedNode = false;
};

class Scope {
public:
  using NamedBinding = std::pair<std::string_view, Binding>;

  /// The scope of the main graph.
  Scope(ImportContext &context, ConstantFolder &folder);
  Scope(const Scope &) = delete;
  Scope &operator=(const Scope &) = delete;

  ImportContext &context() const { return context_; }
  ConstantFolder &folder() const { return folder_; }
  Builder &builder() const { return folder_.builder(); }
  std::int64_t opset() const { return opset_; }

  void bind(std::string_view name, Binding binding);
  /// Refuses a name that nothing defines.
  const Binding &lookUp(std::string_view name) const;
  /// Throws UnsupportedOp if the name's value would come from such an op.
  void requireSupported(std::string_view name) const;
  /// The node's attribute, or the one of a calling node that it refers to. Null if there is none.
  const Attribute *findAttribute(llvm::ArrayRef<Attribute> attributes, std::string_view name) const;

  /// Imports the nodes of a graph whose inputs are bound, and returns its outputs. An unsupported
  /// op stops that only if an output depends on it.
  Bindings importNodes(const ModelGraph &graph);
  /// Imports a subgraph where the builder stands.
  Bindings inlineGraph(const ModelGraph &graph, llvm::ArrayRef<Binding> arguments);
  /// Imports a subgraph into a region, which sees only its arguments and `captured`.
  Bindings importRegion(Builder &region, const ModelGraph &graph, llvm::ArrayRef<Binding> arguments,
                        llvm::ArrayRef<NamedBinding> captured);
  /// Imports a node's op or function, with `replaced` for the inputs of those names.
  Bindings importOp(const ModelNode &node, llvm::ArrayRef<NamedBinding> replaced = {});
  /// Imports a gradient rule into a region, with the attributes of `node`.
  Bindings callRule(Builder &region, const ModelNode &node, const Function &rule,
                    llvm::ArrayRef<Binding> arguments);

  /// Refuses at once if importing `body` that many times must pass the limit on unrolling.
  void expectUnrolling(const ModelGraph &body, std::int64_t times) const;
  void countUnrolled(std::size_t work);

private:
  /// The call of the function that a scope lies in.
  struct Call {
    const Scope &scope;
    const ModelNode &node;
    const Function &function;
  };

  Scope(const Scope &outer, ConstantFolder &folder);

  const Binding *find(std::string_view name) const;
  Bindings importBody(const ModelGraph &graph, llvm::ArrayRef<Binding> arguments);
  std::exception_ptr causeOfLoss(std::string_view name) const;
  void importIfSupported(const ModelNode &node);
  void importNode(const ModelNode &node);
  Bindings call(const ModelNode &node, const Function &function);
  Bindings importCall(const Call &call, llvm::ArrayRef<Binding> arguments);
  Expr named(Expr value, std::string_view name);
  std::string adviseBinding(const ModelNode &node, llvm::StringRef message) const;
  Error explain(const ModelNode &node, const Error &error) const;

  ImportContext &context_;
  ConstantFolder &folder_;
  /// Where names that this scope lacks are found.
  const Scope *enclosing_ = nullptr;
  const Call *call_ = nullptr;
  std::int64_t opset_;
  int depth_ = 0;
  /// The ops in a rule keep their own gradients, or the rule of Mul could hold no Mul.
  bool isInRule_ = false;
  /// Goes before the names of nodes in a function.
  std::string prefix_;
  llvm::DenseMap<llvm::StringRef, Binding> names_;
  /// The names that depend on an unsupported op, each with what that threw.
  llvm::DenseMap<llvm::StringRef, std::exception_ptr> unsupported_;
};

} // namespace gradfuse::onnx
