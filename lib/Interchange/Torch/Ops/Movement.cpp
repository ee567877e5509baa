// Ops that copy elements to new places.
#include "Torch/Importers.h"

#include "Common/Slicing.h"
#include "Torch/Ops/Shared.h"

namespace gradfuse::torch {
namespace {

Results importConcat(const Call &call) {
  const Type result = call.result();
  const std::string_view op = call.op();
  Exprs parts;
  for (Expr part : call.tensors(0)) {
    // A vector without elements may stand beside tensors of any shape.
    if (part.type().elements() == 0)
      continue;
    while (part.rank() < result.rank() && op != "stack")
      part = unsqueeze(part, op == "column_stack" || (op == "dstack" && part.rank() == 2) ? -1 : 0);
    parts.push_back(cast(part, result.dtype));
  }
  const std::int64_t axis = op == "dstack" ? 2
                            : op == "hstack" || op == "column_stack"
                                ? std::min<std::int64_t>(result.rank() - 1, 1)
                                : call.integer("dim", 0);
  if (parts.empty())
    return call.builder().splat(result.dtype, result.shape, 0);
  return op == "stack" ? stack(parts, axis) : concat(parts, axis);
}

Results importRepeat(const Call &call) {
  const std::size_t rank = call.result().shape.size();
  Shape shape = call.self().shape();
  Ints multiples = call.integers(1);
  for (Ints *list : {&shape, &multiples})
    list->insert(list->begin(), rank - std::min(rank, list->size()), 1);
  return call.builder().create(Op::Tile, {reshape(call.self(), shape)},
                               {{attr::multiples, multiples}});
}

Results importRepeatInterleave(const Call &call) {
  call.ignore({"output_size"});
  const Type result = call.result();
  const bool hasValues = call.has("self");
  const Expr x = !hasValues ? Expr() : call.has("dim") ? call.self() : flattenFrom(call.self(), 0);
  const std::int64_t axis = call.axis("dim", result.rank());
  if (hasValues && (!call.isTensor("repeats") || call.tensor("repeats").type().elements() == 1))
    return repeatEach(x, axis, result.dim(axis) / std::max<std::int64_t>(x.dim(axis), 1));
  const Expr ends = cumulativeSum(cast(call.tensor("repeats"), DType::Int64), 0);
  const Expr sources =
      reduceSum(cast(lessEqual(ends, iota(call.builder(), result.dim(axis), 0, 2)), DType::Int64),
                {1}, false);
  return hasValues ? gather(x, sources, axis) : sources;
}

Results importFlip(const Call &call) {
  Expr x = withAxis(call.self());
  for (const std::int64_t axis :
       call.op() == "flip" ? call.integers(1) : Ints{call.op() == "fliplr" ? 1 : 0})
    x = flip(x, axis);
  return x;
}

Results importRoll(const Call &call) {
  const Ints shifts = call.integers("shifts");
  Ints axes = call.integers("dims");
  Expr x = axes.empty() ? flattenFrom(call.self(), 0) : call.self();
  axes.resize(shifts.size());
  for (const auto [shift, axis] : llvm::zip(shifts, axes))
    x = roll(x, axis, shift);
  return reshape(x, call.self().shape());
}

Results importPad(const Call &call) {
  Expr x = call.self();
  const Ints lastAxisFirst = call.integers(1);
  if (lastAxisFirst.size() % 2 != 0 || std::ssize(lastAxisFirst) > 2 * x.rank())
    fail("the pads {} do not fit", toString(lastAxisFirst));
  Ints pads(2 * x.rank(), 0);
  for (std::int64_t at = 0; at < std::ssize(lastAxisFirst); ++at)
    pads[at % 2 * x.rank() + x.rank() - 1 - at / 2] =
        requireSize("a pad", lastAxisFirst[at], -INT32_MAX);
  const std::string_view mode = call.op() == "pad" ? call.text("mode", "constant") : call.op();
  // The elements that a negative pad cuts off still serve the pad on the other side.
  Ints added = pads;
  for (std::int64_t &amount : added)
    amount = std::max<std::int64_t>(amount, 0);
  if (const Expr value = call.inResultType("value"); mode.starts_with("constant"))
    x = value ? padWithValue(x, added, value) : pad(x, added);
  else
    x = padWithElements(x, added,
                        mode.starts_with("reflect") ? "reflect"
                        : mode == "circular"        ? "wrap"
                                                    : "edge");
  return cropNegativePads(x, pads);
}

Results importTriangle(const Call &call) {
  const Expr x = call.self(), diagonals = diagonalNumbers(call.builder(), x.dim(-2), x.dim(-1));
  return where(binary(call.mainOp(), diagonals, call.real("diagonal", 0)), x, 0);
}

Results importDiagonalMatrix(const Call &call) {
  if (call.op() == "diag" && call.self().rank() == 2)
    return diagonalOf(call, call.self(), 0);
  const Expr zeros = call.builder().splat(call.result().dtype, call.result().shape, 0);
  return withViewReplaced(zeros, diagonalOf(call, zeros, -2), call.self());
}

Results importPixelShuffle(const Call &call) {
  const bool spreads = call.op() == "pixel_shuffle";
  const std::int64_t factor = requireSize("the factor", call.integer(1));
  const Type small = spreads ? call.self().type() : call.result();
  const std::int64_t rows = small.dim(-2), columns = small.dim(-1);
  const std::int64_t planes = elementCount(IntsRef(small.shape).drop_back(2)) / factor / factor;
  const Expr moved = spreads
                         ? transpose(reshape(call.self(), {planes, factor, factor, rows, columns}),
                                     {0, 3, 1, 4, 2})
                         : transpose(reshape(call.self(), {planes, rows, factor, columns, factor}),
                                     {0, 2, 4, 1, 3});
  return reshape(moved, call.result().shape);
}

Results importChannelShuffle(const Call &call) {
  const Expr x = call.self();
  const std::int64_t groups = requireSize("groups", call.integer(1)), channels = x.dim(1);
  const Shape grouped{x.dim(0), groups, channels / groups,
                      elementCount(IntsRef(x.shape()).drop_front(2))};
  return reshape(moveAxis(reshape(x, grouped), 1, 2), x.shape());
}

} // namespace

OpRows movementOps() {
  return {
      {"cat concat concatenate stack hstack vstack dstack row_stack column_stack", importConcat,
       Op::Concat},
      {"repeat tile", importRepeat, Op::Tile},
      {"repeat_interleave", importRepeatInterleave, Op::BroadcastTo},
      {"flip fliplr flipud", importFlip, Op::StridedSlice},
      {"roll", importRoll, Op::Concat},
      {"pad constant_pad_nd", importPad, Op::Pad},
      {"reflection_pad1d reflection_pad2d reflection_pad3d replication_pad1d replication_pad2d "
       "replication_pad3d",
       importPad, Op::Gather},
      {"tril", importTriangle, Op::LessEqual},
      {"triu", importTriangle, Op::GreaterEqual},
      {"diag diag_embed", importDiagonalMatrix, Op::Select},
      {"pixel_shuffle pixel_unshuffle", importPixelShuffle, Op::Transpose},
      {"channel_shuffle native_channel_shuffle", importChannelShuffle, Op::Transpose},
  };
}

} // namespace gradfuse::torch
