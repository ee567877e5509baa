// What the inputs hold in each step.
#pragma once

#include "Data/Given.h"
#include "Executable.h"

namespace gradfuse {

/// The rows of the data set that one step takes.
struct Batch {
  std::vector<std::int64_t> rows;
  /// In a partial batch, the rows after these only fill it up.
  std::size_t realRows = 0;
};

/// The given rows of a tensor, in that order.
Literal takeRows(const Literal &tensor, llvm::ArrayRef<std::int64_t> rows);

class Feed {
public:
  /// Sorts the inputs into those that repeat, data sets and schedules. Refuses what does not fit.
  Feed(const StepInterface &step, const GivenTensors &given, const RunOptions &options);

  /// Without a data set these are zero, and a batch has no rows.
  std::int64_t rows() const { return rows_; }
  std::int64_t batchSize() const { return batchSize_; }
  std::int64_t droppedRows() const { return dropsRemainder_ && rows_ > 0 ? rows_ % batchSize_ : 0; }

  std::int64_t stepsPerEpoch() const;
  /// A hash that tells this sequence of batches from others; nothing if all steps are the same.
  std::optional<std::uint64_t> fingerprint() const;

  /// Sets every input of the executable. Steps count from the first one on this data, across runs.
  Batch load(std::int64_t step, Executable &executable);

private:
  enum class Pace : std::uint8_t {
    Repeats,
    RowsOfBatch,
    ValuePerStep, ///< A list for a scalar, such as the learning rate.
  };
  struct Source {
    std::size_t port;
    /// Unless it repeats, it keeps the dtype of its file, and each batch is converted.
    Literal data;
    Pace pace;
  };

  Source sourceOf(std::size_t index, const Port &port, const Literal &given, bool scoresRows);
  void joinDataSet(const Port &port, std::int64_t rows);
  Batch batchOf(std::int64_t step);

  bool dropsRemainder_;
  std::optional<std::int64_t> shuffleSeed_;
  std::vector<Source> sources_;
  std::int64_t rows_ = 0, batchSize_ = 0;
  std::string firstDataInput_;
  /// The order of the rows in one epoch.
  std::vector<std::int64_t> order_;
  std::int64_t orderedEpoch_ = -1;
};

} // namespace gradfuse
