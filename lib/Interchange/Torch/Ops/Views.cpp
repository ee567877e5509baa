// Ops whose results share their operand's memory. Each node that they make has the operand, or the
// node before it, as its first operand: Tensor.h follows that chain.
#include "Torch/Importers.h"

#include "Common/Slicing.h"
#include "Torch/Interpreter.h"
#include "Torch/Ops/Shared.h"

namespace gradfuse::torch {
namespace {

Results importReshape(const Call &call) {
  call.ignoreRest();
  if (call.result().dtype != call.self().dtype())
    fail("it reads the bits of a tensor as another type, which is not supported; convert the "
         "values with .to()");
  return reshape(call.self(), call.result().shape);
}

Results importExpand(const Call &call) {
  call.ignoreRest();
  return broadcastTo(call.self(), call.result().shape);
}

/// Only the type may change.
Results importConversion(const Call &call) {
  call.ignoreRest();
  return call.inResultType(0);
}

Expr swapAxes(Expr x, std::int64_t first, std::int64_t second) {
  Ints order = axisRange(0, x.rank());
  if (x.rank() > 1)
    std::swap(order[normalizeAxis(first, x.rank())], order[normalizeAxis(second, x.rank())]);
  return transpose(x, order);
}

Results importReversedAxes(const Call &call) {
  return transpose(call.self(), reversedAxes(call.self().rank()));
}

Results importMoveDim(const Call &call) {
  const Expr x = withAxis(call.self());
  const Ints from = normalizeAxes(call.integers(1), x.rank()),
             to = normalizeAxes(call.integers(2), x.rank());
  if (from.size() != to.size())
    fail("it moves {} axes to {} places", from.size(), to.size());
  Ints order;
  std::int64_t staying = 0;
  for (std::int64_t axis = 0; axis < x.rank(); ++axis) {
    while (llvm::is_contained(from, staying))
      ++staying;
    const auto *moved = llvm::find(to, axis);
    order.push_back(moved != to.end() ? from[moved - to.begin()] : staying++);
  }
  return transpose(x, order);
}

Expr sliceOf(const Call &call, Expr x) {
  const std::int64_t axis = call.axis("dim", x.rank());
  const SliceRange range = clampSlice({call.integer("start", 0), call.integer("end", INT64_MAX),
                                       requireSize("step", call.integer("step", 1))},
                                      x.dim(axis));
  return slice(x, axis, range.begin, range.end, range.step);
}

Expr selectionOf(const Call &call, Expr x) {
  const std::int64_t axis = call.axis("dim", x.rank());
  // An index that was taken out of a tensor may be known only at run time.
  if (call.isTensor("index"))
    return gather(x, call.tensor("index"), axis);
  const std::int64_t index = wrapIndex(call.integer("index"), x.dim(axis));
  return squeeze(slice(x, axis, index, index + 1), axis);
}

Expr mainDiagonalOf(const Call &call, Expr x) { return diagonalOf(call, x, 0); }

template <Expr (*View)(const Call &, Expr)> Results importView(const Call &call) {
  return View(call, call.self());
}

template <Expr (*View)(const Call &, Expr)> Results importScatterToView(const Call &call) {
  const Expr view = View(call, call.self());
  return withViewReplaced(call.self(), view, broadcastTo(call.inResultType(1), view.shape()));
}

Results importNarrow(const Call &call) {
  const Expr x = call.self();
  const std::int64_t axis = call.axis("dim", x.rank()), start = call.integer("start");
  const std::int64_t begin = start == x.dim(axis) ? start : wrapIndex(start, x.dim(axis));
  return slice(x, axis, begin, begin + requireSize("length", call.integer("length"), 0));
}

Results importSplit(const Call &call) {
  call.ignoreRest();
  const Expr x = call.self();
  const std::int64_t axis = call.op() == "vsplit"   ? 0
                            : call.op() == "hsplit" ? std::min<std::int64_t>(x.rank() - 1, 1)
                                                    : call.axis("dim", x.rank());
  if (call.op() == "unbind")
    return unstack(x, axis);
  Ints sizes;
  for (std::size_t index = 0; index < call.resultCount(); ++index)
    sizes.push_back(call.result(index).dim(axis));
  return split(x, axis, sizes);
}

Results importUnfold(const Call &call) {
  const Expr x = withAxis(call.self());
  const std::int64_t axis = call.axis("dimension", x.rank());
  const std::int64_t size = requireSize("size", call.integer("size"), 0),
                     step = requireSize("step", call.integer("step"));
  const std::int64_t windows =
      requireSize("the number of windows", (x.dim(axis) - size) / step + 1);
  const Expr taps =
      iota(call.builder(), windows, 0, 2) * static_cast<double>(step) + iota(call.builder(), size);
  return moveAxis(gather(x, taps, axis), axis + 1, -1);
}

Results importAsStrided(const Call &call) {
  Tensor &self = *call.reference(0);
  const Expr memory = self.readMemory();
  const Shape shape = call.result().shape;
  const Ints strides = call.integers("stride");
  call.ignore({"size"});
  if (strides.size() != shape.size() || self.meta() == nullptr)
    fail("it has {} strides for {} dims", strides.size(), shape.size());
  const std::int64_t first =
      requireSize("storage_offset",
                  call.integer("storage_offset", call.interpreter().declaredOffset(*self.meta())),
                  0) -
      requireSize("the storage's offset", call.interpreter().declaredOffset(*self.metaOfStorage()),
                  0);
  bool isRowMajor = true;
  Expr places = call.builder().scalar(DType::Int64, static_cast<double>(first));
  for (std::int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    isRowMajor &= shape[axis] == 1 || strides[axis] == stridesOf(shape)[axis];
    places = places + iota(call.builder(), shape[axis], axis, std::ssize(shape)) *
                          static_cast<double>(strides[axis]);
  }
  return isRowMajor ? reshape(slice(memory, 0, first, first + elementCount(shape)), shape)
                    : gather(memory, places, 0);
}

Results importDetach(const Call &call) {
  call.interpreter().bindResults({Value{Tensor::detaching(call.reference(0))}});
  return {};
}

/// Each result is a view of another operand.
Results importBroadcastAll(const Call &call) {
  const bool isGrid = call.op() == "meshgrid", isCartesian = call.text("indexing") == "xy";
  const Exprs operands = call.tensors(0);
  Value::List results;
  for (std::int64_t index = 0; index < std::ssize(operands); ++index) {
    const Shape shape = call.result(index).shape;
    const std::int64_t axis = isCartesian && index < 2 && operands.size() > 1 ? 1 - index : index;
    const Expr view = broadcastTo(
        isGrid ? alongAxis(operands[index], axis, std::ssize(shape)) : operands[index], shape);
    const Value &operand =
        call.isTensor(0) ? call.value(0) : (*call.value(0).as<Value::List>())[index];
    results.push_back({Tensor::viewing(*operand.as<TensorRef>(), view, nullptr)});
  }
  call.interpreter().bindResults(results);
  return {};
}

} // namespace

Expr diagonalOf(const Call &call, Expr x, std::int64_t defaultAxis) {
  const Ints axes = normalizeAxes(
      {call.integer("dim1", defaultAxis), call.integer("dim2", defaultAxis + 1)}, x.rank());
  Ints order = axisRange(0, x.rank());
  llvm::erase_if(order, [&](std::int64_t axis) { return llvm::is_contained(axes, axis); });
  order.append(axes);
  const std::int64_t rows = x.dim(axes[0]), columns = x.dim(axes[1]);
  const std::int64_t offset =
      std::clamp(call.integer("offset", call.integer("diagonal", 0)), -rows, columns);
  const std::int64_t count =
      offset >= 0 ? std::min(rows, columns - offset) : std::min(rows + offset, columns);
  const std::int64_t first = offset >= 0 ? offset : -offset * columns;
  const Expr flat = flattenFrom(transpose(x, order), x.rank() - 2);
  return count == 0 ? slice(flat, -1, 0, 0)
                    : slice(flat, -1, first, first + (count - 1) * (columns + 1) + 1, columns + 1);
}

OpRows viewOps() {
  using R = Results;
  using enum Sharing;
  return {
      {"view view_as _unsafe_view squeeze unsqueeze unflatten alias positive lift_fresh "
       "resolve_conj resolve_neg atleast_1d atleast_2d atleast_3d resize",
       importReshape, Op::Reshape, View},
      {"reshape reshape_as _reshape_alias flatten ravel", importReshape, Op::Reshape, IfPossible},
      {"to type_as contiguous", importConversion, Op::Cast, IfPossible},
      {"_to_copy clone item _local_scalar_dense sym_float", importConversion, Op::Cast},
      {"expand expand_as broadcast_to", importExpand, Op::BroadcastTo, View},
      {"broadcast_tensors meshgrid", importBroadcastAll, Op::BroadcastTo, Custom},
      {"detach", importDetach, Op::StopGradient, Custom},
      {"permute",
       [](const Call &c) -> R {
         return transpose(c.self(), normalizeAxes(c.integers(1), c.self().rank()));
       },
       Op::Transpose, View},
      {"transpose swapaxes swapdims",
       [](const Call &c) -> R { return swapAxes(c.self(), c.integer(1), c.integer(2)); },
       Op::Transpose, View},
      {"mT mH adjoint", [](const Call &c) -> R { return swapAxes(c.self(), -2, -1); },
       Op::Transpose, View},
      {"t numpy_T matrix_H", importReversedAxes, Op::Transpose, View},
      {"movedim moveaxis", importMoveDim, Op::Transpose, View},
      {"slice", importView<sliceOf>, Op::StridedSlice, View},
      {"select", importView<selectionOf>, Op::StridedSlice, View},
      {"diagonal", importView<mainDiagonalOf>, Op::StridedSlice, View},
      {"narrow", importNarrow, Op::StridedSlice, View},
      {"split split_with_sizes unsafe_split unsafe_split_with_sizes tensor_split hsplit vsplit "
       "chunk unsafe_chunk unbind",
       importSplit, Op::Split, View},
      {"unfold", importUnfold, Op::Gather, View},
      {"as_strided", importAsStrided, Op::Gather, View},
      {"slice_scatter", importScatterToView<sliceOf>, Op::Concat},
      {"select_scatter", importScatterToView<selectionOf>, Op::Concat},
      {"diagonal_scatter", importScatterToView<mainDiagonalOf>, Op::Select},
  };
}

} // namespace gradfuse::torch
