// --validate: scores held-out data on the evaluation entries, between the steps of training.
#pragma once

#include "Data/Loss.h"
#include "Data/Scores.h"

namespace gradfuse {

/// `step` with its first evaluation entry selected. `flag` is what needs one.
StepInterface evaluationOf(StepInterface step, std::string_view flag);

class Validation {
public:
  Validation(const StepInterface &step, const RunOptions &options, const Ranks &ranks,
             const Diagnostics &diagnostics);
  Validation(const Validation &) = delete;

  const GivenTensors &given() const { return given_; }
  /// Leaves the weights, the state and the selected entry as they were, but not the inputs.
  ValidationScore score(Executable &executable);

private:
  LossTotal run(const Batch &batch, std::int64_t step, Executable &executable) const;

  RunOptions options_;
  GivenTensors given_;
  std::optional<Feed> feed_;
  std::optional<Accuracy> accuracy_;
};

} // namespace gradfuse
