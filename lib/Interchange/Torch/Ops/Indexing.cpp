// Ops that read or write at the positions that tensors give.
#include "Torch/Importers.h"

#include "Common/Layers.h"
#include "Torch/Ops/Shared.h"
#include <cmath>

namespace gradfuse::torch {
namespace {

bool isMask(Expr index) {
  return index && (index.dtype() == DType::Bool || index.dtype() == DType::UInt8);
}

/// NumPy's indexing by tensors, as GatherNd takes it: the indexed axes go first.
class TensorIndex {
public:
  TensorIndex(Expr x, llvm::ArrayRef<Expr> indices) {
    if (std::ssize(indices) > x.rank() ||
        llvm::none_of(indices, [](Expr index) { return static_cast<bool>(index); }))
      fail("it has {} indices for {} dims", indices.size(), x.rank());
    if (llvm::any_of(indices, isMask))
      fail("it picks elements by a mask, so a shape depends on data; use torch.where or "
           "masked_fill");
    Ints others;
    for (std::int64_t axis = 0; axis < x.rank(); ++axis) {
      const bool isIndexed = axis < std::ssize(indices) && indices[axis];
      (isIndexed ? order_ : others).push_back(axis);
      if (isIndexed) {
        columns_.push_back(cast(indices[axis], DType::Int64));
        shape_ = broadcastShapes(shape_, indices[axis].shape());
      }
    }
    // The indices' axes take the place of neighbouring indexed ones, and otherwise go first.
    place_ = order_.back() - order_.front() + 1 == std::ssize(order_) ? order_.front() : 0;
    order_.append(others);
  }

  Expr read(Expr x) const {
    if (columns_.size() == 1)
      return gather(x, columns_[0], order_[0]);
    const Expr picked = x.builder().create(Op::GatherNd, {transpose(x, order_), coordinates()});
    return transpose(picked, inversePermutation(indicesToFront(picked.rank())));
  }

  Expr write(Op scatter, Expr x, Expr values) const {
    const Shape shape = read(x).shape();
    while (values.rank() > std::ssize(shape) && values.dim(0) == 1)
      values = squeeze(values, 0);
    const Expr updates = transpose(broadcastTo(values, shape), indicesToFront(std::ssize(shape)));
    return transpose(x.builder().create(scatter, {transpose(x, order_), coordinates(), updates}),
                     inversePermutation(order_));
  }

private:
  Expr coordinates() const {
    Exprs all;
    for (const Expr column : columns_)
      all.push_back(broadcastTo(column, shape_));
    return stack(all, -1);
  }

  Ints indicesToFront(std::int64_t rank) const {
    Ints order = axisRange(0, rank);
    std::rotate(order.begin(), order.begin() + place_, order.begin() + place_ + shape_.size());
    return order;
  }

