// The one IR. A graph owns its nodes and values, and code holds their ids.
//
// Nodes are only ever appended, after their operands, so their order is always topological. A pass
// builds a new graph from the old one with a Rewriter. References to nodes and types stay valid
// while a graph grows.
//
// Values are pure. A result that overwrites a buffer is declared as an alias, and readers of the
// old value still see the old value: the scheduler runs them first.
#pragma once

#include "gradfuse/IR/HashIndex.h"
#include "gradfuse/IR/Op.h"
#include "gradfuse/IR/StableVector.h"
#include "gradfuse/IR/TargetKind.h"

namespace gradfuse {

/// An index into one of a graph's arrays. A default one is null, and converts to false.
template <class Tag> struct Id {
  std::uint32_t index = UINT32_MAX;
  explicit operator bool() const { return index != UINT32_MAX; }
  auto operator<=>(const Id &) const = default;
};
using ValueId = Id<struct ValueTag>;
using NodeId = Id<struct NodeTag>;
/// A graph stores each of its types once, so equal types have equal ids.
using TypeId = Id<struct TypeTag>;
using Values = llvm::SmallVector<ValueId, 4>;
using ValuesRef = llvm::ArrayRef<ValueId>;

struct Node : Operation {
  Values operands{};
  Location location{};
  /// Results have consecutive ids. Graph::addNode sets these.
  NodeId id{};
  ValueId firstResult{};
  std::uint32_t resultCount = 0;

  ValueId result(std::size_t index = 0) const {
    return {static_cast<std::uint32_t>(firstResult.index + index)};
  }
  Values results() const {
    Values values;
    for (std::size_t index = 0; index < resultCount; ++index)
      values.push_back(result(index));
    return values;
  }
  Refs refs() const { return refsOf(*this, operands.size()); }
};

enum class Role : std::uint8_t {
  Input,  ///< Given for each step.
  Weight, ///< Kept between steps and stored in checkpoints. Running statistics are weights too.
  State,  ///< An optimizer's or a generator's: as a weight, but zero unless given.
};

/// Another name of a weight or state, by which globs and checkpoints find it.
struct OtherName {
  enum class Kind : std::uint8_t {
    Tied,             ///< The model has the same tensor under this name too.
    Source,           ///< Its name in the user's model, which an exporter has replaced.
    TransposedSource, ///< The same, for a matrix that the exporter has also transposed.
    Merged,           ///< The tensor that an exporter merged it with, as old checkpoints have it.
  };
  Kind kind;
  std::string name;

  bool isInSource() const { return kind == Kind::Source || kind == Kind::TransposedSource; }
};
/// "tied", "source", "transposed" or "merged".
std::string_view kindName(OtherName::Kind kind);
std::optional<OtherName::Kind> parseOtherNameKind(std::string_view name);

struct Parameter {
  ValueId value{};
  Role role = Role::Input;
  /// Whether a weight is among those that are trained unless the user says otherwise.
  bool trainable = false;
  /// A weight's first value, or what an input or state is when it is not given.
  std::optional<Literal> initial{};
  std::vector<OtherName> otherNames{};
  /// For an input of class labels, the number of classes. The loss does not check that the labels
  /// are in range, so whatever runs the step must.
  std::optional<std::int64_t> classes{};
  /// Whether each label is the target of the position before it, as under --loss=next-token.
  bool isShifted = false;
};

struct Output {
  ValueId value{};
  /// May be empty in a region.
  Name name{};
};

/// `value` is computed into the buffer of `origin`.
struct Alias {
  ValueId value{};
  ValueId origin{};
};

/// The pipeline's stages, in order.
enum class Stage : std::uint8_t { Import, Bprop, Simplify, Select, Ref, Fuse, Plan };
std::string_view stageName(Stage stage);
std::optional<Stage> parseStage(std::string_view name);

struct GraphHeader {
  std::string name = "main";
  std::optional<TargetKind> target{};
  /// The last stage that the graph went through.
  Stage stage = Stage::Import;
  /// An unset code generator or precision means the target's default.
  std::optional<Codegen> codegen{};
  std::optional<Precision> precision{};
  /// Whether the step normalizes by each batch's statistics, which fused kernels no longer show.
  bool usesBatchStatistics = false;
};

class Graph {
public:
  Graph();
  Graph(const Graph &other);
  Graph(Graph &&other) noexcept;
  Graph &operator=(const Graph &other);
  Graph &operator=(Graph &&other) noexcept;
  ~Graph();

