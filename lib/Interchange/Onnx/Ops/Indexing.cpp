// Gathers, scatters, and ops that choose elements by their position.
#include "Common/Layers.h"
#include "Common/Slicing.h"
#include "Onnx/Model.h"
#include "Onnx/Ops/Families.h"

namespace gradfuse::onnx {
namespace {

Bindings importGather(const NodeView &node) {
  const Expr x = node.input(0);
  const Expr indices = node.input(1);
  const std::int64_t axis = node.axis(x.rank(), 0);
  if (const std::optional<std::int64_t> row = node.facts().paddingRow;
      row && axis == 0 && x.rank() == 2 && isFloat(x.dtype()))
    return {embedWithPadding(x, indices, *row)};
  const Literal *known = node.builder().graph().constantOf(indices);
  if (!known || indices.rank() != 0)
    return {gather(x, indices, axis)};
  const std::int64_t index = wrapIndex(known->integerAt(0), x.dim(axis));
  return {squeeze(slice(x, axis, index, index + 1), axis)};
}

Bindings importGatherElements(const NodeView &node) {
  const Expr x = node.input(0);
  return {gatherElements(x, node.input(1), node.axis(x.rank(), 0))};
}

Bindings importGatherND(const NodeView &node) {
  const Expr x = node.input(0);
  Expr indices = node.inputOfRankAtLeast(1, 1);
  const std::int64_t batchDims = requireSize("batch_dims", node.integer("batch_dims", 0), 0);
  if (batchDims >= std::min(x.rank(), indices.rank()) ||
      !std::equal(x.shape().begin(), x.shape().begin() + batchDims, indices.shape().begin()))
    fail("data and indices must share their first {} dims, and have more", batchDims);

  // Each index gets its own position in the batch put before it.
  Shape column = indices.shape();
  column.back() = 1;
  Exprs parts;
  for (std::int64_t axis = 0; axis < batchDims; ++axis)
    parts.push_back(broadcastTo(iota(node.builder(), x.dim(axis), axis, indices.rank()), column));
  parts.push_back(batchDims > 0 ? cast(indices, DType::Int64) : indices);
  return {node.builder().create(Op::GatherNd, {x, concat(parts, -1)})};
}

ScatterMode scatterModeOf(const NodeView &node) {
  const std::string_view name = node.choice("reduction", {"none", "add", "mul", "max", "min"});
  return name == "add"   ? ScatterMode::Add
         : name == "mul" ? ScatterMode::Mul
         : name == "max" ? ScatterMode::Max
         : name == "min" ? ScatterMode::Min
                         : ScatterMode::Replace;
}

Bindings importScatterElements(const NodeView &node) {
  const Expr x = node.input(0);
  return {scatterElements(x, node.input(1), node.input(2), node.axis(x.rank(), 0),
                          scatterModeOf(node))};
}

Bindings importScatterND(const NodeView &node) {
  Builder &build = node.builder();
  const Expr x = node.input(0);
  const Expr indices = node.input(1);
  const Expr updates = node.input(2);
  const ScatterMode mode = scatterModeOf(node);
  // Making this also checks the shapes for the other modes.
  const Expr direct =
      build.create(mode == ScatterMode::Add ? Op::TensorScatterAdd : Op::TensorScatterUpdate,
                   {x, indices, updates});
  if (mode == ScatterMode::Add || mode == ScatterMode::Replace)
    return {direct};

  // Sees x as a list of slices, and looks up the number of each addressed one.
  const IntsRef addressed = IntsRef(x.shape()).take_front(indices.dim(-1));
  const std::int64_t slices = elementCount(addressed);
  const std::int64_t width = elementCount(IntsRef(x.shape()).drop_front(addressed.size()));
  const Expr numbers =
      build.create(Op::GatherNd, {reshape(iota(build, slices), addressed), indices});
  const std::int64_t count = numbers.type().elements();
  const Expr rows = broadcastTo(reshape(numbers, {count, 1}), {count, width});
  const Expr result =
      scatterElements(reshape(x, {slices, width}), rows, reshape(updates, {count, width}), 0, mode);
  return {reshape(result, x.shape())};
}

/// Writes new entries into a cache, from each batch row's own position on.
Bindings importTensorScatter(const NodeView &node) {
  const Expr cache = node.inputOfRankAtLeast(0, 2);
  const Expr update = node.input(1, cache.rank());
  const std::int64_t axis = node.axis(cache.rank(), -2);
  Expr positions = iota(node.builder(), update.dim(axis), axis, cache.rank());
  if (node.has(2))
    positions = positions + alongAxis(cast(node.input(2), DType::Int64), 0, cache.rank());
  if (node.choice("mode", {"linear", "circular"}) == "circular")
    positions = binary(Op::FloorMod, positions, static_cast<double>(cache.dim(axis)));
  return {scatterElements(cache, broadcastTo(positions, update.shape()), update, axis,
                          ScatterMode::Replace)};
}

Bindings importOneHot(const NodeView &node) {
  const std::int64_t depth = requireSize("the depth", node.constantInteger(1));
  Expr indices = cast(node.input(0), DType::Int64);
  if (node.opset() >= 11)
    indices = where(less(indices, 0), indices + static_cast<double>(depth), indices);
  const Expr values = reshape(node.input(2), {2});
  const Expr off = squeeze(slice(values, 0, 0, 1), 0);
  const Expr on = squeeze(slice(values, 0, 1, 2), 0);
  return {node.builder().create(
      Op::OneHot, {indices, on, off},
      {{attr::depth, depth}, {attr::axis, node.axis(indices.rank() + 1, -1)}})};
}

Bindings importTrilu(const NodeView &node) {
  const Expr x = node.inputOfRankAtLeast(0, 2);
  const Expr diagonals = diagonalNumbers(node.builder(), x.dim(-2), x.dim(-1));
  const Operand k = node.has(1) ? Operand(reshape(cast(node.input(1), DType::Int64), {})) : 0;
  return {
      where(node.flag("upper", true) ? greaterEqual(diagonals, k) : lessEqual(diagonals, k), x, 0)};
}

Bindings importReverseSequence(const NodeView &node) {
  const Expr x = node.inputOfRankAtLeast(0, 2);
  const Ints axes =
      normalizeAxes({node.integer("time_axis", 0), node.integer("batch_axis", 1)}, x.rank());
  return {reverseSequences(x, node.input(1), axes[0], axes[1])};
}

} // namespace

OpRows indexingOps() {
  return {
      {"Gather", importGather, Op::Gather},
      {"GatherElements", importGatherElements, Op::GatherD},
      {"GatherND", importGatherND, Op::GatherNd},
      {"OneHot", importOneHot, Op::OneHot},
      {"ReverseSequence", importReverseSequence, Op::GatherD},
      {"Scatter", importScatterElements, Op::TensorScatterElements},
      {"ScatterElements", importScatterElements, Op::TensorScatterElements},
      {"ScatterND", importScatterND, Op::TensorScatterUpdate},
      {"TensorScatter", importTensorScatter, Op::TensorScatterElements},
      {"Trilu", importTrilu, Op::Select},
  };
}

} // namespace gradfuse::onnx
