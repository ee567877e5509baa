// --lora. A *read* is one matrix product's use of a weight; all the reads of a weight share one
// adapter.
#pragma once

#include "gradfuse/IR/Analysis.h"
#include "gradfuse/Training/Training.h"

namespace gradfuse::training {

/// Freezes the model, and adds `scale * (x A^T) B^T` to each product that reads a chosen weight.
///
/// The sum of the weight and `B A` is never formed, and so neither is its gradient. A weight is
/// refused if the model reads it in a way that a merged weight would compute differently.
void attachAdapters(Graph &graph, const TrainingContext &context);

/// How a product's operand comes from a weight: the weight, dequantized if need be, is rearranged
/// into one matrix, and the operand is a view of that matrix.
struct WeightRead {
  const Node *product = nullptr;
  std::size_t operand = 0;
  ValueId weight{};
  /// Why the read can take no adapter. The fields below hold only if this is empty.
  std::string_view obstacle{};

  /// The weight itself, or the floats that a quantized weight stands for.
  ValueId floats{};
  /// From a matrix [out, in] to the shape of `floats`, as in Adapter.
  std::vector<Rearrangement> steps{};
  std::int64_t in = 0, out = 0;
  /// Whether the matrix is [in, out].
  bool isTransposed = false;
  /// The values after the matrix, up to the operand. Each transposes, slices, casts or repeats the
  /// one before it.
  Values views{};
};

/// The reads of the live products, in the order of the graph.
std::vector<WeightRead> findWeightReads(const Graph &graph, const NodeTable<bool> &live);

/// Whether the view exchanges the last two axes.
bool swapsMatrixAxes(const Node &view);

/// A weight that gets an adapter.
struct AdaptedWeight {
  ValueId weight{};
  std::string module{};
  std::vector<WeightRead> reads{};
  bool isLookedUp = false;
};

/// The weights that the globs of --lora match, in the order of their first reads.
std::vector<AdaptedWeight> chooseAdaptedWeights(const Graph &graph, const TrainingContext &context);

/// Whether the parameter belongs to the layer that --new-head has added.
bool isOfNewHead(const Graph &graph, ValueId parameter, const TrainingOptions &options);

} // namespace gradfuse::training
