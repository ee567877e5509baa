// The loop nests of a finished body, found as they were while it was clustered.
#pragma once

#include "Cost/LoopNest.h"

namespace gradfuse::fusion {

/// The steps of a body, whose first tensors are its parameters.
class BodySteps {
public:
  /// Whether the results that the body assigns to a parameter count as writes in place.
  enum class Writes : std::uint8_t { AsResults, InPlace };

  /// `recipe` and `node` must outlive this.
  BodySteps(const Recipe &recipe, const Node &node, Writes writes = Writes::AsResults);

  /// The nest that computes all results.
  LoopNest nest(const DeviceFacts &facts, const FusionRules *rules = nullptr) const;
  /// The nest of each part of a Fused node, of which there is one without parallel fusion.
  std::vector<LoopNest> partNests(const DeviceFacts &facts,
                                  const FusionRules *rules = nullptr) const;

private:
  LoopNest nestOf(const DeviceFacts &facts, const FusionRules *rules,
                  llvm::function_ref<bool(std::size_t)> isWanted) const;
  Steps stepsFor(std::vector<bool> needed) const;

  const Node &node_;
  StepGraph graph_;
  llvm::SmallVector<TensorId> results_;
};

/// Nothing for a given kernel that has an op or a write of which Fusion knows no loop.
std::optional<Recipe> recipeOfKernel(const Node &fused);

} // namespace gradfuse::fusion
