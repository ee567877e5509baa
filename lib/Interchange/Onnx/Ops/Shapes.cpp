// Ops that read a shape, or give the same elements another.
#include "Common/StoredData.h"
#include "Onnx/Ops/Families.h"

namespace gradfuse::onnx {
namespace {

Bindings importIdentity(const NodeView &node) { return {node.binding(0)}; }

Bindings importShape(const NodeView &node) {
  const Expr x = node.input(0);
  const auto position = [&](std::int64_t axis) {
    return std::clamp<std::int64_t>(axis < 0 ? axis + x.rank() : axis, 0, x.rank());
  };
  const std::int64_t start = position(node.integer("start", 0));
  const std::int64_t end = std::max(start, position(node.integer("end", x.rank())));
  return {indexList(node.builder(), IntsRef(x.shape()).slice(start, end - start))};
}

Bindings importSize(const NodeView &node) {
  return {node.builder().scalar(DType::Int64, node.input(0).type().elements())};
}

Bindings importReshape(const NodeView &node) {
  const Expr x = node.input(0);
  const Shape requested = node.constantIntegers(1);
  Shape shape = requested;
  if (!node.flag("allowzero"))
    for (std::int64_t axis = 0; axis < std::min(std::ssize(shape), x.rank()); ++axis)
      if (shape[axis] == 0)
        shape[axis] = x.dim(axis);
  shape = withInferredDim(shape, x.type().elements());
  if (elementCount(shape) != x.type().elements())
    fail("cannot reshape {} to {}", toString(x.shape()), toString(requested));
  return {reshape(x, shape)};
}

Bindings importFlatten(const NodeView &node) {
  const Expr x = node.input(0);
  const std::int64_t axis = node.integer("axis", 1) == x.rank() ? x.rank() : node.axis(x.rank(), 1);
  const IntsRef shape = x.shape();
  return {reshape(x, {elementCount(shape.take_front(axis)), elementCount(shape.drop_front(axis))})};
}

Bindings importSqueeze(const NodeView &node) {
  const Expr x = node.input(0);
  const Ints axes = normalizeAxes(node.listFrom("axes", 1), x.rank());
  Shape shape;
  for (std::int64_t axis = 0; axis < x.rank(); ++axis) {
    if (axes.empty() ? x.dim(axis) != 1 : !llvm::is_contained(axes, axis))
      shape.push_back(x.dim(axis));
    else if (x.dim(axis) != 1)
      fail("cannot squeeze axis {}, whose size is {}", axis, x.dim(axis));
  }
  return {reshape(x, shape)};
}

Bindings importUnsqueeze(const NodeView &node) {
  const Expr x = node.input(0);
  const Ints added = node.listFrom("axes", 1);
  requireValidShape(Shape(x.rank() + added.size(), 1));
  Ints axes = normalizeAxes(added, x.rank() + std::ssize(added));
  llvm::sort(axes);
  Shape shape = x.shape();
  for (const std::int64_t axis : axes)
    shape.insert(shape.begin() + axis, 1);
  return {reshape(x, shape)};
}

Bindings importExpand(const NodeView &node) {
  const Expr x = node.input(0);
  return {broadcastTo(x, broadcastShapes(x.shape(), node.constantIntegers(1)))};
}

Bindings importTile(const NodeView &node) {
  return {node.builder().create(Op::Tile, {node.input(0)},
                                {{attr::multiples, node.constantIntegers(1)}})};
}

Bindings importTranspose(const NodeView &node) {
  const Expr x = node.input(0);
  const Ints permutation = normalizeAxes(node.integers("perm", reversedAxes(x.rank())), x.rank());
  if (std::ssize(permutation) != x.rank())
    fail("the permutation {} must name each of the {} axes", toString(permutation), x.rank());
  return {transpose(x, permutation)};
}

/// In mode DCR a channel's number is (row in block, column in block, depth); in CRD the depth
/// leads.
bool depthLeads(const NodeView &node) { return node.choice("mode", {"DCR", "CRD"}) == "CRD"; }

Bindings importDepthToSpace(const NodeView &node) {
  const Expr x = node.input(0, 4);
  const std::int64_t block = requireSize("blocksize", node.integer("blocksize"));
  if (x.dim(1) % (block * block) != 0)
    fail("{} channels do not divide into blocks of {} x {}", x.dim(1), block, block);
  const std::int64_t batch = x.dim(0), depth = x.dim(1) / (block * block);
  const std::int64_t rows = x.dim(2), columns = x.dim(3);
  const Expr blocks =
      depthLeads(node)
          ? transpose(reshape(x, {batch, depth, block, block, rows, columns}), {0, 1, 4, 2, 5, 3})
          : transpose(reshape(x, {batch, block, block, depth, rows, columns}), {0, 3, 4, 1, 5, 2});
  return {reshape(blocks, {batch, depth, rows * block, columns * block})};
}

Bindings importSpaceToDepth(const NodeView &node) {
  const Expr x = node.input(0, 4);
  const std::int64_t block = requireSize("blocksize", node.integer("blocksize"));
  if (x.dim(2) % block != 0 || x.dim(3) % block != 0)
    fail("the image does not divide into blocks of {} x {}", block, block);
  const std::int64_t rows = x.dim(2) / block, columns = x.dim(3) / block;
  const Expr blocks = reshape(x, {x.dim(0), x.dim(1), rows, block, columns, block});
  const Ints order = depthLeads(node) ? Ints{0, 1, 3, 5, 2, 4} : Ints{0, 3, 5, 1, 2, 4};
  return {reshape(transpose(blocks, order),
                  {x.dim(0), elementCount({x.dim(1), block, block}), rows, columns})};
}

} // namespace

OpRows shapeOps() {
  return {
      {"DepthToSpace", importDepthToSpace, Op::Transpose},
      {"Expand", importExpand, Op::BroadcastTo},
      {"Flatten", importFlatten, Op::Reshape},
      {"Identity", importIdentity, Op::Reshape},
      {"Reshape", importReshape, Op::Reshape},
      {"Shape", importShape, Op::Constant},
      {"Size", importSize, Op::Constant},
      {"SpaceToDepth", importSpaceToDepth, Op::Transpose},
      {"Squeeze", importSqueeze, Op::Reshape},
      {"Tile", importTile, Op::Tile},
      {"Transpose", importTranspose, Op::Transpose},
      {"Unsqueeze", importUnsqueeze, Op::Reshape},
  };
}

} // namespace gradfuse::onnx
