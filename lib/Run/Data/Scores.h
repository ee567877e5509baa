// What a run gathers over its steps. A row that is met again replaces what was gathered for it.
// All ranks must make the same calls, and each gets the results of all.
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
  /// The collected outputs, and the others as the last step, on that batch, has left them.
  LiteralMap results(const Executable &executable, const Batch &last) const;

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
  static Series seriesOf(std::size_t output, const StepInterface &step, const Feed &feed,
                         bool sumsRows);

  const Ranks &ranks_;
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

  /// An output as [outer, classes, inner]. One class stands for a yes or no.
  struct Logits {
    std::size_t output;
    std::int64_t classes = 1, inner = 1;

    /// Whether the prediction matches the label; nothing if the label is to be ignored.
    std::optional<bool> isRight(const Literal &values, std::int64_t at, const Literal &labels,
                                std::int64_t labelAt) const;
  };

  static Logits findLogits(const StepInterface &step, const EntryInterface &entry,
                           const Shape &labels, llvm::ArrayRef<std::string> collected);
  static std::optional<Logits> asLogits(std::size_t output, const Type &type, const Shape &labels);

  const Feed &feed_;
  Literal labels_;
  bool isShifted_ = false;
  /// For each of the feed's intakes.
  std::vector<Logits> logits_;
  std::vector<Tally> tallies_;
};

} // namespace gradfuse
