#include "SliceAccess.h"

#include "gradfuse/IR/Analysis.h"

#include <llvm/ADT/STLExtras.h>

namespace gradfuse {
namespace {

/// Moves to the next position of the box in row-major order, and from the last to the first.
void advanceIn(const Box &box, Ints &position) {
  for (std::size_t axis = position.size(); axis-- > 0;) {
    if (++position[axis] < box.end[axis])
      return;
    position[axis] = box.begin[axis];
  }
}

std::optional<SliceWrite> writeByConcat(const Graph &graph, const Node &node) {
  const std::int64_t axis = node.attrs.get(attr::axis);
  const Shape &shape = graph.type(node.result()).shape;
  if (node.operands.size() > 3)
    return std::nullopt;
  llvm::SmallVector<Box, 3> places;
  // For each part, the tensor that has the same elements in the same place.
  Values origins;
  for (const ValueId part : node.operands) {
    Box place = Box::whole(shape);
    place.begin[axis] = places.empty() ? 0 : places.back().end[axis];
    place.end[axis] = place.begin[axis] + graph.type(part).dim(axis);
    const Node *slice = graph.producer(part, Op::StridedSlice);
    const bool stays =
        slice && boxOfSlice(*slice) == place && graph.type(slice->operands[0]).shape == shape;
    origins.push_back(stays ? slice->operands[0] : ValueId());
    places.push_back(std::move(place));
  }
  if (origins.size() == 3 && origins[0] && origins[0] == origins[2])
    return SliceWrite{origins[0], places[1], node.operands[1]};
  if (origins.size() != 2)
    return std::nullopt;
  const bool prepends = graph.producer(node.operands[1], Op::Concat) != nullptr &&
                        graph.producer(node.operands[0], Op::Concat) == nullptr;
  const std::size_t old = !origins[0] && (origins[1] || prepends) ? 1 : 0;
  return SliceWrite{origins[old] ? origins[old] : node.operands[old], places[1 - old],
                    node.operands[1 - old]};
}

std::int64_t indexAt(const Literal &indices, std::int64_t position, std::int64_t size) {
  const std::int64_t index = indices.integerAt(position);
  return index < 0 ? index + size : index;
}

/// The box whose positions the rows of `indices` list in order, as for GatherNd.
std::optional<Box> boxOfRows(const Literal &indices, const Shape &shape) {
  const std::int64_t width = indices.type().dim(-1), count = indices.type().elements();
  Box box = Box::whole(shape), listed;
  for (std::int64_t axis = 0; axis < width; ++axis) {
    const std::int64_t first = indexAt(indices, axis, shape[axis]);
    const std::int64_t last = indexAt(indices, count - width + axis, shape[axis]);
    if (first < 0 || first > last || last >= shape[axis])
      return std::nullopt;
    listed.begin.push_back(box.begin[axis] = first);
    listed.end.push_back(box.end[axis] = last + 1);
  }
  if (width == 0 || elementCount(listed.shape()) != count / width)
    return std::nullopt;
  Ints position = listed.begin;
  for (std::int64_t row = 0; row < count; row += width, advanceIn(listed, position))
    for (std::int64_t axis = 0; axis < width; ++axis)
      if (indexAt(indices, row + axis, shape[axis]) != position[axis])
        return std::nullopt;
  return box;
}

/// The same for rows that are too many to have been folded: a Concat with a column for each axis,
/// which is one number or a range that was broadcast.
std::optional<Box> boxOfColumns(const Graph &graph, const Node &rows, const Shape &shape) {
  const Type &type = graph.type(rows.result());
  if (rows.attrs.get(attr::axis) != type.rank() - 1)
    return std::nullopt;
  Box box = Box::whole(shape);
  std::int64_t listed = 1;
  for (std::size_t axis = 0; axis < rows.operands.size(); ++axis) {
    const ValueId column = behindViews(graph, rows.operands[axis]);
    const Node *spread = graph.producer(column, Op::BroadcastTo);
    const Literal *range = graph.constantOf(spread ? spread->operands[0] : column);
    if (!range || graph.type(rows.operands[axis]).dim(-1) != 1)
      return std::nullopt;
    const std::int64_t length = range->compacted().isSplat() ? 1 : range->type().elements();
    const std::int64_t first = indexAt(*range, 0, shape[axis]);
    if (first < 0 || first > shape[axis] - length)
      return std::nullopt;
    for (std::int64_t at = 0; at < length; ++at)
      if (indexAt(*range, at, shape[axis]) != first + at)
        return std::nullopt;
    // The range must run along one axis, once for each combination of the earlier columns.
    const IntsRef inner =
        IntsRef(range->type().shape).drop_until([&](std::int64_t dim) { return dim == length; });
    if (length > 1 &&
        (inner.empty() ||
         listed != elementCount(IntsRef(graph.type(column).shape).drop_back(inner.size()))))
      return std::nullopt;
    listed *= length;
    box.begin[axis] = first;
    box.end[axis] = first + length;
  }
  return listed == type.elements() / type.dim(-1) ? std::optional(box) : std::nullopt;
}

/// The box that `indices` fill in order if each replaces one axis of its own position.
std::optional<Box> boxOfElements(const Literal &indices, const Shape &shape, std::int64_t axis) {
  Box box = Box::whole(indices.type().shape);
  const std::int64_t first = indexAt(indices, 0, shape[axis]), length = box.end[axis];
  if (first < 0 || first > shape[axis] - length)
    return std::nullopt;
  const std::int64_t inner = elementCount(IntsRef(box.end).drop_front(axis + 1));
  const std::int64_t count = indices.isSplat() && length == 1 ? 1 : indices.type().elements();
  for (std::int64_t at = 0; at < count; ++at)
    if (indexAt(indices, at, shape[axis]) != first + at / inner % length)
      return std::nullopt;
  box.begin[axis] = first;
  box.end[axis] += first;
  return box;
}

std::optional<SliceWrite> writeByScatter(const Graph &graph, const Node &node) {
  const Literal *indices = graph.constantOf(node.operands[1]);
  const ScatterMode mode = node.op == Op::TensorScatterAdd
                               ? ScatterMode::Add
                               : node.attrs.getOr(attr::reduction, ScatterMode::Replace);
  if (graph.type(node.operands[1]).elements() == 0 ||
      (mode != ScatterMode::Add && mode != ScatterMode::Replace))
    return std::nullopt;
  const Shape &shape = graph.type(node.result()).shape;
  const bool hasRows = node.op != Op::TensorScatterElements;
  std::optional<Box> box;
  if (indices)
    box = hasRows ? boxOfRows(*indices, shape)
                  : boxOfElements(*indices, shape, node.attrs.get(attr::axis));
  else if (const Node *rows = graph.producer(node.operands[1], Op::Concat); rows && hasRows)
    box = boxOfColumns(graph, *rows, shape);
  if (!box)
    return std::nullopt;
  return SliceWrite{node.operands[0], *box, node.operands[2], false, mode == ScatterMode::Add};
}

/// The box of `shape` in which a mask that broadcasts to it is true, if it is false elsewhere.
std::optional<Box> boxOfMask(const Graph &graph, ValueId mask, const Shape &shape) {
  if (const Node *placed = graph.producer(mask, Op::StridedSliceGrad)) {
    const Literal *inside = graph.constantOf(placed->operands[0]);
    const bool isFull = inside && inside->isSplat() && inside->integerAt(0) != 0;
    return isFull && graph.type(mask).shape == shape ? boxOfSlice(*placed) : std::nullopt;
  }
  const Literal *flags = graph.constantOf(mask);
  if (!flags || flags->isSplat())
    return std::nullopt;
  Shape dims = flags->type().shape;
  dims.insert(dims.begin(), shape.size() - dims.size(), 1);
  const Box all = Box::whole(dims);
  Box box{all.end, all.begin};
  Ints position = all.begin;
  std::int64_t count = 0;
  for (std::int64_t at = 0; at < flags->type().elements(); ++at, advanceIn(all, position)) {
    if (flags->integerAt(at) == 0)
      continue;
    ++count;
    for (std::size_t axis = 0; axis < dims.size(); ++axis) {
      box.begin[axis] = std::min(box.begin[axis], position[axis]);
      box.end[axis] = std::max(box.end[axis], position[axis] + 1);
    }
  }
  if (count == 0 || count != elementCount(box.shape()))
    return std::nullopt;
  for (std::size_t axis = 0; axis < dims.size(); ++axis)
    if (dims[axis] == 1)
      box.end[axis] = shape[axis];
  return box;
}

std::optional<SliceWrite> writeBySelect(const Graph &graph, const Node &node) {
  const Shape &shape = graph.type(node.result()).shape;
  const ValueId chosen = node.operands[1], target = node.operands[2];
  const std::optional<Box> box =
      graph.type(target).shape == shape ? boxOfMask(graph, node.operands[0], shape) : std::nullopt;
  if (!box)
    return std::nullopt;
  if (const Node *placed = graph.producer(chosen, Op::StridedSliceGrad);
      placed && graph.type(chosen).shape == shape && boxOfSlice(*placed) == box)
    return SliceWrite{target, *box, placed->operands[0]};
  const Node *spread = graph.producer(chosen, Op::BroadcastTo);
  return SliceWrite{target, *box, spread ? spread->operands[0] : chosen, true};
}

} // namespace

Shape Box::shape() const {
  Shape dims;
  for (const auto [first, last] : llvm::zip(begin, end))
    dims.push_back(last - first);
  return dims;
}

Box Box::permuted(IntsRef perm) const {
  Box box;
  for (const std::int64_t axis : perm) {
    box.begin.push_back(begin[axis]);
    box.end.push_back(end[axis]);
  }
  return box;
}

std::optional<Box> boxOfSlice(const Node &node) {
  const Box box{node.attrs.get(attr::begin), node.attrs.get(attr::end)};
  const Ints &strides = node.attrs.get(attr::strides);
  for (std::size_t axis = 0; axis < strides.size(); ++axis)
    if (strides[axis] != 1 || box.end[axis] <= box.begin[axis])
      return std::nullopt;
  return box;
}

Expr crop(Expr x, const Box &box) {
  if (box == Box::whole(x.shape()))
    return x;
  return x.builder().create(
      Op::StridedSlice, {x},
      {{attr::begin, box.begin}, {attr::end, box.end}, {attr::strides, Ints(x.rank(), 1)}});
}

std::optional<SliceWrite> asSliceWrite(const Graph &graph, const Node &node) {
  if (graph.type(node.result()).elements() == 0)
    return std::nullopt;
  switch (node.op) {
  case Op::Concat:
    return writeByConcat(graph, node);
  case Op::TensorScatterUpdate:
  case Op::TensorScatterAdd:
  case Op::TensorScatterElements:
    return writeByScatter(graph, node);
  case Op::Select:
    return writeBySelect(graph, node);
  default:
    return std::nullopt;
  }
}

} // namespace gradfuse
