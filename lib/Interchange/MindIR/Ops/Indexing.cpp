// Gathers and scatters.
#include "Common/Layers.h"
#include "Common/Slicing.h"
#include "MindIR/Importers.h"

#include <llvm/ADT/STLExtras.h>

#include <limits>

namespace gradfuse::mindir {
namespace {

/// The first `batchDims` axes of x and of the indices go together.
Expr gatherInBatches(Expr x, Expr indices, std::int64_t axis, std::int64_t batchDims) {
  if (batchDims == 0)
    return gather(x, indices, axis);
  const IntsRef whole = x.shape(), wanted = indices.shape();
  if (batchDims < 0 || batchDims > std::min(axis, indices.rank()) ||
      whole.take_front(batchDims) != wanted.take_front(batchDims))
    fail("the indices {} do not fit batch_dims {}", toString(wanted), batchDims);
  const std::int64_t batch = elementCount(whole.take_front(batchDims));
  const std::int64_t outer = elementCount(whole.take_front(axis).drop_front(batchDims));
  const std::int64_t inner = elementCount(whole.drop_front(axis + 1));
  const std::int64_t count = elementCount(wanted.drop_front(batchDims));
  const Expr spread =
      broadcastTo(reshape(indices, {batch, 1, count, 1}), {batch, outer, count, inner});
  Shape shape(whole.begin(), whole.begin() + axis);
  llvm::append_range(shape, wanted.drop_front(batchDims));
  llvm::append_range(shape, whole.drop_front(axis + 1));
  return reshape(gatherElements(reshape(x, {batch, outer, whole[axis], inner}), spread, 2), shape);
}

Value importUnique(const Call &call) {
  const Expr x = call.tensorOfRank(0, 1, 1);
  return Value::tuple({Value::compound(CompoundKind::Distinct, {x, x}),
                       Value::compound(CompoundKind::Occurrences, {x})});
}

/// Looking up the distinct ids, and then each id among them, is looking up each id. Nothing for any
/// other Gather.
std::optional<Value> gatherThroughUnique(const Call &call) {
  const Value &table = call.argument(0), &ids = call.argument(1);
  if (!ids.dependsOnUnique() || call.setting(2, "axis").integer(0) != 0 ||
      call.setting(3, "batch_dims").integer(0) != 0)
    return std::nullopt;
  if (const Compound *distinct = ids.as(CompoundKind::Distinct)) {
    const Expr rows = gather(call.tensor(0), call.block().tensorOf(distinct->items[1]), 0);
    return Value::compound(CompoundKind::Distinct, {distinct->items[0], rows});
  }
  const auto sourceOf = [&](const Compound *result) {
    return call.block().tensorOf(result->items[0]).id();
  };
  const Compound *rows = table.as(CompoundKind::Distinct);
  if (rows && sourceOf(rows) == sourceOf(ids.as(CompoundKind::Occurrences)))
    return rows->items[1];
  return std::nullopt;
}

Value importGather(const Call &call) {
  if (std::optional<Value> rows = gatherThroughUnique(call))
    return *rows;
  const Expr x = call.tensor(0), indices = call.tensor(1);
  const std::int64_t batchDims = call.setting(3, "batch_dims").integer(0);
  return gatherInBatches(x, indices, call.setting(2, "axis").axis(x.rank(), 0),
                         batchDims < 0 ? batchDims + indices.rank() : batchDims);
}

/// The table is a part of a larger one, and a row outside it is zero.
Value importEmbeddingLookup(const Call &call) {
  const Expr table = call.tensorOfRank(0, 2, 2);
  const Expr rows = call.tensor(1, DType::Int64) - call.setting(2, "offset").real(0);
  const Expr inside = logicalAnd(greaterEqual(rows, 0), less(rows, table.dim(0)));
  return where(unsqueeze(inside, -1), gather(table, where(inside, rows, 0), 0), 0);
}

Value importEmbedding(const Call &call) {
  if (call.has(3) || call.setting(5, "scale_grad_by_freq").flag())
    fail("max_norm and scale_grad_by_freq are not supported; export the model without them");
  const Expr ids = call.tensor(0), table = call.tensorOfRank(1, 2, 2);
  return call.has(2) ? embedWithPadding(table, ids, call.setting(2, "padding_idx").integer())
                     : gather(table, ids, 0);
}

Value importGatherAlong(const Call &call) {
  const Expr x = call.tensor(0);
  return (call.mainOp() == Op::Gather ? gather : gatherElements)(
      x, call.tensor(2), call.setting(1, "dim").axis(x.rank(), 0));
}

/// Its operands are the IR op's.
Value importIndexedAsIs(const Call &call) {
  Values operands{call.tensor(0), call.tensor(1)};
  if (call.has(2))
    operands.push_back(call.tensor(2));
  return call.builder().create(call.mainOp(), operands);
}

Value importScatterNd(const Call &call) {
  const Expr updates = call.tensor(1);
  const Expr zeros = call.builder().splat(updates.dtype(), call.setting(2, "shape").shape(), 0);
  return call.builder().create(Op::TensorScatterAdd, {zeros, call.tensor(0), updates});
}

ScatterMode scatterModeOf(const Setting &setting) {
  const std::string_view mode = setting.choice({"none", "add", "multiply", "update"}, "none");
  if (mode == "multiply")
    return ScatterMode::Mul;
  return mode == "add" ? ScatterMode::Add : ScatterMode::Replace;
}

Value importScatterElements(const Call &call) {
  const Expr x = call.tensor(0);
  return scatterElements(x, call.tensor(1), call.tensor(2),
                         call.setting(3, "axis").axis(x.rank(), 0),
                         scatterModeOf(call.setting(4, "reduction")));
}

/// PyTorch's scatter, whose source may be a number, or larger than the indices.
Value importScatter(const Call &call) {
  const Expr x = call.tensor(0), indices = call.tensor(2);
  Expr source = call.tensor(3, x.dtype());
  for (std::int64_t axis = 0; axis < source.rank(); ++axis)
    source = slice(source, axis, 0, indices.dim(axis));
  return scatterElements(
      x, indices, broadcastTo(source, indices.shape()), call.setting(1, "dim").axis(x.rank(), 0),
      call.op() == "ScatterAddExt" ? ScatterMode::Add : scatterModeOf(call.setting(4, "reduce")));
}

/// A negative id drops its row.
Value importSegmentSum(const Call &call) {
  const Expr ids = call.tensor(1);
  const std::int64_t count = requireSize("num_segments", call.setting(2, "num_segments").integer());
  Shape rows = ids.shape();
  rows.resize(std::max(call.tensor(0).rank(), ids.rank()), 1);
  const Expr kept = where(reshape(less(ids, 0), rows), 0, call.tensor(0));
  return segmentSum(kept, maximum(ids, 0), count);
}

Value importOneHot(const Call &call) {
  const Expr indices = call.tensor(0), on = reshape(call.tensor(2), {});
  return call.builder().create(
      Op::OneHot, {indices, on, reshape(call.tensor(3, on.dtype()), {})},
      {{attr::depth, requireSize("the depth", call.setting(1, "depth").integer())},
       {attr::axis, call.setting(4, "axis").axis(indices.rank() + 1, -1)}});
}

Value importReverseSequence(const Call &call) {
  const Expr x = call.tensor(0);
  return reverseSequences(x, call.tensor(1), call.attribute("seq_dim").axis(x.rank(), 0),
                          call.attribute("batch_dim").axis(x.rank(), 0));
}

Value importRepeatInterleave(const Call &call) {
  const Expr x = call.has(2) ? call.tensor(0) : flattenFrom(call.tensor(0), 0);
  const std::int64_t axis = call.setting(2, "dim").axis(x.rank(), 0);
  const Ints repeats = call.setting(1, "repeats").perAxis(tableSize({x.dim(axis)}), 0);
  Ints sources;
  for (std::int64_t index = 0; index < x.dim(axis); ++index)
    sources.resize(tableSize({std::ssize(sources) + repeats[index]}), index);
  return gather(x, indexList(call.builder(), sources), axis);
}

/// Tied extremes share the gradient, and a segment without rows holds the other end of the range.
Value importSegmentExtreme(const Call &call) {
  const Expr x = call.tensorOfRank(0, 1), ids = cast(call.tensorOfRank(1, 1, 1), DType::Int64);
  if (x.dtype() != DType::Float32)
    fail("only float32 is supported; cast its input");
  const std::int64_t count = requireSize("num_segments", call.setting(2, "num_segments").integer());
  const bool isMax = call.op().ends_with("Max");
  const Expr rows = flattenFrom(x, 1), places = broadcastTo(unsqueeze(ids, 1), rows.shape());
  const double empty = std::numeric_limits<float>::max() * (isMax ? -1 : 1);
  Shape shape = x.shape();
  shape.front() = count;
  return reshape(scatterElements(flattenFrom(call.builder().splat(x.dtype(), shape, empty), 1),
                                 maximum(places, 0), where(less(places, 0), empty, rows), 0,
                                 isMax ? ScatterMode::Max : ScatterMode::Min),
                 shape);
}

/// (x, dim, indices, rows, alpha).
Value importIndexAdd(const Call &call) {
  const Expr x = call.tensor(0);
  const std::int64_t axis = call.setting(1, "dim").axis(x.rank(), 0);
  const Expr rows = call.tensor(3, x.dtype()) * call.setting(4, "alpha").real(1);
  return scatterElements(x, broadcastTo(alongAxis(call.tensor(2), axis, x.rank()), rows.shape()),
                         rows, axis, ScatterMode::Add);
}

/// (x, dim, indices, value).
Value importIndexFill(const Call &call) {
  const Expr x = call.tensor(0), indices = flattenFrom(call.tensor(2), 0);
  const std::int64_t axis = call.setting(1, "dim").axis(x.rank(), 0);
  const Expr isNamed = scatterElements(
      call.builder().splat(DType::Int32, {x.dim(axis)}, 0), indices,
      call.builder().splat(DType::Int32, indices.shape(), 1), 0, ScatterMode::Replace);
  return where(alongAxis(greater(isNamed, 0), axis, x.rank()),
               reshape(call.tensor(3, x.dtype()), {}), x);
}

} // namespace

OpRows indexingOps() {
  return {
      {"Gather GatherV2 SparseGatherV2", importGather, Op::Gather},
      {"EmbeddingLookup", importEmbeddingLookup, Op::Gather},
      {"Embedding", importEmbedding, Op::Gather},
      {"IndexSelect", importGatherAlong, Op::Gather},
      {"GatherD", importGatherAlong, Op::GatherD},
      {"GatherNd", importIndexedAsIs, Op::GatherNd},
      {"TensorScatterAdd", importIndexedAsIs, Op::TensorScatterAdd},
      {"TensorScatterUpdate", importIndexedAsIs, Op::TensorScatterUpdate},
      {"ScatterNd", importScatterNd, Op::TensorScatterAdd},
      {"TensorScatterElements", importScatterElements, Op::TensorScatterElements},
      {"Scatter ScatterValue ScatterAddExt", importScatter, Op::TensorScatterElements},
      {"UnsortedSegmentSum", importSegmentSum, Op::UnsortedSegmentSum},
      {"OneHot OneHotExt", importOneHot, Op::OneHot},
      {"ReverseSequence", importReverseSequence, Op::GatherD},
      {"RepeatInterleaveInt RepeatInterleaveTensor", importRepeatInterleave, Op::Gather},
      {"Unique", importUnique, Op::Gather},
      {"UnsortedSegmentMax UnsortedSegmentMin", importSegmentExtreme, Op::TensorScatterElements},
      {"IndexAddExt", importIndexAdd, Op::TensorScatterElements},
      {"IndexFill IndexFillScalar IndexFillTensor", importIndexFill, Op::Select},
      {"TensorScatterSub",
       [](const Call &call) -> Value {
         return call.builder().create(Op::TensorScatterAdd,
                                      {call.tensor(0), call.tensor(1), -call.tensor(2)});
       },
       Op::TensorScatterAdd},
      {"Take",
       [](const Call &call) -> Value {
         return gather(flattenFrom(call.tensor(0), 0), call.tensor(1), 0);
       },
       Op::Gather},
  };
}

} // namespace gradfuse::mindir
