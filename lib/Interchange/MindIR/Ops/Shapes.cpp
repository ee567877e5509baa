// Ops that only rearrange dims, and ops that make a tensor from numbers.
#include "MindIR/Importers.h"

#include "gradfuse/Support/Limits.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/Support/MathExtras.h>

#include <cmath>

namespace gradfuse::mindir {
namespace {

Value importReshape(const Call &call) {
  const Expr x = call.tensor(0);
  return reshape(x, withInferredDim(call.setting(1, "shape").integers(), x.type().elements()));
}

Value importFlatten(const Call &call) {
  const Expr x = call.tensor(0);
  if (x.rank() == 0)
    return reshape(x, {1});
  if (call.op() == "Flatten")
    return flattenFrom(x, 1);
  const std::int64_t first = call.setting(1, "start_dim").axis(x.rank(), 0);
  const std::int64_t last = call.setting(2, "end_dim").axis(x.rank(), -1);
  Shape shape = x.shape();
  for (std::int64_t axis = last; axis > first; --axis) {
    shape[axis - 1] = elementCount({shape[axis - 1], shape[axis]});
    shape.erase(shape.begin() + axis);
  }
  return reshape(x, shape);
}

Value importSqueeze(const Call &call) {
  const Expr x = call.tensor(0);
  const Ints axes = normalizeAxes(call.setting(1, "axis").integersOrNone(), x.rank());
  Shape shape;
  for (std::int64_t axis = 0; axis < x.rank(); ++axis)
    if (x.dim(axis) != 1 || (!axes.empty() && !llvm::is_contained(axes, axis)))
      shape.push_back(x.dim(axis));
  return reshape(x, shape);
}

Value importTranspose(const Call &call) {
  const Expr x = call.tensor(0);
  const Ints order = normalizeAxes(call.setting(1, "perm").integersOrNone(), x.rank());
  return transpose(x, order.empty() ? reversedAxes(x.rank()) : order);
}

Value importSwapAxes(const Call &call) {
  const Expr x = call.tensor(0);
  Ints order = axisRange(0, x.rank());
  std::swap(order[call.setting(1, "dim0").axis(x.rank(), 0)],
            order[call.setting(2, "dim1").axis(x.rank(), 0)]);
  return transpose(x, order);
}

/// A size of -1 keeps the input's.
Value importBroadcastTo(const Call &call) {
  const Expr x = call.tensor(0);
  Shape shape = call.setting(1, "shape").integers();
  for (auto [size, own] : llvm::zip(llvm::reverse(shape), llvm::reverse(x.shape())))
    if (size == -1)
      size = own;
  return broadcastTo(x, shape);
}

Value importTile(const Call &call) {
  Expr x = call.tensor(0);
  Ints multiples = call.setting(1, "multiples").shape();
  while (x.rank() < std::ssize(multiples))
    x = unsqueeze(x, 0);
  multiples.insert(multiples.begin(), x.rank() - multiples.size(), 1);
  return call.builder().create(Op::Tile, {x}, {{attr::multiples, multiples}});
}

/// The shape is input `ShapeAt`, and the value that follows it, or `Number` if that is 0 or 1.
template <std::size_t ShapeAt, int Number = -1> Value importFull(const Call &call) {
  const Expr value =
      Number < 0 ? call.tensor(ShapeAt + 1) : call.builder().scalar(DType::Float32, Number);
  return broadcastTo(cast(reshape(value, {}), call.resultDType(value.dtype())),
                     call.setting(ShapeAt, "shape").shape());
}

template <int Number> Value importFullLike(const Call &call) {
  return fullLike(call.tensor(0), Number);
}

/// Integers stay integers, since a float64 cannot hold every int64.
Expr rangeOfIntegers(const Call &call) {
  const std::int64_t start = call.setting(0, "start").integer();
  const std::int64_t end = call.setting(1, "end").integer();
  const std::int64_t step = call.setting(2, "step").integer();
  if (step == 0)
    fail("its step is zero");
  Ints numbers;
  for (std::int64_t next = start; step > 0 ? next < end : next > end;) {
    numbers.push_back(next);
    if (llvm::AddOverflow(next, step, next))
      break;
  }
  return indexList(call.builder(), numbers);
}

Value importRange(const Call &call) {
  const double start = call.setting(0, "start").real(), step = call.setting(2, "step").real();
  double count = std::ceil((call.setting(1, "end").real() - start) / step);
  if (!(count <= limits::foldedElements))
    fail("the range has more than {} elements; shorten it", limits::foldedElements);
  const DType dtype = call.resultDType(call.tensor(0).dtype());
  if (llvm::none_of(axisRange(0, 3),
                    [&](std::size_t at) { return isFloat(call.tensor(at).dtype()); }))
    return cast(rangeOfIntegers(call), dtype);
  // Whether the last step fits depends on the precision that MindSpore counted in.
  if (const std::optional<Shape> declared = call.resultShape();
      declared && std::abs(static_cast<double>(elementCount(*declared)) - count) == 1)
    count = static_cast<double>(elementCount(*declared));
  const Expr steps = iota(call.builder(), static_cast<std::int64_t>(std::max(count, 0.0)));
  return cast(cast(steps, DType::Float64) * step + start, dtype);
}

/// Each half steps from its own end, so that both ends are exact.
Value importLinSpace(const Call &call) {
  const std::int64_t count = call.setting(2, "num").integer();
  const Expr start = call.tensor(0, DType::Float64), end = call.tensor(1, DType::Float64);
  const Expr steps = cast(iota(call.builder(), count), DType::Float64), span = end - start;
  const auto last = static_cast<double>(std::max<std::int64_t>(count - 1, 1));
  const Expr points =
      where(less(steps, last / 2), start + steps * span / last, end - (last - steps) * span / last);
  const DType own = call.argument(0).isTensor() ? call.floats(0).dtype() : DType::Float32;
  return cast(points, call.resultDType(own));
}

Value importEye(const Call &call) {
  const Expr offsets = diagonalNumbers(call.builder(), call.setting(0, "n").integer(),
                                       call.setting(1, "m").integer());
  return cast(equal(offsets, 0), call.setting(2, "dtype").dtype());
}

Value importMeshgrid(const Call &call) {
  Exprs grids = call.tensorList();
  const bool takesTuple = call.argument(0).as(CompoundKind::Tuple) != nullptr;
  const std::string_view order =
      call.setting(takesTuple ? 1 : SIZE_MAX, "indexing").choice({"ij", "xy"}, "xy");
  const auto axisOf = [&](std::size_t index) {
    return order == "xy" && index < 2 && grids.size() > 1 ? 1 - index : index;
  };
  Shape shape;
  for (std::size_t axis = 0; axis < grids.size(); ++axis)
    shape.push_back(grids[axisOf(axis)].type().elements());
  for (std::size_t index = 0; index < grids.size(); ++index)
    grids[index] = broadcastTo(alongAxis(grids[index], axisOf(index), std::ssize(shape)), shape);
  return Value::tuple(grids);
}

} // namespace

OpRows shapeOps() {
  return {
      {"Identity identity TensorMove Contiguous Clone Copy",
       [](const Call &call) -> Value { return call.tensor(0); }, Op::Reshape},
      {"Reshape View", importReshape, Op::Reshape},
      {"ViewAs",
       [](const Call &call) -> Value { return reshape(call.tensor(0), call.tensor(1).shape()); },
       Op::Reshape},
      {"Flatten FlattenExt", importFlatten, Op::Reshape},
      {"Squeeze", importSqueeze, Op::Reshape},
      {"ExpandDims ExpandDimsView",
       [](const Call &call) -> Value {
         return unsqueeze(call.tensor(0), call.setting(1, "axis").integer());
       },
       Op::Reshape},
      {"Transpose TransposeView TExt", importTranspose, Op::Transpose},
      {"TransposeExt TransposeExtView", importSwapAxes, Op::Transpose},
      {"BroadcastTo BroadcastToView DynamicBroadcastTo", importBroadcastTo, Op::BroadcastTo},
      {"ExpandAs",
       [](const Call &call) -> Value {
         return broadcastTo(call.tensor(0), call.tensor(1).shape());
       },
       Op::BroadcastTo},
      {"Tile Repeat", importTile, Op::Tile},
      {"FillV2 FillScalar FillTensor", importFull<0>, Op::BroadcastTo},
      {"Fill NewFull", importFull<1>, Op::BroadcastTo},
      {"Zeros Empty", importFull<0, 0>, Op::Constant},
      {"Ones", importFull<0, 1>, Op::Constant},
      {"NewZeros NewEmpty", importFull<1, 0>, Op::Constant},
      {"NewOnes", importFull<1, 1>, Op::Constant},
      {"ZerosLike ZerosLikeExt EmptyLike", importFullLike<0>, Op::Constant},
      {"OnesLike OnesLikeExt", importFullLike<1>, Op::Constant},
      {"FullLike",
       [](const Call &call) -> Value {
         return broadcastTo(call.tensor(1), call.tensor(0).shape());
       },
       Op::BroadcastTo},
      {"Range Arange", importRange, Op::Constant},
      {"LinSpace LinSpaceExt", importLinSpace, Op::Constant},
      {"Eye", importEye, Op::Constant},
      {"Meshgrid", importMeshgrid, Op::BroadcastTo},
  };
}

} // namespace gradfuse::mindir
