#pragma once

#include "Document.h"

#include <llvm/ADT/DenseMap.h>

namespace gradfuse::akg {

/// Appends ops to a document. Each method returns the tensor that holds the result.
class OpWriter {
public:
  explicit OpWriter(Document &document) : document_(document) {}

  /// Writes a node of `body` that is no Constant, given the tensor of each value before it.
  TensorId write(const Graph &body, const Node &node, const ValueTable<TensorId> &tensors);

  /// A splat: inline where that is possible, and otherwise computed.
  TensorId constant(const Literal &splat, const Type &type);

  /// A new tensor with the same elements.
  TensorId copy(TensorId tensor, const Type &type);

  TensorId inplaceAssign(TensorId target, TensorId value, TensorId result, bool fake);

private:
  using Inputs = llvm::SmallVector<TensorId, 3>;

  TensorId append(OpDesc op, Type type);
  TensorId inlineConstant(const Literal &splat);
  TensorId broadcast(TensorId tensor, const Type &type);
  TensorId reshape(TensorId tensor, const Type &type);
  TensorId transpose(TensorId tensor, const Ints &perm, const Layout &layout);
  TensorId convolution(const Attrs &attrs, const Inputs &inputs, const Type &type);
  Inputs inputsOf(const Graph &body, const Node &node, const ValueTable<TensorId> &tensors);
  std::vector<AttrDesc> attrsOf(const Node &node, const Inputs &inputs, const Type &type) const;

  Document &document_;
  /// For each channels-first stand-in of a Conv2D's operand or result, the channels-last tensor.
  llvm::SmallDenseMap<TensorId, TensorId> channelsLast_;
};

} // namespace gradfuse::akg
