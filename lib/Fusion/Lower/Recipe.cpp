#include "Lower/Recipe.h"

#include <llvm/ADT/STLExtras.h>

#include <algorithm>

namespace gradfuse::fusion {
namespace {

/// Whether the slice only cuts the padding off the end of whole blocks.
bool cutsPadding(const Attrs &attrs, const Type &operand, const Type &result) {
  for (std::size_t axis = 0; axis < operand.shape.size(); ++axis) {
    const std::int64_t from = operand.shape[axis];
    const std::int64_t to = result.shape[axis];
    if (attrs.get(attr::begin)[axis] != 0 || attrs.get(attr::strides)[axis] != 1 ||
        (from != to && from != ceilDiv(to, blockSize) * blockSize))
      return false;
  }
  return true;
}

/// From a plain [..., M, K] without padding to its FRACTAL_NZ.
IndexMap plainToFractal(const Type &plain) {
  const std::int64_t rows = plain.dim(-2);
  const std::int64_t columns = plain.dim(-1);
  return IndexMap::ofAxes({plain.elements() / (rows * columns), rows / blockSize, blockSize,
                           columns / blockSize, blockSize},
                          {0, 3, 1, 2, 4});
}

void walkOverOperand(Primitive &primitive, Walk walk) {
  primitive.walk = walk;
  primitive.extent = primitive.operandTypes[0]->elements();
  primitive.operandMaps = {IndexMap::identity(primitive.extent)};
}

void walkTransData(Primitive &primitive) {
  const Type &operand = *primitive.operandTypes[0];
  const Type &result = *primitive.type;
  const bool toPlain = operand.layout.format == Format::FractalNZ;
  if (operand.elements() == result.elements())
    primitive.operandMaps = {toPlain ? plainToFractal(result) : plainToFractal(operand).inverse()};
  else
    walkOverOperand(primitive, Walk::Crop);
}

void walkReduction(Primitive &primitive) {
  const Type &operand = *primitive.operandTypes[0];
  Ints kept = axisRange(0, operand.rank());
  llvm::erase_if(kept, [&](std::int64_t axis) {
    return llvm::is_contained(primitive.node->attrs.get(attr::axes), axis);
  });
  walkOverOperand(primitive, Walk::Reduce);
  primitive.resultMap = IndexMap::ofAxes(operand.shape, kept);
}

bool chooseWalk(Primitive &primitive, bool isComputedOn) {
  const Node &node = *primitive.node;
  const Shape &shape = primitive.type->shape;
  if (opInfo(node.op).kind == OpKind::Elementwise || node.op == Op::BroadcastTo ||
      node.op == Op::TensorMove) {
    for (const Type *operand : primitive.operandTypes)
      primitive.operandMaps.push_back(IndexMap::ofBroadcast(shape, operand->shape));
    return true;
  }
  switch (node.op) {
  case Op::ReduceSum:
  case Op::ReduceMax:
  case Op::ReduceMin:
  case Op::ReduceProd:
    walkReduction(primitive);
    return true;
  case Op::Transpose:
    primitive.operandMaps = {
        IndexMap::ofAxes(shape, inversePermutation(node.attrs.get(attr::perm)))};
    return true;
  case Op::TransData:
    walkTransData(primitive);
    return true;
  case Op::StridedSlice:
    if (!isComputedOn && cutsPadding(node.attrs, *primitive.operandTypes[0], *primitive.type)) {
      walkOverOperand(primitive, Walk::Crop);
      return true;
    }
    [[fallthrough]];
  case Op::Concat:
  case Op::Gather:
  case Op::GatherNd:
  case Op::OneHot:
  case Op::Pad:
  case Op::Tile:
    primitive.walk = Walk::Fetch;
    return true;
  case Op::MatMul:
  case Op::BatchMatMul:
    primitive.walk = Walk::Product;
    return true;
  default:
    return false;
  }
}

Primitive overResult(Walk walk, const Node *node, const Type &type) {
  Primitive primitive{walk, node, type.elements(), &type};
  primitive.resultMap = IndexMap::identity(primitive.extent);
  return primitive;
}

} // namespace

std::optional<Recipe> makeRecipe(Region body) {
  Recipe recipe{std::move(body)};
  const Graph &graph = *recipe.body;
  recipe.primitives.reserve(graph.nodes().size());
  recipe.stores.reserve(graph.outputs.size());
  ValueTable<bool> computedOn(graph, false);
  for (const Node &node : llvm::reverse(graph.nodes()))
    for (const ValueId operand : node.operands)
      computedOn[operand] |= !isView(node) || computedOn[node.result()];

  for (const Node &node : graph.nodes()) {
    if (node.op == Op::Constant || node.op == Op::Assign || node.op == Op::InplaceAssign ||
        isView(node))
      continue;
    Primitive primitive = overResult(Walk::Map, &node, graph.type(node.result()));
    for (const ValueId operand : node.operands)
      primitive.operandTypes.push_back(&graph.type(operand));
    if (primitive.extent == 0 || !chooseWalk(primitive, computedOn[node.result()]) ||
        primitive.extent == 0)
      return std::nullopt;
    recipe.primitives.push_back(std::move(primitive));
  }
  for (const Output &output : graph.outputs) {
    Primitive store = overResult(Walk::Store, nullptr, graph.type(output.value));
    store.operandTypes = {store.type, store.type};
    store.operandMaps = {store.resultMap};
    recipe.stores.push_back(std::move(store));
  }
  return recipe;
}

std::int64_t bytesRead(Op op, std::size_t operand, std::int64_t operandBytes,
                       std::int64_t resultBytes) {
  const bool picks =
      op == Op::Gather || op == Op::GatherD || op == Op::GatherNd || op == Op::StridedSlice;
  return picks && operand == 0 ? std::min(operandBytes, resultBytes) : operandBytes;
}

} // namespace gradfuse::fusion
