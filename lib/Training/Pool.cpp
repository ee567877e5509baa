// --pool: one row of features for each sequence. Interchange/Onnx/SavedPool.cpp writes the same
// in ONNX, for --save-model.
#include "TrainingStep.h"

#include "gradfuse/IR/Math.h"
#include "gradfuse/Support/Error.h"
#include "gradfuse/Support/Text.h"

#include <algorithm>

namespace gradfuse::training {
namespace {

/// Warns if the model has an input that looks like the mask which the user did not name.
void warnOfUnusedMask(const Graph &graph, const Shape &shape, const Diagnostics &diagnostics) {
  for (const Parameter &parameter : graph.parameters())
    if (const std::string name = graph.name(parameter.value).str();
        parameter.role == Role::Input && graph.type(parameter.value).shape == shape &&
        llvm::StringRef(name).contains_insensitive("mask"))
      return diagnostics.warn(
          fmt::format("--pool reads padding too; to skip it, pass --pool-mask={}", name));
}

ValueId findMask(const Graph &graph, const std::string &name) {
  std::vector<std::string> inputs;
  for (const Parameter &parameter : graph.parameters())
    if (parameter.role == Role::Input &&
        inputs.emplace_back(graph.name(parameter.value).str()) == name)
      return parameter.value;
  fail("--pool-mask: the model has no input {}{}", quote(name),
       inputs.empty() ? "" : "; it has " + quoteList(inputs));
}

/// Of the positions that are true in each row, keeps only the first or the last.
Expr keepOnePosition(Expr isToken, PoolKind kind) {
  const std::int64_t length = isToken.dim(1);
  Ints order = axisRange(1, length + 1);
  if (kind == PoolKind::First)
    std::reverse(order.begin(), order.end());
  const Expr ranks =
      isToken.builder().constant(Literal::ofIntegers(DType::Float32, {1, length}, order));
  const Expr highest = reduce(Op::ReduceMax, where(isToken, ranks, 0), {1}, true);
  return equal(ranks, highest);
}

} // namespace

ValueId checkPool(const Graph &graph, ValueId sequences, const TrainingContext &context) {
  const TrainingOptions &options = context.options;
  const Type &type = graph.type(sequences);
  if (type.rank() != 3)
    fail("--pool needs a tensor [batch, positions, features], but {} is {}",
         quote(options.newHead->tensor), toString(type));
  const Shape shape{type.dim(0), type.dim(1)};
  if (!options.poolMask) {
    if (options.pool != PoolKind::First)
      warnOfUnusedMask(graph, shape, context.diagnostics);
    return {};
  }
  const ValueId mask = findMask(graph, *options.poolMask);
  if (graph.type(mask).shape != shape)
    fail("--pool-mask needs the shape {} of the batch and positions of {}, but {} is {}",
         toString(shape), quote(options.newHead->tensor), quote(*options.poolMask),
         toString(graph.type(mask)));
  return mask;
}

Expr poolSequences(Expr sequences, Expr mask, PoolKind kind) {
  const Type &type = sequences.type();
  if (!mask && kind != PoolKind::Mean) {
    const std::int64_t position = kind == PoolKind::First ? 0 : type.dim(1) - 1;
    return reshape(slice(sequences, 1, position, position + 1), {type.dim(0), type.dim(2)});
  }
  const Expr wide = widenHalf(sequences);
  if (!mask)
    return cast(reduce(Op::ReduceMean, wide, {1}, false), type.dtype);

  Expr isRead = notEqual(cast(mask, DType::Float32), 0);
  if (kind != PoolKind::Mean)
    isRead = keepOnePosition(isRead, kind);
  // A product with the mask would not do: features at padding may be NaN.
  Expr pooled = reduceSum(where(unsqueeze(isRead, 2), wide, 0), {1}, false);
  if (kind == PoolKind::Mean) {
    const Expr count = reduceSum(cast(isRead, wide.dtype()), {1}, true);
    pooled = pooled / maximum(count, 1);
  }
  return cast(pooled, type.dtype);
}

} // namespace gradfuse::training