  Exprs columns_;
  Shape shape_;
  Ints order_;
  std::int64_t place_ = 0;
};

Results importIndexPut(const Call &call) {
  const Expr x = call.self(), values = call.inResultType("values");
  const Exprs indices = call.tensors("indices");
  const bool adds = call.flag("accumulate");
  if (!values)
    fail("it has no values");
  // One mask needs no count of its elements, if all of them get the same values.
  if (const auto *mask = llvm::find_if(indices, isMask);
      mask != indices.end() &&
      llvm::count_if(indices, [](Expr index) { return static_cast<bool>(index); }) == 1) {
    const std::int64_t after = x.rank() - (mask - indices.begin()) - mask->rank();
    if (after >= 0 && (values.rank() <= after || values.type().elements() == 1)) {
      Shape shape = mask->shape();
      shape.append(after, 1);
      const Expr each = values.type().elements() == 1 ? reshape(values, {}) : values;
      return where(reshape(cast(*mask, DType::Bool), shape), adds ? x + each : each, x);
    }
  }
  return TensorIndex(x, indices)
      .write(adds ? Op::TensorScatterAdd : Op::TensorScatterUpdate, x, values);
}

Results importIndexWrite(const Call &call) {
  const Expr x = withAxis(call.self());
  Exprs indices(call.axis("dim", x.rank()));
  indices.push_back(withAxis(call.tensor("index")));
  const Expr values = call.inResultType(3);
  return TensorIndex(x, indices)
      .write(call.mainOp(), x, call.has("alpha") ? values * call.inResultType("alpha") : values);
}

Results importGather(const Call &call) {
  call.ignore({"sparse_grad"});
  const Expr x = withAxis(call.self());
  return gatherElements(x, withAxis(call.tensor("index")), call.axis("dim", x.rank()));
}

Results importTakeAlong(const Call &call) {
  if (!call.has("dim"))
    return gather(flattenFrom(call.self(), 0),
                  call.op() == "take" ? call.tensor(1) : flattenFrom(call.tensor(1), 0), 0);
  Shape shape = call.result().shape;
  const std::int64_t axis = call.axis("dim", std::ssize(shape));
  const Expr indices = broadcastTo(call.tensor(1), shape);
  shape[axis] = call.self().dim(axis);
  return gatherElements(broadcastTo(call.self(), shape), indices, axis);
}

Results importScatter(const Call &call) {
  using enum ScatterMode;
  Expr x = withAxis(call.self()), updates = call.inResultType(3);
  const Expr indices = withAxis(call.tensor("index"));
  const std::int64_t axis = call.axis("dim", x.rank());
  for (std::int64_t each = 0; each < updates.rank(); ++each)
    updates = slice(updates, each, 0, indices.dim(each));
  updates = broadcastTo(updates, indices.shape());
  const std::string_view how = call.text("reduce", call.op() == "scatter_add" ? "sum" : "");
  const ScatterMode mode = how.empty()                          ? Replace
                           : how == "amax"                      ? Max
                           : how == "amin"                      ? Min
                           : how == "prod" || how == "multiply" ? Mul
                                                                : Add;
  const auto scatter = [&](Expr into, Expr values, ScatterMode by) {
    return scatterElements(into, indices, values, axis, by);
  };
  Expr counts = fullLike(x, 1);
  if (!call.flag("include_self", true)) {
    // Any one of its updates is neutral for an extremum.
    const bool isExtremum = mode == Max || mode == Min;
    const Expr neutral = isExtremum && !isFloat(x.dtype())
                             ? updates
                             : fullLike(updates, mode == Max   ? -HUGE_VAL
                                                 : mode == Min ? HUGE_VAL
                                                 : mode == Mul ? 1
                                                               : 0);
    x = scatter(x, neutral, Replace);
    counts = scatter(counts, fullLike(updates, 0), Replace);
  }
  const Expr result = scatter(x, updates, mode);
  return how == "mean" ? binary(isFloat(x.dtype()) ? Op::RealDiv : Op::FloorDiv, result,
                                scatter(counts, fullLike(updates, 1), Add))
                       : result;
}

Results importMaskedScatter(const Call &call) {
  const Shape shape = call.result().shape;
  const Expr mask = broadcastTo(call.operand(1, DType::Bool), shape);
  const Expr taken = cumulativeSum(flattenFrom(cast(mask, DType::Int64), 0), 0);
  return where(mask,
               reshape(gather(flattenFrom(call.tensor(2), 0), maximum(taken - 1, 0), 0), shape),
               call.self());
}

Results importEmbeddingBag(const Call &call) {
  enum Mode : std::uint8_t { Sum, Mean, Max };
  call.ignore({"include_last_offset"});
  Builder &build = call.builder();
  const Expr indices = flattenFrom(call.operand(1, DType::Int64), 0);
  const Type result = call.result();
  const std::int64_t bags = result.dim(0), mode = call.integer("mode", Sum);
  Expr rows = cast(embed(call, call.self(), indices), call.workingType());
  if (const Expr weights = call.inWorkingType("per_sample_weights"))
    rows = rows * reshape(weights, {indices.dim(0), 1});
  const Expr hasBegun = lessEqual(call.operand(2, DType::Int64), iota(build, indices.dim(0), 0, 2));
  Expr bagOf = reduceSum(cast(hasBegun, DType::Int64), {1}, false) - 1;
  // The padding goes to one more bag, which is dropped.
  if (const std::int64_t padding = call.integer("padding_idx", -1); padding >= 0)
    bagOf = where(equal(indices, static_cast<double>(padding)), static_cast<double>(bags), bagOf);
  const Expr sizes = segmentSum(build.splat(rows.dtype(), {indices.dim(0), 1}, 1), bagOf, bags + 1);
  Expr pooled = segmentSum(rows, bagOf, bags + 1);
  if (mode == Mean)
    pooled = pooled / maximum(sizes, 1);
  else if (mode == Max)
    pooled = where(equal(sizes, 0), 0,
                   scatterElements(fullLike(pooled, -HUGE_VAL),
                                   broadcastTo(unsqueeze(bagOf, 1), rows.shape()), rows, 0,
                                   ScatterMode::Max));
  return slice(pooled, 0, 0, bags);
}

} // namespace

Expr embed(const Call &call, Expr table, Expr indices) {
  call.ignore({"sparse"});
  const std::int64_t padding = call.integer("padding_idx", -1);
  const Expr rows =
      padding < 0 ? gather(table, indices, 0) : embedWithPadding(table, indices, padding);
  if (!call.flag("scale_grad_by_freq"))
    return rows;
  const Expr counts = segmentSum(
      table.builder().splat(widenHalf(table.dtype()), indices.shape(), 1), indices, table.dim(0));
  return detached(rows) +
         (rows - detached(rows)) / unsqueeze(cast(gather(counts, indices, 0), rows.dtype()), -1);
}

OpRows indexingOps() {
  using R = Results;
  return {
      {"embedding", [](const Call &c) -> R { return embed(c, c.self(), c.tensor(1)); }, Op::Gather},
      {"embedding_bag _embedding_bag _embedding_bag_forward_only", importEmbeddingBag,
       Op::UnsortedSegmentSum},
      {"index_select",
       [](const Call &c) -> R {
         return gather(withAxis(c.self()), withAxis(c.tensor("index")), c.integer("dim"));
       },
       Op::Gather},
      {"index _unsafe_index",
       [](const Call &c) -> R {
         return TensorIndex(c.self(), c.tensors("indices")).read(c.self());
       },
       Op::GatherNd},
      {"index_put _unsafe_index_put", importIndexPut, Op::TensorScatterUpdate},
      {"index_copy index_fill", importIndexWrite, Op::TensorScatterUpdate},
      {"index_add", importIndexWrite, Op::TensorScatterAdd},
      {"gather", importGather, Op::GatherD},
      {"take take_along_dim", importTakeAlong, Op::GatherD},
      {"scatter scatter_add scatter_reduce", importScatter, Op::TensorScatterElements},
      {"masked_scatter", importMaskedScatter, Op::Gather},
  };
}

} // namespace gradfuse::torch
