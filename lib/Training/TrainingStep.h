// The parts of the bprop stage around the sweep. Those that append to the model's own graph make
// one node in each statement, so that the order of nodes is the same with every C++ compiler.
#pragma once

#include "Names.h"
#include "Optimizer.h"
#include "gradfuse/IR/Analysis.h"
#include "gradfuse/Training/Training.h"

#include <random>

namespace gradfuse::training {

/// Whether the graph writes in place, other than to keep counts and statistics that are not
/// trained.
bool holdsOptimizer(const Graph &graph);

/// Whether the node is the Assign by which a forward model updates a buffer. Its StopGradient shows
/// that the gradients are still to come.
inline bool isBufferUpdate(const Graph &graph, const Node &node) {
  return node.op == Op::Assign && graph.producer(node.operands[1], Op::StopGradient) != nullptr;
}

/// The buffer in which a BatchNorm of PyTorch counts its updates.
inline constexpr std::string_view batchCountName = "num_batches_tracked";

/// Refuses values out of range, and flags that have no effect without another. Returns the
/// value of --grad, whose default depends on the graph.
GradSet checkOptions(const Graph &graph, const TrainingOptions &options);

/// Cuts the model at a tensor, drops what that does not need, and adds a linear layer.
void attachNewHead(Graph &graph, const TrainingContext &context);

/// Checks that --pool can apply to the tensor of --new-head. Returns the input that --pool-mask
/// names, or null without that flag.
ValueId checkPool(const Graph &graph, ValueId sequences, const TrainingContext &context);

/// From [batch, positions, features] to [batch, features]. The mask may be null.
Expr poolSequences(Expr sequences, Expr mask, PoolKind kind);

/// What the flags say of one parameter.
struct VariableChoice {
  /// The parameter gets a gradient.
  bool chosen = false;
  /// A --freeze pattern matches it.
  bool frozen = false;
  /// There are --wrt patterns, and none matches it.
  bool passedOver = false;
  ParameterGroup group{};
};
/// A choice for each parameter, in order. Rewriting a graph keeps that order.
using Choices = std::vector<VariableChoice>;

Choices chooseVariables(const Graph &graph, GradSet set, const TrainingOptions &options);

/// Applies --no-decay and --lr-scale to the choices.
void chooseGroups(const Graph &graph, Choices &choices, const TrainingContext &context);

/// Where BatchNorm has these.
inline constexpr std::size_t scaleOperand = 1, meanOperand = 3, varianceOperand = 4;

/// What a float was converted from. BatchNorm reads the weights of a 16-bit model through a Cast.
ValueId behindCasts(const Graph &graph, ValueId value);

void applyEvalMode(Graph &graph, const TrainingContext &context);

/// Applies --train-mode, and with an optimizer makes BatchNorm keep its running statistics.
void prepareBatchNorms(Graph &graph, const Choices &choices, const TrainingContext &context);

/// Adds the output `loss` and returns it. A loss that needs them also adds the input `labels`.
Expr attachLoss(Interface &interface, const TrainingContext &context);

/// Draws weights uniformly from (-bound, bound). It scales the engine's bits itself, because
/// std::uniform_real_distribution differs from one standard library to the next.
Literal uniformWeights(std::mt19937_64 &engine, DType dtype, const Shape &shape, double bound);

} // namespace gradfuse::training
