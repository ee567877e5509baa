// What a run gathers over its steps. A row that is met again replaces what was gathered for it.
#pragma once

#include "Data/Feed.h"

namespace gradfuse {

/// Gathers outputs for --collect. An output that has the batch as its first dim is gathered by row,
/// in the order of the data. Any other is stacked step by step. Without a data set, only scalars
/// are.
class Collector {
public:
  Collector(const StepInterface &step, const Feed &feed, llvm::ArrayRef<std::string> globs);

  void add(const Executable &executable, const Batch &batch);
  /// Replaces the last step's value of each collected output.
  void finish(LiteralMap &results) const;

private:
  struct Series {
    std::size_t output;
    std::string name;
    /// The type of one piece.
    Type type;
    bool byRow;
    /// The bytes of each piece, by its row or its step.
    std::map<std::int64_t, std::string> pieces{};
  };
  std::vector<Series> series_;
};

/// Counts the right predictions, for --metric=accuracy.
class Accuracy {
public:
  /// Scores the first output that fits the labels, a collected one if there is any.
  Accuracy(const StepInterface &step, const Feed &feed, const LiteralMap &given,
           llvm::ArrayRef<std::string> collected);

  void add(const Executable &executable, const Batch &batch);
  double result() const;

private:
  struct Tally {
    std::int64_t right = 0, counted = 0;
  };

  bool adopt(std::size_t output, const Type &type, const Shape &labels);
  /// Whether the prediction matches the label; nothing if the label is to be ignored.
  std::optional<bool> isRight(const Literal &logits, const Literal &labels, std::int64_t at) const;

  Literal labels_;
  std::size_t output_ = 0;
  /// The logits as [outer, classes, inner]. One class stands for a yes or no.
  std::int64_t classes_ = 1, inner_ = 1;
  std::vector<Tally> tallies_;
};

} // namespace gradfuse
