#include "gradfuse/Target/NodeRows.h"

#include "gradfuse/Target/FormatRules.h"

#include <llvm/ADT/STLExtras.h>

namespace gradfuse::target {
namespace {

/// The cell of tensor `index` among `count`, where a tuple slot takes all that the others leave.
const Cell &cellAt(const Cells &cells, std::optional<std::size_t> tupleSlot, std::size_t index,
                   std::size_t count) {
  static constexpr Cell unlisted{};
  if (tupleSlot && index > *tupleSlot && count > cells.size())
    index -= std::min(index - *tupleSlot, count - cells.size());
  return index < cells.size() ? cells[index] : unlisted;
}

Layout slotLayout(const Cell &cell, const Type &type, const Type &hinted) {
  Layout layout{cell.format.value_or(hinted.layout.format)};
  if (layout.isDefault() || type.rank() == 0)
    return {};
  if (layout.format == hinted.layout.format && type.rank() == hinted.rank()) {
    layout.reshapeType = hinted.layout.reshapeType;
    layout.groups = type.shape == hinted.shape ? hinted.layout.groups : 1;
  }
  if (!cell.reshapeType.empty() && takesReshapeType(type, layout.format, cell.reshapeType))
    layout.reshapeType = cell.reshapeType;
  return layout;
}

} // namespace

NodeRows::NodeRows(const Graph &graph, const Node &node, const OpTable &table)
    : graph(graph), node(node), entry(table[node.op]) {
  for (const ValueId operand : node.operands)
    types.push_back(graph.type(operand));
  for (std::size_t index = 0; index < node.resultCount; ++index)
    types.push_back(graph.type(node.result(index)));
}

const Cell &NodeRows::cell(const Row &row, std::size_t slot) const {
  return slot < operandCount()
             ? cellAt(row.inputs, entry.tupleInput, slot, operandCount())
             : cellAt(row.outputs, entry.tupleOutput, slot - operandCount(), node.resultCount);
}

bool NodeRows::hasDTypesOf(const Row &row) const {
  for (std::size_t slot = 0; slot < types.size(); ++slot)
    if (cell(row, slot).dtype.value_or(types[slot].dtype) != types[slot].dtype)
      return false;
  return true;
}

std::optional<Layouts> NodeRows::layoutsOf(const Row &row, const Hint &hint) const {
  if (types.empty())
    return Layouts();
  const Type hinted = types[hint.slot].with(hint.layout);
  Layouts layouts;
  for (std::size_t slot = 0; slot < types.size(); ++slot)
    layouts.push_back(slotLayout(cell(row, slot), types[slot], hinted));
  if (!allDefault(layouts) && !applyFormatRules(*this, layouts))
    return std::nullopt;
  return layouts;
}

RowRefs NodeRows::usableRows() const {
  RowRefs rows;
  for (const Row &row : entry.rows)
    if ((!row.isFallback || rows.empty()) && hasDTypesOf(row) && layoutsOf(row))
      rows.push_back(&row);
  if (!rows.empty() && rows.back()->isTwin)
    llvm::erase_if(rows, [](const Row *row) { return !row->isTwin; });
  return rows;
}

bool NodeRows::canBePlain() const {
  const RowRefs rows = usableRows();
  return rows.empty() ||
         llvm::any_of(rows, [&](const Row *row) { return allDefault(*layoutsOf(*row)); });
}

const Row *NodeRows::currentRow() const {
  Layouts current;
  Hint hint;
  for (const Type &type : types) {
    if (hint.layout.isDefault())
      hint = {current.size(), type.layout};
    current.push_back(type.layout);
  }
  const auto fits = [&](const Row &row) {
    if (!hasDTypesOf(row))
      return false;
    if (node.op == Op::TransData)
      return cell(row, 0).format == current[0].format && cell(row, 1).format == current[1].format;
    return layoutsOf(row, hint) == current;
  };
  const auto found = llvm::find_if(entry.rows, fits);
  return found == entry.rows.end() ? nullptr : &*found;
}

bool needsRow(const Node &node) {
  return node.op != Op::Constant && node.op != Op::Fused && !isView(node) &&
         !node.attrs.get(attr::aiCpu);
}

bool lacksRow(const Graph &graph, const Node &node, const OpTable &table) {
  // A collective moves buffers, so each of its tensors may have any layout.
  if (!needsRow(node) || isCollective(node.op))
    return false;
  const NodeRows kernel(graph, node, table);
  return llvm::none_of(kernel.types, [](const Type &type) { return type.layout.lowered; }) &&
         kernel.currentRow() == nullptr;
}

bool isPinned(const Graph &graph, const Node &node) {
  if (node.op == Op::Fused || node.op == Op::TransData || node.op == Op::Reformat)
    return true;
  return llvm::any_of(node.operands, [&](ValueId id) { return graph.type(id).layout.lowered; }) ||
         llvm::any_of(node.results(),
                      [&](ValueId id) { return graph.type(id).layout != Layout{}; });
}

bool hasTransData(const OpTable &table, DType dtype, Format from, Format to) {
  return llvm::any_of(table[Op::TransData].rows, [&](const Row &row) {
    return !row.inputs.empty() && !row.outputs.empty() && row.inputs[0].dtype == dtype &&
           row.inputs[0].format == from && row.outputs[0].format == to;
  });
}

} // namespace gradfuse::target
