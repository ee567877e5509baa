// What the rows of the op table mean for one node.
#pragma once

#include "gradfuse/IR/NodeKinds.h"
#include "gradfuse/Target/OpTable.h"

namespace gradfuse::target {

/// A layout for each slot of a kernel: its operands, then its results.
using Layouts = llvm::SmallVector<Layout, 4>;
using RowRefs = llvm::SmallVector<const Row *, 4>;

/// A neighbour's layout, for the slot that it meets.
struct Hint {
  std::size_t slot = 0;
  Layout layout{};
};

struct NodeRows {
  NodeRows(const Graph &graph, const Node &node, const OpTable &table);

  std::size_t operandCount() const { return node.operands.size(); }
  const Type &result() const { return types[operandCount()]; }

  /// An operand that the row does not list is plain, and of any type.
  const Cell &cell(const Row &row, std::size_t slot) const;
  bool hasDTypesOf(const Row &row) const;
  /// The row's layouts, with what it leaves open taken from the hint. Nothing if the op cannot
  /// work in them at these shapes.
  std::optional<Layouts> layoutsOf(const Row &row, const Hint &hint = {}) const;
  /// The rows that can run the node with its dtypes; only float32 twins if there are some.
  RowRefs usableRows() const;
  /// Whether no usable row forces a format other than the default on the node.
  bool canBePlain() const;
  /// The row for the node's dtypes and layouts as they are, or null.
  const Row *currentRow() const;

  const Graph &graph;
  const Node &node;
  const OpEntry &entry;
  /// Of each slot.
  llvm::SmallVector<Type, 4> types;
};

/// Whether the op's rows depend on the values of its operands, and not only on its kind.
bool rowsDependOnValues(Op op);

/// Remembers a fact that follows from a node's rows, for all nodes of its kind.
template <class T> class RowCache {
public:
  explicit RowCache(const Graph &graph) : byKind_(graph) {}

  template <class Compute> T &get(const Node &node, Compute compute) {
    return rowsDependOnValues(node.op) ? single_.append(compute()) : byKind_.get(node, compute);
  }

private:
  KindCache<T> byKind_;
  StableVector<T> single_;
};

/// Whether the node launches a library kernel on the AI Core, and so needs a row.
bool needsRow(const Node &node);
/// Whether it needs one and has none for its types. Lowered types are beyond the table.
bool lacksRow(const Graph &graph, const Node &node, const OpTable &table);
/// Whether the node's layouts and types were settled before selection, which then leaves it alone.
bool isPinned(const Graph &graph, const Node &node);
/// Whether the table has a TransData for that dtype and pair of formats.
bool hasTransData(const OpTable &table, DType dtype, Format from, Format to);

} // namespace gradfuse::target
