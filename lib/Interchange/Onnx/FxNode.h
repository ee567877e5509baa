// What torch.onnx.export notes of the PyTorch graph that it translated, before it optimized.
#pragma once

#include "Onnx/Model.h"

#include <llvm/ADT/StringMap.h>

namespace gradfuse::onnx {

/// The node of that graph which an ONNX node came from.
struct FxNode {
  /// `op` is as "linear". Both are empty if the file does not say.
  llvm::StringRef name, op;
  /// The positional arguments as Python text, such as "%x", "[%a, %b]" or "0.1".
  llvm::SmallVector<llvm::StringRef> arguments;
  /// The rewrite that made the ONNX node, if one did.
  llvm::StringRef rule;
  /// Whether it lay in a `no_grad` or an autocast region. The file does not say which.
  bool isInRegion = false;

  /// The name after the "%"; empty for a missing argument or one that is no node.
  llvm::StringRef referenceAt(std::size_t position) const;
  /// The names of all the nodes that it reads, in order.
  llvm::SmallVector<llvm::StringRef> references() const;
  /// Whether it is a form of batch_norm.
  bool isBatchNorm() const { return op.contains("batch_norm"); }
};

FxNode fxNodeOf(const ModelNode &node);

/// The inputs and outputs of that graph.
class FxSignature {
public:
  struct Attribute {
    /// Its path in the module, as "fc.weight".
    llvm::StringRef target;
    /// "PARAMETER", "BUFFER" or "CONSTANT_TENSOR".
    llvm::StringRef kind;
    bool isParameter() const { return kind == "PARAMETER"; }
  };

  explicit FxSignature(const ModelGraph &graph);

  /// By the name of its placeholder, such as "p_fc_weight". Null for any other name.
  const Attribute *find(llvm::StringRef placeholder) const;
  /// The placeholder of the attribute with that path; empty if there is none.
  llvm::StringRef placeholderOf(llvm::StringRef target) const {
    return placeholders_.lookup(target);
  }
  bool isParameter(llvm::StringRef target) const;
  const std::vector<llvm::StringRef> &parameters() const { return parameters_; }
  const std::vector<llvm::StringRef> &userInputs() const { return userInputs_; }
  const std::vector<llvm::StringRef> &userOutputs() const { return userOutputs_; }

private:
  llvm::StringMap<Attribute> attributes_;
  llvm::StringMap<llvm::StringRef> placeholders_;
  std::vector<llvm::StringRef> parameters_, userInputs_, userOutputs_;
};

/// How the exporter's optimizer computed a stored tensor.
struct Folding {
  Folding(const ModelGraph &graph, const FxSignature &signature, std::string_view name);

  /// The parameters that went in, and the nodes on the way, with the tensor's own name last.
  llvm::SmallVector<llvm::StringRef> parameters, steps;

  /// Whether the tensor only holds elements of the parameters, each at most once.
  bool onlyRearranges() const;
};

/// "mul" for the node "mul_3".
inline llvm::StringRef opOfFxName(llvm::StringRef name) { return name.rtrim("0123456789_"); }

} // namespace gradfuse::onnx
