// An op table lists the types and formats that a device's library kernels take. Each op has rows,
// and a row has a cell for each slot, that is, each operand and result.
// NodeRows.h says what a row means for one node.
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
  /// Any types in the default format, for a node that no other row fits.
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
  /// Parses a built-in table, in the notation that AscendOps.txt explains.
  explicit OpTable(std::string_view text = {});

  /// Lets every op that no row fits run in the default format, whatever its types.
  OpTable withFallbackRows() &&;

  llvm::MutableArrayRef<OpEntry> entries() { return entries_; }
  const OpEntry &operator[](Op op) const { return entries_[static_cast<std::size_t>(op)]; }
  OpEntry &operator[](Op op) { return entries_[static_cast<std::size_t>(op)]; }

private:
  std::vector<OpEntry> entries_;
};

} // namespace gradfuse::target
