// Traces the operands of matrix products back to weights, through whatever an exporter put between.
#include "Lora.h"

#include <llvm/ADT/STLExtras.h>

namespace gradfuse::training {
namespace {

bool isMatrixProduct(const Node &node) {
  return node.op == Op::MatMul || node.op == Op::BatchMatMul;
}

/// What a value is computed from.
struct Ancestry {
  /// The value depends on an input, on state or on a matrix product.
  bool isActivation = false;
  /// The largest weight that any other value depends on, if there is one.
  ValueId weight{};
  /// The value holds the integers of a quantized weight, perhaps as floats, before their scale.
  bool isUnscaled = false;
};

Ancestry ancestryOf(const Graph &graph, const Node &node, const ValueTable<Ancestry> &known) {
  if (isMatrixProduct(node))
    return {.isActivation = true};
  Ancestry result;
  for (const ValueId operand : node.operands) {
    const Ancestry &own = known[operand];
    if (own.isActivation)
      return own;
    result.isUnscaled |= own.isUnscaled && node.op != Op::Mul && node.op != Op::RealDiv;
    if (own.weight && (!result.weight ||
                       graph.type(own.weight).elements() > graph.type(result.weight).elements()))
      result.weight = own.weight;
  }
  return result;
}

ValueTable<Ancestry> traceAncestry(const Graph &graph) {
  ValueTable<Ancestry> ancestry(graph);
  for (const Parameter &parameter : graph.parameters()) {
    const ValueId value = parameter.value;
    if (parameter.role == Role::Weight)
      ancestry[value] = {.weight = value, .isUnscaled = isInteger(graph.type(value).dtype)};
    else
      ancestry[value].isActivation = true;
  }
  for (const Node &node : graph.nodes()) {
    const Ancestry own = ancestryOf(graph, node, ancestry);
    for (const ValueId result : node.results())
      ancestry[result] = own;
  }
  return ancestry;
}

/// Whether the node keeps each element exactly once, but for rounding.
bool onlyRearranges(const Graph &graph, const Node &node) {
  return node.op == Op::Reshape || node.op == Op::Transpose ||
         (node.op == Op::Cast && isFloat(graph.type(node.operands[0]).dtype) &&
          isFloat(graph.type(node.result()).dtype));
}

bool onlyMoves(const Graph &graph, const Node &node) {
  return onlyRearranges(graph, node) || node.op == Op::BroadcastTo || node.op == Op::StridedSlice ||
         node.op == Op::Split;
}

/// Whether a node that only moves elements keeps the last two axes as the rows and the columns, in
/// either order.
bool keepsMatrixAxes(const Graph &graph, const Node &node) {
  const IntsRef from = graph.type(node.operands[0]).shape, to = graph.type(node.result()).shape;
  if (from.size() < 2 || to.size() < 2)
    return false;
  if (node.op == Op::Reshape || node.op == Op::BroadcastTo)
    return from.take_back(2) == to.take_back(2);
  if (node.op != Op::Transpose)
    return true;
  const Ints perm = node.attrs.get(attr::perm);
  return std::min(perm.back(), perm[perm.size() - 2]) == std::ssize(perm) - 2;
}

bool isSingleMatrix(const Type &type) {
  return type.rank() >= 2 && type.elements() > 0 && type.elements() == type.dim(-2) * type.dim(-1);
}

bool areOfOneModelNode(const Node &a, const Node &b) {
  return !a.location.node.empty() && a.location.node.str() == b.location.node.str();
}

Rearrangement inverseOf(const Graph &graph, const Node &transposition) {
  const Ints perm = transposition.attrs.get(attr::perm);
  Ints inverse(perm.size());
  for (std::int64_t axis = 0; axis < std::ssize(perm); ++axis)
    inverse[perm[axis]] = axis;
  return {graph.type(transposition.result()).shape, inverse};
}

class ReadTracer {
public:
  explicit ReadTracer(const Graph &graph) : graph_(graph), ancestry_(traceAncestry(graph)) {}

