#pragma once

#include "Onnx/Initializers.h"
#include "Onnx/Message.h"

#include <llvm/ADT/DenseSet.h>

namespace gradfuse::onnx {

using NameSet = llvm::DenseSet<llvm::StringRef>;

/// Encodes a model that is new, or was read and then changed. The nodes, their inputs and outputs,
/// and the initializers come from `model` and `stored`; all else is copied from the source file.
class ModelWriter {
public:
  /// Large initializers go to the file `dataName` beside the model, unless that is empty.
  /// One whose storage is not Constant is written hollow: with its type, but no data.
  ModelWriter(const Model &model, const StoredValues &stored, TensorReader &tensors,
              std::string dataName);

  const Message &model() const { return encoded_; }
  const Message &data() const { return data_; }

private:
  Message encodeGraph(const ModelGraph &graph, const NameSet &undeclared);
  Message encodeSubgraph(const ModelGraph &graph);
  Message encodeFunction(const Function &function);
  void addNodes(const ModelGraph &graph, std::uint32_t field, Message &message);
  Message encodeNode(const ModelNode &node);
  Message encodeAttribute(const Attribute &attribute);
  /// Takes a graph, a string, an integer or a list of integers.
  Message encodeNewAttribute(const Attribute &attribute);
  Message encodeAgain(StoredTensor tensor);
  Message encodeTensor(const StoredValue &tensor);

  TensorReader &tensors_;
  std::string dataName_;
  Message encoded_, data_;
};

} // namespace gradfuse::onnx
