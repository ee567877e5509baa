// Which entry each step runs, and what its inputs hold.
#pragma once

#include "Data/Checkpoint.h"
#include "Data/Epoch.h"
#include "Data/Intake.h"
#include "Ranks/Ranks.h"

namespace gradfuse {

/// The rows of the data set that one step takes, on all ranks together. Rank r has the r-th part.
struct Batch {
  std::vector<std::int64_t> rows;
  /// In a partial batch, the rows after these only fill it up.
  std::size_t realRows = 0;
  /// A position in Feed::intakes().
  std::size_t intake = 0;
};

class Feed {
public:
  /// Uses the entries that train or evaluate as the selected one does. Refuses what none takes.
  Feed(const StepInterface &step, const GivenTensors &given, const RunOptions &options,
       const Ranks &ranks, const Diagnostics &diagnostics);

  const Ranks &ranks() const { return ranks_; }

  /// Without a data set these are zero, and a batch has no rows.
  std::int64_t rows() const { return intakes_.front().rows; }
  std::int64_t droppedRows() const;
  /// The entries that the batches may take, and their sizes of a batch on all ranks together.
  llvm::ArrayRef<Intake> intakes() const { return intakes_; }
  Ints compiledSizes() const { return compiledSizesOn(ranks_.count()); }

  std::int64_t stepsPerEpoch() const;
  /// The first step on this data; nothing if all steps are the same.
  std::optional<DataPosition> top() const;
  /// Where to go on after a checkpoint, or nothing if that has come through other data.
  std::optional<DataPosition> resume(const DataPosition &saved,
                                     const Diagnostics &diagnostics) const;

  /// Steps count from the first one on this data, across runs.
  Batch batchOf(std::int64_t step);
  /// This rank's part of the rows.
  llvm::ArrayRef<std::int64_t> ownRows(const Batch &batch) const;
  /// Selects the batch's entry, and sets each of its inputs.
  void load(const Batch &batch, std::int64_t step, Executable &executable) const;

  /// The shape of this rank's part of a given tensor that has the data set's rows, and that part
  /// itself. Its second axis is cut if it is as long as the mask's.
  Shape shapeOfBatch(const Shape &given, const Intake &intake) const;
  Literal take(const Literal &given, const Batch &batch) const;

private:
  void findIntakes(const StepInterface &step, const GivenTensors &given, bool takesFewerRows);
  void chooseIntakes(const StepInterface &step, const GivenTensors &given);
  Ints compiledSizesOn(std::int64_t ranks) const;
  /// A hash that tells the sequence of batches on so many ranks from others.
  std::optional<std::uint64_t> fingerprintOn(std::int64_t ranks) const;
  /// The shortest compiled length that holds the row.
  std::int64_t lengthOfRow(std::int64_t row) const;

  const Ranks &ranks_;
  std::optional<Trim> trim_;
  /// By length, and then by the size of a batch.
  std::vector<Intake> intakes_;
  /// The size of each batch of an epoch.
  Ints sizes_;
  RowOrder order_;
  std::vector<std::vector<std::int64_t>> batches_;
  std::int64_t orderedEpoch_ = -1;
};

} // namespace gradfuse
