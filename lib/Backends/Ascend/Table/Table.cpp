// The op table of the AI Core: the built-in rows, then those of the user's op-info files.
#include "Ascend.h"

#include <llvm/ADT/STLExtras.h>

namespace gradfuse::target::ascend {
namespace {

const OpTable &builtInTable() {
  static const OpTable table(
#include "AscendOps.inc"
  );
  return table;
}

void addFloat32Twins(OpEntry &entry) {
  const std::size_t count = entry.rows.size();
  for (std::size_t index = 0; index < count; ++index) {
    Row twin = entry.rows[index];
    for (Cell &cell : llvm::concat<Cell>(twin.inputs, twin.outputs))
      if (cell.dtype == DType::Float16) {
        cell.dtype = DType::Float32;
        twin.isTwin = true;
      }
    if (twin.isTwin)
      entry.rows.push_back(std::move(twin));
  }
}

} // namespace

OpTable makeOpTable(const TargetOptions &options) {
  constexpr int firstLevelThatFusesUpdates = 2;
  OpTable table = builtInTable();
  for (std::size_t index = 0; index < options.opInfoFiles.size(); ++index)
    readOpInfoFile(options.opInfoFiles[index], options.opInfoTexts.at(index).view(), table);
  for (OpEntry &entry : table.entries()) {
    if (options.level < firstLevelThatFusesUpdates)
      llvm::erase_if(entry.rows, [](const Row &row) { return row.fusedOnly; });
    if (options.precision != Precision::Mixed)
      addFloat32Twins(entry);
  }
  return table;
}

std::string_view support(Op op) {
  if (op == Op::Fused)
    return "kernel";
  if (op == Op::SparseSoftmaxCrossEntropyWithLogits || isRandom(op) || isAttention(op) ||
      op == Op::StopGradient || op == Op::CustomGradient)
    return "rewritten";
  return builtInTable()[op].rows.empty() ? "AI CPU" : "AI Core";
}

} // namespace gradfuse::target::ascend
