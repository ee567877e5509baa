// Appends nodes to a graph. Math.h has operators and named functions on top of it.
#pragma once

#include "gradfuse/IR/Graph.h"

#include <llvm/ADT/STLFunctionalExtras.h>

namespace gradfuse {

/// A value together with the builder that can go on from it.
class Expr {
public:
  Expr() = default;
  Expr(Builder &builder, ValueId value) : builder_(&builder), value_(value) {}

  operator ValueId() const { return value_; }
  explicit operator bool() const { return static_cast<bool>(value_); }
  ValueId id() const { return value_; }
  Builder &builder() const { return *builder_; }

  /// These infer the type if that has not happened yet.
  const Type &type() const;
  DType dtype() const { return type().dtype; }
  const Shape &shape() const { return type().shape; }
  std::int64_t rank() const { return type().rank(); }
  std::int64_t dim(std::int64_t axis) const { return type().dim(axis); }

private:
  Builder *builder_ = nullptr;
  ValueId value_;
};

Values idsOf(llvm::ArrayRef<Expr> exprs);

enum class Inference : std::uint8_t {
  Immediate, ///< Each node gets its types as it is made.
  Lazy,      ///< A node gets its types when something asks for one of them, or for a user's.
};

class Builder {
public:
  /// Fills a region: given its parameters, returns its results.
  using Block = llvm::function_ref<Exprs(Builder &build, llvm::ArrayRef<Expr> parameters)>;

  explicit Builder(Graph &graph, Inference inference = Inference::Immediate)
      : graph_(graph), inference_(inference) {}
  Builder(const Builder &) = delete;
  Builder &operator=(const Builder &) = delete;

  Graph &graph() const { return graph_; }
  Expr operator()(ValueId value) { return {*this, value}; }
  Exprs exprs(ValuesRef values);

  Expr parameter(Name name, const Type &type, Parameter parameter = {});
  Expr constant(Literal value);
  Expr splat(DType dtype, Shape shape, double value);
  Expr scalar(DType dtype, double value) { return splat(dtype, {}, value); }

  /// Returns the first result.
  Expr create(Op op, ValuesRef operands, Attrs attrs = {});
  Exprs createAll(Operation operation, ValuesRef operands);
  /// With the caller's result types, which is how a result gets a layout. Nothing is inferred.
  Exprs createTyped(Operation operation, ValuesRef operands, llvm::ArrayRef<Type> results);

  /// A region whose parameters have the given types. It keeps only what its results need.
  Region region(llvm::ArrayRef<Type> parameters, Block block);
  Exprs ifElse(ValueId condition, ValuesRef operands, Block thenBlock, Block elseBlock);
  Exprs whileLoop(ValuesRef operands, Block condition, Block body);

  /// Copies what `body`'s outputs, aliases and in-place writes need, with `arguments` for its
  /// parameters; one that is not read may be null. Types that `body` has are kept, and a node
  /// without a location takes the builder's.
  ///
  /// The copy is in depth-first order. C++ leaves the order of `a * b + c * d` to the compiler, so
  /// code that nests calls builds a graph of its own, which is then inlined.
  Exprs inlineGraph(const Graph &body, ValuesRef arguments);

  /// Infers what is missing with a worklist, not by recursion.
  const Type &type(ValueId value);
  Types types(ValuesRef values);
  void inferAll();
  /// How many nodes this builder has run a type rule for, those in its regions included.
  std::size_t inferenceCount() const { return inferenceCount_; }

  /// Given to each new node.
  Location location;

private:
  void infer(const Node &node);

  Graph &graph_;
  Inference inference_;
  std::size_t inferenceCount_ = 0;
};

} // namespace gradfuse
