// The parts of an ONNX file that the importer uses. Strings point into the file. Each
// `message` is the part as it is encoded there, or empty for a part that was made later.
#pragma once

#include "Common/Inputs.h"
#include "gradfuse/Support/Limits.h"

#include <llvm/ADT/STLFunctionalExtras.h>
#include <llvm/ADT/StringRef.h>

#include <deque>
#include <map>
#include <memory>
#include <variant>
#include <vector>

namespace gradfuse::onnx {

using namespace importing;

struct ModelGraph;

using Names = llvm::SmallVector<std::string_view, 2>;

/// A TensorProto, which a TensorReader decodes.
struct StoredTensor {
  std::string_view message;
  /// The message is then a SparseTensorProto.
  bool isSparse = false;
};

struct Attribute {
  std::string_view message{}, name{};
  /// In a function: the caller's attribute that gives the value.
  std::string_view reference{};
  /// Empty for the kinds that no supported op has.
  std::variant<std::monostate, std::int64_t, double, std::string_view, StoredTensor,
               std::shared_ptr<ModelGraph>, Ints, std::vector<double>,
               std::vector<std::string_view>>
      value{};

  ModelGraph *graph() const;
};

/// The type of a stored tensor of integers narrower than a byte. The IR holds its bytes.
struct Packing {
  /// Zero for any other element type.
  int bits() const;
  bool isSigned() const;

  std::int64_t elementType;
  Shape shape{};
};

/// What is known of a node beyond its attributes, mostly from PyTorch. It is never written back.
struct NodeFacts {
  /// No gradient flows back through these inputs, or through the node at all.
  llvm::SmallVector<std::size_t, 2> detachedInputs;
  bool isDetached = false;
  /// Of an embedding.
  std::optional<std::int64_t> paddingRow;
  /// Of a BatchNormalization. The momentum is the share of the batch, as in PyTorch.
  bool usesBatchStatistics = false;
  std::optional<double> momentum;
  /// Of a QuantizeLinear or DequantizeLinear, by input.
  std::map<std::size_t, Packing> packedInputs;
};

struct ModelNode {
  /// The default domain is empty. A node that the file leaves unnamed has its first output's name.
  std::string_view name{}, opType{}, domain{}, overload{};
  /// An empty name is an input or output that is left out.
  Names inputs{}, outputs{};
  std::vector<Attribute> attributes{};
  std::string_view message{};
  std::shared_ptr<NodeFacts> facts{};
};

/// Makes them if the node has none yet.
NodeFacts &factsOf(ModelNode &node);

struct Initializer {
  std::string_view name;
  StoredTensor tensor;
};

/// What PyTorch's exporter notes about a tensor.
struct Provenance {
  /// "PARAMETER", "BUFFER" or "CONSTANT_TENSOR".
  std::string_view kind;
  /// The tensors that it was folded from, as a Python list.
  std::string_view foldedFrom;
};

struct ModelGraph {
  std::string_view message;
  std::vector<ModelNode> nodes;
  std::vector<ModelInput> inputs;
  Names outputs;
  /// Empty in a function.
  std::vector<ModelInput> declaredOutputs;
  std::vector<Initializer> initializers;
  /// The names that it takes from enclosing graphs. sortNodes sets them.
  Names captures;

  std::map<std::string_view, Provenance> provenance;
  /// PyTorch's list of the exported module's parameters and buffers.
  std::string_view signature;
};

struct Function {
  std::string_view message;
  ModelGraph body;
  std::vector<Attribute> defaults;
  /// Zero if it uses the model's.
  std::int64_t opset = 0;
};

struct Model {
  std::string_view message, producer;
  /// Of the default domain; zero if the file names none.
  std::int64_t opset = 0;
  ModelGraph graph;
  /// By domain, name and overload.
  std::map<std::array<std::string_view, 3>, Function> functions;

  const Function *functionFor(const ModelNode &node) const;
  /// Stores a name that is not in the file.
  std::string_view keep(std::string name) { return madeNames_.emplace_back(std::move(name)); }

private:
  std::deque<std::string> madeNames_;
};

/// Refuses bytes that are not a whole model.
Model readModel(std::string_view bytes);

/// Puts each node after those that it reads, in subgraphs too, and keeps an order that is already
/// so. Refuses a cycle and a name that is defined twice.
void sortNodes(Model &model);

/// The node's inputs, and what its subgraphs capture.
Names namesReadBy(const ModelNode &node);

/// Visits the nodes of a graph and of its subgraphs.
void forEachNode(ModelGraph &graph, llvm::function_ref<void(ModelNode &)> visit);
void forEachNode(const ModelGraph &graph, llvm::function_ref<void(const ModelNode &)> visit);

/// All graphs that the nodes of `graph` hold, at any depth. Each comes before its own subgraphs.
std::vector<ModelGraph *> subgraphsOf(ModelGraph &graph);

/// The inputs that no initializer stands for.
std::vector<ModelInput> openInputs(const ModelGraph &graph);

/// "Gemm", or outside the default domain "com.microsoft.Gelu".
std::string qualifiedOp(const ModelNode &node);
/// "Gemm node '/fc/Gemm'".
std::string describe(const ModelNode &node);
/// " of Gemm node '/fc/Gemm'" for the first node that reads the name.
std::string describeReader(const ModelGraph &graph, std::string_view name);

} // namespace gradfuse::onnx
