// Joining, cutting, reversing and padding.
#include "Common/Slicing.h"
#include "MindIR/Importers.h"

#include <llvm/ADT/STLExtras.h>

#include <bitset>

namespace gradfuse::mindir {
namespace {

Value importJoin(const Call &call) {
  const bool takesTuple = call.argument(0).as(CompoundKind::Tuple) != nullptr;
  const std::int64_t axis = call.setting(takesTuple ? 1 : SIZE_MAX, "axis").integer(0);
  return (call.op().ends_with("Concat") ? concat : stack)(call.tensorList(), axis);
}

Value importEqualSplit(const Call &call) {
  const Expr x = call.tensor(0);
  const bool isClassic = call.op() == "Split";
  const std::int64_t axis = call.setting(isClassic ? 1 : 2, "axis").axis(x.rank(), 0);
  const std::int64_t count =
      requireSize("the number of parts", call.setting(isClassic ? 2 : 1, "output_num").integer(1));
  return Value::tuple(chunks(x, axis, std::max<std::int64_t>(ceilDiv(x.dim(axis), count), 1)));
}

Value importSizedSplit(const Call &call) {
  const Expr x = call.tensor(0);
  const std::int64_t axis = call.setting(2, "split_dim").axis(x.rank(), 0);
  const Setting sizes = call.setting(1, "size_splits");
  if (call.op().starts_with("SplitTensor"))
    return Value::tuple(chunks(x, axis, requireSize("the size", sizes.integer())));
  // A size of -1 takes what the others leave.
  Ints parts = sizes.integers();
  std::int64_t rest = x.dim(axis);
  for (const std::int64_t size : parts)
    rest -= std::max<std::int64_t>(requireSize("a size", size, -1), 0);
  std::replace(parts.begin(), parts.end(), std::int64_t{-1}, rest);
  return Value::tuple(split(x, axis, parts));
}

/// What a StridedSlice takes of a tensor, and the shape that it gives that.
struct Cut {
  /// Its begin, end and strides are three inputs from `first` on, and its masks follow them.
  Cut(const Call &call, std::size_t first, IntsRef whole) : whole_(whole) {
    const Ints begin = call.setting(first, "begin").integers();
    const Ints end = call.setting(first + 1, "end").integers();
    const Ints strides = call.setting(first + 2, "strides").integers();
    if (begin.size() != end.size() || begin.size() != strides.size() || begin.size() > 2 * maxRank)
      fail("begin, end and strides must be equally long, with at most {} entries", 2 * maxRank);
    const auto mask = [&](std::size_t offset, std::string_view name) {
      return std::bitset<2 * maxRank>(call.setting(first + offset, name).integer(0));
    };
    const auto openBegin = mask(3, "begin_mask"), openEnd = mask(4, "end_mask");
    const auto ellipsis = mask(5, "ellipsis_mask"), newAxis = mask(6, "new_axis_mask");
    const auto shrink = mask(7, "shrink_axis_mask");
    for (std::size_t at = 0; at < begin.size(); ++at) {
      const std::int64_t before = strides[at] > 0 ? INT64_MIN : INT64_MAX;
      if (ellipsis[at])
        takeAllBut(begin.size() - at - 1 - (newAxis >> (at + 1)).count());
      else if (newAxis[at])
        shape.push_back(1);
      else if (shrink[at])
        takeOne(begin[at]);
      else
        take({openBegin[at] ? before : begin[at], openEnd[at] ? ~before : end[at], strides[at]});
    }
    takeAllBut(0);
  }

  Attrs attrs() const { return {{attr::begin, begin_}, {attr::end, end_}, {attr::strides, step_}}; }

  /// With and without the axes that it drops and adds.
  Shape shape, sizes;

private:
  std::int64_t nextSize() const {
    if (sizes.size() == whole_.size())
      fail("it slices more axes than {} has", toString(whole_));
    return whole_[sizes.size()];
  }

  void take(SliceRange range) {
    range = clampSlice(range, nextSize());
    begin_.push_back(range.begin);
    end_.push_back(range.end);
    step_.push_back(range.step);
    sizes.push_back(ceilDiv(std::abs(range.end - range.begin), std::abs(range.step)));
    shape.push_back(sizes.back());
  }

