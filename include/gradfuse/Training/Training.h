// The bprop stage: from a forward graph to a training step.
//
// A *variable* is an input or weight that gets a gradient. An optimizer's *state* is what it keeps
// from one step to the next, such as Adam's moments.
#pragma once

#include "gradfuse/IR/Pass.h"
#include "gradfuse/Training/Adapter.h"
#include "gradfuse/Training/Options.h"

namespace gradfuse {

struct TrainingReport {
  std::vector<Adapter> adapters;
  std::vector<std::string> variables;
  /// How many elements the variables have in all.
  std::int64_t variableElements = 0;
  /// The float weights that are no variables.
  std::int64_t untrainedWeights = 0;
  /// The model of --loss-graph, as it was imported.
  std::optional<Graph> lossGraph;
  AutodiffReport autodiff;
};

using TrainingContext = PassContext<TrainingOptions, TrainingReport>;

llvm::ArrayRef<Pass<TrainingContext>> bpropPasses();

/// Adds a *probe* to each inner tensor that a derivative is taken by: zeros that no pass sees
/// through. A rewrite may bypass the tensor, but the probe's gradient remains the tensor's. So this
/// runs before all other passes.
void insertProbes(Graph &graph, llvm::ArrayRef<Derivative> derivatives);

/// Replaces each Attention and its gradient by products, a Softmax and a Dropout.
void expandAttention(Graph &graph);

/// Whether a BatchNorm normalizes with the statistics of the batch.
bool usesBatchStatistics(const Graph &graph);

/// For a loss of the user's own that may be validated: the output that says how many terms it is
/// the mean of, or -1 if it is a sum.
inline constexpr std::string_view lossTermsName = "loss.terms";

/// The state that counts the steps of a graph that draws random numbers.
inline constexpr std::string_view randomStepName = "dropout.step";
/// The state that counts the steps since the last update, under --accumulate.
inline constexpr std::string_view cycleStepName = "accumulate.step";
/// What ends the name of the state in which a weight's gradients are accumulated. Under
/// --data-parallel each rank has its own, and their mean is that of the large batch.
inline constexpr std::string_view accumulatedSuffix = ".optim.grad";
/// The input by which each rank of a data-parallel step draws random numbers of its own.
inline constexpr std::string_view rankInputName = "parallel.rank";

/// Expands each random op around a mask that depends on the seed, the node and the counter of
/// steps, and perhaps on the rank. A graph without such ops stays as it is.
void lowerDropouts(Graph &graph, std::int64_t seed, bool differsByRank = false);

} // namespace gradfuse
