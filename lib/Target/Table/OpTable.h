// A target's op table, as data. Kernel.h says what a row means for one node.
#pragma once

#include "gradfuse/Target/Target.h"

namespace gradfuse::target {

/// What a row asks of one slot.
struct Cell {
  /// Unset for any.
  std::optional<DType> dtype{};
  /// Unset if it follows the neighbours.
  std::optional<Format> format = Format::Default;
  ReshapeType reshapeType{};
};
using Cells = llvm::SmallVector<Cell, 4>;

struct Row {
  Cells inputs{}, outputs{};
  /// The device has no such library kernel, but a fused kernel can do the work.
  bool fusedOnly = false;
  /// The float32 twin of a float16 row, which --precision=fp32 adds and prefers.
  bool isTwin = false;
  /// Any types in the default format, for a node that no other row fits. Not on Ascend.
  bool isFallback = false;
};

struct OpEntry {
  void add(Row row);

  std::vector<Row> rows{};
  /// The slots that take any number of tensors.
  std::optional<std::size_t> tupleInput{}, tupleOutput{};
  /// Whether a row names a format other than the default.
  bool listsFormats = false;
  /// In-place writes that an op-info file declares.
  Refs refs{};
};

class OpTable {
public:
  /// The built-in rows, then those of the op-info files, as the precision and level see them.
  OpTable(TargetKind kind, const TargetOptions &options);

  const OpEntry &operator[](Op op) const { return entries_[static_cast<std::size_t>(op)]; }
  OpEntry &operator[](Op op) { return entries_[static_cast<std::size_t>(op)]; }

private:
  std::vector<OpEntry> entries_;
};

/// The content of AscendOps.txt and CpuOps.txt.
std::string_view ascendOpsText();
std::string_view cpuOpsText();

/// Reads a JSON file in the schema that docs/targets.md describes.
void readOpInfoFile(const std::string &path, std::string_view text, OpTable &table);

} // namespace gradfuse::target