  void takeOne(std::int64_t index) {
    index = wrapIndex(index, nextSize());
    take({index, index + 1, 1});
    shape.pop_back();
  }

  void takeAllBut(std::size_t left) {
    while (left < whole_.size() - sizes.size())
      take({0, INT64_MAX, 1});
  }

  IntsRef whole_;
  Ints begin_, end_, step_;
};

Value importStridedSlice(const Call &call) {
  const Expr x = call.tensor(0);
  const Cut cut(call, 1, x.shape());
  return reshape(call.builder().create(Op::StridedSlice, {x}, cut.attrs()), cut.shape);
}

Expr placeAmongZeros(Expr part, const Cut &cut, const Shape &whole) {
  return part.builder().create(Op::StridedSliceGrad, {reshape(part, cut.sizes)},
                               cut.attrs().with({attr::shape, whole}));
}

Value importStridedSliceGrad(const Call &call) {
  const Shape whole = call.setting(1, "shape").shape();
  return placeAmongZeros(call.tensor(0), Cut(call, 2, whole), whole);
}

/// Assignment to a slice.
Value importCopySlices(const Call &call) {
  const Expr x = call.tensor(0);
  const Cut cut(call, 2, x.shape());
  const Expr inside =
      placeAmongZeros(call.builder().splat(DType::Bool, cut.sizes, 1), cut, x.shape());
  return where(inside, placeAmongZeros(call.tensor(1, x.dtype()), cut, x.shape()), x);
}

/// A size of -1 reaches the end.
Expr sliceOfSize(Expr x, std::int64_t axis, std::int64_t begin, std::int64_t size) {
  begin = requireSize("the start", begin < 0 ? begin + x.dim(axis) : begin, 0);
  return slice(x, axis, begin, size == -1 ? x.dim(axis) : begin + requireSize("a size", size, 0));
}

Value importSlice(const Call &call) {
  Expr x = call.tensor(0);
  const Ints begin = call.setting(1, "begin").integers(), size = call.setting(2, "size").integers();
  if (std::ssize(begin) != x.rank() || std::ssize(size) != x.rank())
    fail("begin and size must have an entry for each axis");
  for (std::int64_t axis = 0; axis < x.rank(); ++axis)
    x = sliceOfSize(x, axis, begin[axis], size[axis]);
  return x;
}

Value importSliceAlong(const Call &call) {
  const Expr x = call.tensor(0);
  const std::int64_t axis = call.setting(1, "dim").axis(x.rank(), 0);
  const std::int64_t start = call.setting(2, "start").integer();
  if (call.op().starts_with("Select"))
    return squeeze(sliceOfSize(x, axis, start, 1), axis);
  if (call.op().starts_with("Narrow"))
    return sliceOfSize(x, axis, start, call.setting(3, "length").integer());
  const SliceRange range = clampSlice(
      {start, call.setting(3, "end").integer(), call.setting(4, "step").integer(1)}, x.dim(axis));
  return slice(x, axis, range.begin, range.end, range.step);
}

Value importReverse(const Call &call) {
  Expr x = call.tensor(0);
  for (const std::int64_t axis : normalizeAxes(call.setting(1, "axis").integers(), x.rank()))
    x = flip(x, axis);
  return x;
}

Value importRoll(const Call &call) {
  const Expr given = call.tensor(0);
  const Ints shifts = call.setting(1, "shift").integers();
  const Ints axes = call.setting(2, "axis").integersOrNone();
  if (shifts.size() != std::max<std::size_t>(axes.size(), 1))
    fail("the shifts {} do not fit the axes {}", toString(shifts), toString(axes));
  Expr x = axes.empty() ? flattenFrom(given, 0) : given;
  for (auto [shift, axis] : llvm::zip(shifts, axes.empty() ? Ints{0} : axes))
    x = roll(x, axis, shift);
  return reshape(x, given.shape());
}

/// From a pair for each axis to the IR's order. The pairs may start at the last axis.
Ints padsOf(const Setting &setting, std::int64_t rank, bool fromLast) {
  const Ints pairs = setting.integers();
  if (pairs.size() % 2 != 0 || std::ssize(pairs) > 2 * rank)
    fail("the paddings {} must be a pair for each of at most {} axes", toString(pairs), rank);
  Ints pads(2 * rank, 0);
  for (std::int64_t at = 0; at < std::ssize(pairs); ++at)
    pads[at % 2 * rank + (fromLast ? rank - 1 - at / 2 : at / 2)] =
        requireSize("a padding", pairs[at], INT32_MIN);
  return pads;
}

/// Mirrors the edges too.
Expr padSymmetrically(Expr x, IntsRef pads) {
  for (std::int64_t axis = 0, rank = x.rank(); axis < rank; ++axis)
    if (const std::int64_t size = x.dim(axis); pads[axis] + pads[rank + axis] > 0)
      x = concat({flip(slice(x, axis, 0, pads[axis]), axis), x,
                  flip(slice(x, axis, size - pads[rank + axis], size), axis)},
                 axis);
  return x;
}

std::string_view padModeOf(const Call &call) {
  if (call.op().starts_with("Reflection"))
    return "reflect";
  if (call.op().starts_with("Replication"))
    return "edge";
  return call.attribute("mode").choice({"constant", "reflect", "symmetric", "edge", "circular"},
                                       "constant");
}

Value importPad(const Call &call) {
  if (!call.attribute("paddings_contiguous").flag(true))
    fail("its paddings are not in pairs; export it with paddings_contiguous=True");
  Ints pads = padsOf(call.setting(1, "paddings"), call.tensor(0).rank(),
                     call.op() != "Pad" && call.op() != "MirrorPad");
  const Expr x = cropNegativePads(call.tensor(0), pads);
  const std::string_view mode = padModeOf(call);
  if (mode == "symmetric")
    return padSymmetrically(x, pads);
  if (mode != "constant")
    return padWithElements(x, pads, mode == "circular" ? "wrap" : mode);
  if (!call.has(2))
    return pad(x, pads);
  return padWithValue(x, pads, call.block().folder().fold(call.tensor(2, x.dtype())));
}

Value importTriangle(const Call &call) {
  const Expr x = call.tensorOfRank(0, 2);
  const Expr offsets = diagonalNumbers(call.builder(), x.dim(-2), x.dim(-1));
  const double diagonal = call.setting(1, "diagonal").real(0);
  return where(binary(call.op() == "Triu" ? Op::GreaterEqual : Op::LessEqual, offsets, diagonal), x,
               0);
}

} // namespace

OpRows movementOps() {
  return {
      {"Concat SequenceConcat Stack StackExt SequenceStack Pack", importJoin, Op::Concat},
      {"Split Chunk ChunkView", importEqualSplit, Op::Split},
      {"SplitV SplitWithSize SplitWithSizeView SplitTensor SplitTensorView", importSizedSplit,
       Op::Split},
      {"Unstack UnstackExt UnstackExtView Unpack",
       [](const Call &call) {
         return Value::tuple(unstack(call.tensor(0), call.setting(1, "axis").integer(0)));
       },
       Op::Split},
      {"StridedSlice", importStridedSlice, Op::StridedSlice},
      {"StridedSliceGrad", importStridedSliceGrad, Op::StridedSliceGrad},
      {"TensorCopySlices", importCopySlices, Op::StridedSliceGrad},
      {"Slice", importSlice, Op::StridedSlice},
      {"SliceExt SliceExtView Narrow NarrowView SelectExt SelectExtView", importSliceAlong,
       Op::StridedSlice},
      {"ReverseV2", importReverse, Op::StridedSlice},
      {"Roll", importRoll, Op::Concat},
      {"Pad PadV3 ConstantPadND", importPad, Op::Pad},
      {"MirrorPad ReflectionPad1D ReflectionPad2D ReflectionPad3D ReplicationPad1D "
       "ReplicationPad2D ReplicationPad3D",
       importPad, Op::Gather},
      {"Triu Tril TrilExt", importTriangle, Op::Select},
  };
}

} // namespace gradfuse::mindir
