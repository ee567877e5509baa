// The structure of a MindIR file, the same for both dialects. Strings point into the file, and
// values stay encoded until a Decoder is asked for them.
#pragma once

#include "Common/Inputs.h"
#include "gradfuse/Support/Bytes.h"

#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/StringRef.h>

#include <deque>

namespace gradfuse::mindir {

using namespace importing;

struct Attribute {
  std::string_view name;
  /// The whole AttributeProto.
  std::string_view message;
};
using Attributes = std::vector<Attribute>;

struct ModelNode {
  /// The name of its one result, which may be a tuple.
  std::string_view name;
  /// Its place in the Python model, as in "Default/conv1-Conv2d/Conv2D-op0". May be empty.
  std::string_view scope;
  /// The op; or, for a call, the name of a graph or of a value that holds a function.
  std::string_view op;
  bool isCall = false;
  llvm::SmallVector<std::string_view, 2> inputs;
  llvm::ArrayRef<Attribute> attributes;
  /// The AttributeProto of the result's type. Empty in the old dialect.
  std::string_view declaredType;

  std::string_view label() const { return scope.empty() ? name : scope; }
};

struct ModelGraph {
  std::string_view name;
  std::vector<ModelInput> inputs;
  std::vector<ModelNode> nodes;
  std::string_view output;
  /// TensorProtos.
  std::vector<std::string_view> weights;
};

class Model {
public:
  /// Refuses bytes that are not a whole model, and one that is encrypted or was never specialised.
  explicit Model(std::string_view bytes);
  Model(const Model &) = delete;
  Model &operator=(const Model &) = delete;

  const ModelGraph &main() const { return graphs_.front(); }
  /// The main graph, then the functions.
  const std::deque<ModelGraph> &graphs() const { return graphs_; }
  /// Null if no graph has that name.
  const ModelGraph *findGraph(std::string_view name) const { return byName_.lookup(name); }
  /// Null if no Constant has that name. A file defines each once, and any graph may read it.
  const ModelNode *findConstant(std::string_view name) const { return constants_.lookup(name); }
  /// Whether its format is newer than any that this reader knows.
  bool isNewer() const;

private:
  struct StoredOp {
    std::string_view op;
    Attributes attributes;
  };

  void readPrimitive(std::string_view message);
  void readGraph(std::string_view message);
  ModelNode readNode(std::string_view message);

  std::int64_t version_ = 0;
  llvm::DenseMap<llvm::StringRef, StoredOp> primitives_;
  std::deque<ModelGraph> graphs_;
  llvm::DenseMap<llvm::StringRef, const ModelGraph *> byName_;
  llvm::DenseMap<llvm::StringRef, const ModelNode *> constants_;
  std::deque<Attributes> nodeAttributes_;
};

bool isEncrypted(std::string_view bytes);
/// Whether the fields have the numbers and wire types of a ModelProto, whatever they hold.
bool hasFieldsOfModel(std::string_view bytes);

/// The TensorProtos of a GraphProto's weights.
std::vector<std::string_view> weightsOfGraph(std::string_view message);

/// A name without the graph's name before it: "x" for "construct_14:x".
std::string_view localName(std::string_view name);

/// "Conv2D node 'Default/Conv2D-op0'".
std::string describe(const ModelNode &node);

} // namespace gradfuse::mindir