  /// If both operands come from weights, the left one is taken for the layer's input.
  std::optional<WeightRead> readOf(const Node &product) const {
    const std::size_t operand = ancestry_[product.operands[1]].weight ? 1 : 0;
    WeightRead read{&product, operand, ancestry_[product.operands[operand]].weight};
    if (!read.weight)
      return std::nullopt;
    // The path leads from the operand back to the weight's floats.
    Values path{product.operands[operand]};
    while (graph_.producer(path.back()) && onlyMoves(graph_, *graph_.producer(path.back())))
      path.push_back(graph_.producer(path.back())->operands[0]);
    read.obstacle = endAtFloats(product, path);
    if (read.obstacle.empty())
      read.obstacle = placeMatrix(path, read);
    return read;
  }

private:
  /// The scale by which the node dequantizes a weight, or null.
  ValueId scaleIn(const Node &node) const {
    if (node.op != Op::Mul)
      return {};
    const bool isLeft = ancestry_[node.operands[0]].isUnscaled;
    return isLeft == ancestry_[node.operands[1]].isUnscaled ? ValueId()
                                                            : node.operands[isLeft ? 1 : 0];
  }

  /// Takes a dequantizer's own steps off the path. Returns the obstacle, if there is one.
  std::string_view endAtFloats(const Node &product, Values &path) const {
    constexpr std::string_view multipliesIntegers =
        "multiplies its integers before they are scaled; use a model whose weights alone are "
        "quantized, as with MatMulNBits or DequantizeLinear";
    if (ancestry_[path.back()].isUnscaled)
      return multipliesIntegers;
    const Node *root = graph_.producer(path.back());
    if (!root)
      return {};
    const ValueId scale = scaleIn(*root);
    if (!scale)
      return "reads a tensor that is computed from it, and not the weight itself";
    // MatMulInteger and its kin only shift their operands by a power of two.
    if (areOfOneModelNode(*root, product) && graph_.type(scale).rank() == 0)
      return multipliesIntegers;
    while (path.size() > 1 && areOfOneModelNode(*root, *graph_.producer(path[path.size() - 2])))
      path.pop_back();
    return {};
  }

  /// Finds the matrix as far back on the path as the views allow, so that all the slices of a
  /// weight share one adapter. Returns the obstacle, if there is one.
  std::string_view placeMatrix(ValuesRef path, WeightRead &read) const {
    constexpr std::string_view noMatrix = "does not read it as one matrix";
    std::optional<std::size_t> position;
    for (std::size_t index = 0; index < path.size(); ++index) {
      if (isSingleMatrix(graph_.type(path[index])))
        position = index;
      if (index + 1 < path.size() && !keepsMatrixAxes(graph_, *graph_.producer(path[index])))
        break;
    }
    if (!position)
      return noMatrix;

    const Attrs &attrs = read.product->attrs;
    read.isTransposed =
        read.operand == 1 ? !attrs.get(attr::transposeB) : attrs.get(attr::transposeA);
    for (const ValueId view : llvm::reverse(path.take_front(*position))) {
      read.views.push_back(view);
      read.isTransposed ^= swapsMatrixAxes(*graph_.producer(view));
    }
    const Type &matrix = graph_.type(path[*position]);
    read.in = matrix.dim(read.isTransposed ? -2 : -1);
    read.out = matrix.dim(read.isTransposed ? -1 : -2);
    read.floats = path.back();
    if (read.isTransposed)
      read.steps.push_back({{read.out, read.in}, {1, 0}});
    for (const ValueId value : path.drop_front(*position).drop_back()) {
      const Node &node = *graph_.producer(value);
      if (!onlyRearranges(graph_, node))
        return noMatrix;
      if (node.op == Op::Transpose)
        read.steps.push_back(inverseOf(graph_, node));
    }
    return {};
  }

  const Graph &graph_;
  ValueTable<Ancestry> ancestry_;
};

} // namespace

bool swapsMatrixAxes(const Node &view) {
  if (view.op != Op::Transpose)
    return false;
  const Ints perm = view.attrs.get(attr::perm);
  return perm.back() != std::ssize(perm) - 1;
}

std::vector<WeightRead> findWeightReads(const Graph &graph, const NodeTable<bool> &live) {
  const ReadTracer tracer(graph);
  std::vector<WeightRead> reads;
  for (const Node &node : graph.nodes())
    if (live[node.id] && isMatrixProduct(node))
      if (std::optional<WeightRead> read = tracer.readOf(node))
        reads.push_back(std::move(*read));
  return reads;
}

} // namespace gradfuse::training
