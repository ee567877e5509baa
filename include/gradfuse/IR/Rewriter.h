#pragma once

#include "gradfuse/IR/Builder.h"

namespace gradfuse {

/// Builds a new graph from an old one, which is how every pass works:
///
///   Rewriter rewriter(graph);
///   for (const Node &node : graph.nodes())
///     if (node.op == Op::Square)
///       rewriter.replace(node, {rewriter.at(node).create(Op::Mul, ...)});
///     else
///       rewriter.keep(node);
///   graph = rewriter.finish();
///
/// The new graph starts with the header and parameters of the old one.
class Rewriter {
public:
  explicit Rewriter(const Graph &source);

  const Graph &source() const { return source_; }
  Graph &target() { return target_; }
  Builder &builder() { return builder_; }
  /// The builder, with the location of the old `node` for what it makes next.
  Builder &at(const Node &node);

  /// What an old value has become. It must have become something.
  Expr operator[](ValueId old);
  Exprs operator[](ValuesRef old);
  bool isMapped(ValueId old) const { return static_cast<bool>(mapped_[old]); }

  /// A new result that has no name takes the old one's.
  void map(ValueId old, ValueId replacement);
  void replace(const Node &node, ValuesRef results);
  /// Copies the node with its types, and returns the copy.
  const Node &keep(const Node &node);
  /// The same with another operation, or other operands from the new graph.
  const Node &keep(const Node &node, Operation operation, ValuesRef operands);
  /// One more copy. Unlike keep(), this leaves the node's results what they were to other readers.
  const Node &repeat(const Node &node, ValuesRef operands);

  /// Carries over outputs and aliases, before any that were added to target().
  Graph finish();

private:
  const Graph &source_;
  Graph target_;
  Builder builder_;
  ValueTable<ValueId> mapped_;
};

/// What becomes of the nodes that a rewrite has bypassed.
enum class DeadNodes : std::uint8_t { Remove, Keep };

/// The sweep of every local rewrite. Each node that `matches` is replaced by the results of
/// `rewrite`, which is called right after `matches` and may return nothing to keep the node. A
/// graph without a match is not copied.
void rewriteWhere(Graph &graph, llvm::function_ref<bool(const Node &)> matches,
                  llvm::function_ref<Exprs(Rewriter &, const Node &)> rewrite,
                  DeadNodes dead = DeadNodes::Remove);

/// Runs `pass` on a copy of each region of the graph's If and While nodes, not on the graph itself.
/// The copy has the graph's target and stage while the pass runs.
void transformBlocks(Graph &graph, llvm::function_ref<void(Graph &)> pass);

/// The expansion of a composite op, as a graph whose parameters are the operands in the default
/// layout. Composite ops inside it are expanded too, so that it holds only primitives.
Graph expansionOf(const Operation &operation, llvm::ArrayRef<Type> operands);

} // namespace gradfuse
