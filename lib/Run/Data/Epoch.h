// Which rows of a data set go into which batch.
#pragma once

#include "gradfuse/IR/Type.h"

#include <optional>
#include <vector>

namespace gradfuse {

/// The sizes of an epoch's batches: the largest while it fits, and then smaller ones that leave out
/// as few rows as they can.
Ints sizesOfBatches(std::int64_t rows, IntsRef compiledSizes);

struct RowOrder {
  std::optional<std::int64_t> shuffleSeed;
  /// If not empty, each row's compiled length. Rows of one length then share batches.
  Ints lengths{};
};

/// The rows of each batch. If `sizes` add up to more than there are rows, the last batch is filled
/// up with the first rows.
std::vector<std::vector<std::int64_t>> batchesOfEpoch(std::int64_t epoch, std::int64_t rows,
                                                      IntsRef sizes, const RowOrder &order);

} // namespace gradfuse
