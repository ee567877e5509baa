// The parts of torch.export's JSON that the importer uses. torch/_export/serde/schema.py defines
// it.
#pragma once

#include "gradfuse/IR/Type.h"

#include <llvm/ADT/STLFunctionalExtras.h>
#include <llvm/ADT/StringMap.h>

#include <map>
#include <memory>
#include <variant>
#include <vector>

namespace gradfuse::importing {}

namespace gradfuse::torch {

using namespace importing;

struct FxGraph;
class Tensor;
using TensorRef = std::shared_ptr<Tensor>;

/// A tensor or a symbolic number that a graph defines.
struct Reference {
  std::string name;
};

/// A kind of argument that no supported op reads, such as a complex number.
struct Opaque {
  std::string kind;
};

/// An argument of a node. The file has References, and a call has Tensors and numbers for them.
struct Value {
  using List = std::vector<Value>;
  std::variant<std::monostate, bool, std::int64_t, double, std::string, List, Reference, TensorRef,
               std::shared_ptr<const FxGraph>, Opaque>
      held{};

  template <class T> const T *as() const { return std::get_if<T>(&held); }
  bool isNone() const { return held.index() == 0; }
};

/// A number that may depend on the model's open dims.
struct SymbolicInt {
  /// Its value in the example that the model was exported with.
  std::int64_t example = 0;
  /// In SymPy's spelling. Empty for a plain number.
  std::string expression{};
};

struct TensorMeta {
  /// By PyTorch's numbering.
  std::int64_t scalarType = 0;
  std::vector<SymbolicInt> sizes{}, strides{};
  SymbolicInt offset{};
  bool requiresGrad = false, isDense = true;

  /// As ONNX numbers it.
  std::int64_t elementType() const;
};

struct Argument {
  std::string name;
  Value value;
};

struct FxNode {
  /// "aten.add_.Tensor" has the op "add_" and the overload "Tensor". The ops of other libraries
  /// keep their prefix.
  std::string name, op, overload;
  /// An argument that has its default value may be missing.
  std::vector<Argument> arguments;
  /// A list of tensors counts as that many. A result that is no value has no name.
  std::vector<std::string> results;
  /// Whether the node came from `detach` or a `no_grad` region, which decomposition has dissolved.
  bool wasDetached = false;
  /// Whether it came from an op that wrote in place, which decomposition has made a pure one.
  bool wasInPlace = false;
  /// The ATen op that decomposition has taken it from, such as "linalg_vector_norm". May be empty.
  std::string formerOp{};
  /// Whether it is from the forward of a torch.autograd.Function, whose backward is lost.
  bool hadOwnGradient = false;
};

struct FxGraph {
  Value::List inputs, outputs;
  std::vector<FxNode> nodes;
  llvm::StringMap<TensorMeta> tensors;
  /// The symbolic numbers, and whether each is a Bool, an Int64 or a Float64.
  llvm::StringMap<std::pair<DType, SymbolicInt>> numbers;
};

/// What an input of the main graph stands for.
struct InputSpec {
  enum class Kind : std::uint8_t { Input, Parameter, Buffer, TransientBuffer, Constant };
  Kind kind;
  std::string placeholder;
  /// The attribute's path in the module, as in its `state_dict`.
  std::string target{};
};

struct OutputSpec {
  std::string value;
  /// The buffer that gets the value, or the name of the output.
  std::string name;
  bool updatesBuffer = false;
};

struct Range {
  std::optional<std::int64_t> least, most;
};

struct Program {
  std::string torchVersion;
  FxGraph graph;
  std::vector<InputSpec> inputs;
  std::vector<OutputSpec> outputs;
  /// By expression, in Python's spelling.
  std::map<std::string, Range> ranges;
  /// Further conditions on the inputs' sizes, in Python.
  std::vector<std::string> guards;
};

/// Where a parameter, a buffer or a constant lies in the archive.
struct Payload {
  std::string file;
  bool isPickled = false;
  TensorMeta meta{};
};
using Payloads = std::map<std::string, Payload, std::less<>>;

Program readProgram(std::string_view json);
Payloads readPayloads(std::string_view json);

/// Refuses a name that the graph does not declare.
const TensorMeta &metaOf(const FxGraph &graph, std::string_view name);

/// Visits the nodes of a graph and of its subgraphs, each with the graph that it is in.
void forEachNode(const FxGraph &graph,
                 llvm::function_ref<void(const FxGraph &, const FxNode &)> visit);

} // namespace gradfuse::torch
