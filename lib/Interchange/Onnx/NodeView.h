// What the importer of one op sees of an ONNX node. Every accessor refuses what is missing or of
// the wrong kind, and the caller adds the node's op and name to any error.
#pragma once

#include "Common/Building.h"

namespace gradfuse::onnx {

using namespace importing;

struct Attribute;
struct ModelNode;
struct ModelGraph;
struct NodeFacts;
class Scope;

/// What a name stands for. A sequence exists only while importing, as a list of tensors.
struct Binding {
  Binding() = default;
  Binding(Expr value) : tensor(value) {}
  static Binding ofSequence(Exprs elements);
  static Binding ofQuantized(Expr integers, Expr levels);

  /// The levels, or for other integers their values as float32.
  Expr asLevels() const { return levels ? levels : cast(tensor, DType::Float32); }

  /// Null for a sequence, and for an optional value that is absent.
  Expr tensor;
  /// Beside integers that come from a quantizer, as Ops/Levels.h explains. Otherwise null.
  Expr levels;
  std::shared_ptr<const Exprs> sequence;
};
using Bindings = llvm::SmallVector<Binding, 2>;

class NodeView {
public:
  NodeView(Scope &scope, const ModelNode &node) : scope_(scope), node_(node) {}

  /// The same node on float32 levels in place of those inputs, which are a mask of bits. The last
  /// bit stands for all later inputs too.
  NodeView onLevels(std::uint64_t inputs) const;

  std::string_view opType() const;
  /// The version of the default operator set that the node is written in.
  std::int64_t opset() const;
  Builder &builder() const;
  Scope &scope() const { return scope_; }
  const NodeFacts &facts() const;

  std::size_t inputCount() const;
  bool has(std::size_t input) const;
  Expr input(std::size_t index) const;
  /// Null if the input is left out.
  Expr optionalInput(std::size_t index) const { return has(index) ? input(index) : Expr(); }
  /// Also refuses another rank.
  Expr input(std::size_t index, std::int64_t rank) const;
  Expr inputOfRankAtLeast(std::size_t index, std::int64_t rank) const;
  Exprs inputs() const;
  Binding binding(std::size_t index) const;

  /// The value of an input that must be known at compile time, because it decides a shape or
  /// stands for an attribute. One that depends on data is refused.
  Literal constant(std::size_t index) const;
  Ints constantIntegers(std::size_t index) const;
  std::vector<double> constantReals(std::size_t index) const;
  /// These also refuse more than one element.
  std::int64_t constantInteger(std::size_t index) const;
  double constantReal(std::size_t index) const;
  /// A list that later opsets moved from an attribute to an input. Empty if it is neither.
  Ints listFrom(std::string_view attribute, std::size_t index) const;

  std::size_t outputCount() const;
  /// Whether the node names that output.
  bool wants(std::size_t output) const;
  bool givesOutputOfModel() const;

  /// These refuse a node that uses what its importer lacks. The input's name may be empty.
  void refuseInput(std::size_t index, std::string_view name) const;
  void refuseFlag(std::string_view name) const;
  /// The names stand between spaces.
  void refuseAttributesBut(std::string_view names) const;

  bool hasAttribute(std::string_view name) const { return find(name) != nullptr; }
  std::int64_t integer(std::string_view name) const;
  std::int64_t integer(std::string_view name, std::int64_t otherwise) const;
  bool flag(std::string_view name, bool otherwise = false) const;
  double real(std::string_view name, double otherwise) const;
  std::string_view text(std::string_view name) const;
  std::string_view text(std::string_view name, std::string_view otherwise) const;
  /// A string that must be one of `choices`. The first is the default.
  std::string_view choice(std::string_view name, llvm::ArrayRef<std::string_view> choices) const;
  /// An empty list counts as a missing one.
  Ints integers(std::string_view name, IntsRef otherwise = {}) const;
  /// These two are empty if the attribute is missing.
  std::vector<double> reals(std::string_view name) const;
  std::vector<std::string_view> texts(std::string_view name) const;
  /// An integer that names an ONNX element type.
  DType dtype(std::string_view name) const;
  DType dtype(std::string_view name, DType otherwise) const;
  /// The integer `axis`, normalized for that rank.
  std::int64_t axis(std::int64_t rank, std::int64_t otherwise) const;
  Literal tensor(std::string_view name) const;
  const ModelGraph &graph(std::string_view name) const;

private:
  const Attribute *find(std::string_view name) const;
  const Attribute &require(std::string_view name) const;
  Literal singleConstant(std::size_t index) const;

  Scope &scope_;
  const ModelNode &node_;
  std::uint64_t inputsAsLevels_ = 0;
};

} // namespace gradfuse::onnx
