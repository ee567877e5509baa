// Notices the step in which training diverges.
#pragma once

#include "Executable.h"

namespace gradfuse {

/// The worst kind of number in a tensor.
enum class Flaw : std::uint8_t { None, Infinity, NaN };
Flaw flawOf(const Tensor &tensor);

/// A result of a step that should have been finite.
struct Divergence {
  /// That of an output, or else of a weight.
  std::string name;
  bool isWeight = false;
  Flaw flaw = Flaw::None;
};

/// A gradient goes straight into its update, so one that is not finite shows in its weight.
class DivergenceWatch {
public:
  /// The weights of `executable` must be set. One that holds an infinity now may keep it.
  explicit DivergenceWatch(const Executable &executable);

  /// Looks at the loss, the gradients and the written weights of the last step. All ranks must call
  /// this, and all get the first finding of any.
  std::optional<Divergence> look(const Ranks &ranks) const;

private:
  /// `tensor` counts the ports and then the outputs.
  struct Finding {
    std::size_t tensor = 0;
    Flaw flaw = Flaw::None;
  };
  Finding lookAtOwn() const;

  const Executable &executable_;
  std::vector<std::size_t> outputs_;
  /// Each written weight, and the worst that it may hold.
  std::vector<std::pair<std::size_t, Flaw>> weights_;
  /// Both of those, as areSurelyFinite() counts them.
  std::vector<std::size_t> watched_;
  /// The output that says whether --loss-scale has skipped the step.
  std::optional<std::size_t> overflow_;
};

} // namespace gradfuse