  /// A graph without nodes that has this one's header and parameters, and its ids for types.
  Graph interface() const;

  /// Sets `parameter.value`, and returns it.
  ValueId addParameter(Name name, const Type &type, Parameter parameter = {});
  /// Appends a node whose results have no types yet. Most code uses a Builder.
  const Node &addNode(Operation operation, ValuesRef operands, Location location);

  const StableVector<Node> &nodes() const { return nodes_; }
  const Node &node(NodeId id) const { return nodes_[id.index]; }
  std::size_t valueCount() const { return values_.size(); }

  /// Null for a parameter.
  const Node *producer(ValueId value) const {
    const NodeId id = values_[value.index].producer;
    return id ? &node(id) : nullptr;
  }
  /// Null unless `op` produces the value.
  const Node *producer(ValueId value, Op op) const {
    const Node *found = producer(value);
    return found && found->op == op ? found : nullptr;
  }
  std::size_t resultIndex(ValueId value) const { return values_[value.index].position; }
  /// Null for a node's result.
  const Parameter *parameterOf(ValueId value) const;
  /// Null unless a Constant produces the value.
  const Literal *constantOf(ValueId value) const;

  bool isTyped(ValueId value) const { return static_cast<bool>(typeId(value)); }
  /// Null for a value that has no type yet.
  TypeId typeId(ValueId value) const { return values_[value.index].type; }
  std::size_t typeCount() const { return types_.size(); }
  /// The value must have one; Builder::type infers it.
  const Type &type(ValueId value) const {
    if (!value || !isTyped(value))
      failUntyped();
    return types_[typeId(value).index];
  }
  Types types(ValuesRef values) const;
  bool haveSameResultTypes(const Node &a, const Node &b) const;
  void setType(ValueId value, const Type &type) { setType(value, intern(type)); }
  void setType(ValueId value, TypeId type) {
    values_[value.index].type = type;
    changed_ = true;
  }

  /// Whether the graph is new, or has had a node added or a type set, since the last call.
  bool takeChanged() { return std::exchange(changed_, false); }

  /// Parameters of a top-level graph have unique names. For other values a name is a courtesy.
  const Name &name(ValueId value) const { return values_[value.index].name; }
  void setName(ValueId value, Name name) { values_[value.index].name = std::move(name); }

  const std::vector<Parameter> &parameters() const { return parameters_; }
  Parameter &parameter(std::size_t index) { return parameters_[index]; }
  Values parameterValues() const;
  Values outputValues() const;

  GraphHeader header;
  std::vector<Output> outputs;
  /// The ref pairs. Their values are never dead.
  std::vector<Alias> aliases;

private:
  struct Value {
    Name name;
    TypeId type;
    NodeId producer;
    /// Among its node's results, or among the parameters.
    std::uint32_t position;
  };

  TypeId intern(const Type &type);
  [[noreturn]] static void failUntyped();

  std::vector<Parameter> parameters_;
  StableVector<Node> nodes_;
  StableVector<Value> values_;
  StableVector<Type> types_;
  HashIndex typeIndex_;
  bool changed_ = true;
};

/// A `T` for each value or node of a graph, as large as the graph was when the table was made.
template <class Key, class T> class IdTable {
public:
  explicit IdTable(const Graph &graph, const T &initial = T{})
      : entries_(std::is_same_v<Key, ValueId> ? graph.valueCount() : graph.nodes().size(),
                 initial) {}
  T &operator[](Key key) { return entries_[key.index]; }
  const T &operator[](Key key) const { return entries_[key.index]; }

private:
  llvm::SmallVector<T, 0> entries_;
};
template <class T> using ValueTable = IdTable<ValueId, T>;
template <class T> using NodeTable = IdTable<NodeId, T>;

/// Where a node of the region came from.
inline const Location &locationIn(const Region &region, const Node &node) {
  return region.locations ? (*region.locations)[node.id.index] : node.location;
}

/// For messages: "MatMul at node '/fc/Gemm'", or just the op if it has no location.
std::string describe(const Node &node);

} // namespace gradfuse
