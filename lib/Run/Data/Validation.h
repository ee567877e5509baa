// --validate: scores held-out data on the evaluation entries, between the steps of training.
#pragma once

#include "Data/Scores.h"

namespace gradfuse {

/// `step` with its first evaluation entry selected. `flag` is what needs one.
StepInterface evaluationOf(StepInterface step, std::string_view flag);

/// How many terms a loss of --loss has in the loaded batch: the labels that count, or else the
/// rows.
std::int64_t termsOfLoss(const Executable &executable, const Batch &batch);

class Validation {
public:
  Validation(const StepInterface &step, const RunOptions &options, const Diagnostics &diagnostics);
  Validation(const Validation &) = delete;

  const GivenTensors &given() const { return given_; }
  /// Leaves the weights, the state and the selected entry as they were, but not the inputs.
  ValidationScore score(Executable &executable);

private:
  /// A loss times the number of terms that it is the mean of, and that number.
  struct Total {
    double sum = 0, terms = 0;
  };
  Total run(const Batch &batch, std::int64_t step, Executable &executable) const;

  RunOptions options_;
  GivenTensors given_;
  std::optional<Feed> feed_;
  std::optional<Accuracy> accuracy_;
};

} // namespace gradfuse
