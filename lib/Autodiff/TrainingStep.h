// The parts of the bprop stage around the sweep. Those that append to the model's own graph make
// one node in each statement, so that the order of nodes is the same with every C++ compiler.
#pragma once

#include "Names.h"
#include "gradfuse/Autodiff/Autodiff.h"

namespace gradfuse::autodiff {

/// Whether the graph writes in place, other than to keep counts and statistics that are not
/// trained.
bool holdsOptimizer(const Graph &graph);

/// Refuses values out of range, and flags that the others leave nothing to apply to. Returns what
/// --grad is for this graph.
GradSet checkOptions(const Graph &graph, const AutodiffOptions &options);

/// Cuts the model at a tensor, drops what that does not need, and adds a linear layer.
void attachNewHead(Graph &graph, const AutodiffContext &context);

/// What the flags say of one parameter.
struct Choice {
  /// It gets a gradient.
  bool chosen = false;
  /// A --freeze pattern matches it.
  bool frozen = false;
  /// There are --wrt patterns, and none matches it.
  bool passedOver = false;
};
/// By the parameter's position, which rewriting a graph keeps.
using Choices = std::vector<Choice>;

Choices chooseVariables(const Graph &graph, GradSet set, const AutodiffOptions &options);

/// Applies --train-mode, and with an optimizer makes BatchNorm keep its running statistics.
void prepareBatchNorms(Graph &graph, const Choices &choices, const AutodiffContext &context);

/// Expands each Dropout around a mask that depends on the seed, the node and a step counter.
void lowerDropouts(Graph &graph, std::int64_t seed);

/// Adds the input `labels` and the output `loss`, and returns the latter.
Expr attachLoss(Interface &interface, const AutodiffContext &context);

struct Update {
  Expr weight;
  /// Still multiplied by the loss scale.
  Expr gradient;
};

/// Adds the input `lr`, the optimizer's state, and an op that updates each weight.
void attachOptimizer(Interface &interface, llvm::ArrayRef<Update> updates,
                     const OptimizerOptions &options);

/// Whether `test` holds for a node of the graph or of a region at any depth.
bool anyNode(const Graph &graph, llvm::function_ref<bool(const Node &)> test);
bool holdsOp(const Graph &graph, Op op);

} // namespace gradfuse::autodiff
