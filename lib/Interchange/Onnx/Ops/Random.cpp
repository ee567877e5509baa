// Random ops. As for Dropout, --seed decides their numbers, and not a node's own `seed`.
#include "Onnx/Ops/Random.h"

#include "Common/Random.h"
#include "Common/StoredData.h"
#include "Onnx/Scope.h"

#include <cmath>

namespace gradfuse::onnx {
namespace {

/// The forms that end in Like take their type from the input.
Type drawnType(const NodeView &node) {
  const bool isLike = node.opType().ends_with("Like");
  const Shape shape = isLike ? node.input(0).shape() : Shape(node.integers("shape"));
  requireValidShape(shape);
  const DType dtype = node.dtype("dtype", isLike ? node.input(0).dtype() : DType::Float32);
  if (!isFloat(dtype))
    fail("it draws floats, but its type is {}", dtypeName(dtype));
  return {dtype, shape};
}

/// Leaves out what changes nothing, so that isDroppingMask finds the draws.
Expr stretched(Expr draws, double factor, double offset) {
  const Expr scaled = factor == 1 ? draws : draws * factor;
  return offset == 0 ? scaled : scaled + offset;
}

Bindings importRandomUniform(const NodeView &node) {
  const Type type = drawnType(node);
  const double low = node.real("low", 0);
  return {stretched(uniformDraws(node.builder(), type.shape, type.dtype),
                    node.real("high", 1) - low, low)};
}

Bindings importRandomNormal(const NodeView &node) {
  const Type type = drawnType(node);
  return {stretched(normalDraws(node.builder(), type.shape, type.dtype), node.real("scale", 1),
                    node.real("mean", 0))};
}

Bindings importBernoulli(const NodeView &node) {
  const Expr chance = widenHalf(node.input(0));
  if (!isFloat(chance.dtype()))
    fail("the chances must be floats");
  const Expr draws = uniformDraws(node.builder(), chance.shape(), chance.dtype());
  return {cast(less(draws, chance), node.dtype("dtype", node.input(0).dtype()))};
}

/// A sample is the number of classes whose running sum a draw has reached.
Bindings importMultinomial(const NodeView &node) {
  const Expr logits = unary(Op::StopGradient, widenHalf(node.input(0, 2)));
  const std::int64_t classes = requireSize("the number of classes", logits.dim(1));
  const std::int64_t samples = requireSize("sample_size", node.integer("sample_size", 1));
  Builder &build = node.builder();
  const Expr sums = cumulativeSum(softmax(logits, 1), 1);
  const Expr draws = uniformDraws(build, {logits.dim(0), samples}, logits.dtype()) *
                     slice(sums, 1, classes - 1, classes);
  const Expr reached = lessEqual(unsqueeze(sums, 1), unsqueeze(draws, 2));
  return {
      cast(reduceSum(cast(reached, DType::Int32), {2}, false), node.dtype("dtype", DType::Int32))};
}

/// The node that makes the value, before any casts and changes of shape.
const Node *makerOf(const Graph &graph, ValueId value) {
  constexpr std::array passing{Op::BroadcastTo, Op::Cast, Op::ExpandDims, Op::Reshape};
  const Node *maker = graph.producer(value);
  // Exporters write a few of these. The bound keeps the import linear.
  for (int step = 0; step < 8 && maker && llvm::is_contained(passing, maker->op); ++step)
    maker = graph.producer(maker->operands[0]);
  return maker;
}

bool isUniformDraw(const Graph &graph, ValueId value) {
  const Node *maker = makerOf(graph, value);
  // uniformDraws cuts its numbers to 16 bits by these.
  for (const Op op : {Op::RealDiv, Op::Floor, Op::Mul})
    if (maker && maker->op == op && isHalf(graph.type(value).dtype))
      maker = graph.producer(maker->operands[0]);
  return maker && maker->op == Op::RandomUniform;
}

/// The one number that fills a constant.
std::optional<double> fillOf(const NodeView &node, ValueId value) {
  const std::optional<Literal> known = node.scope().folder().evaluate(value, Source::Constants);
  if (!known || !known->compacted().isSplat())
    return std::nullopt;
  return known->doubleAt(0);
}

} // namespace

bool isDroppingMask(const NodeView &node, Expr mask, Expr divisor) {
  const Graph &graph = node.builder().graph();
  const Node *test = makerOf(graph, mask);
  if (!test || test->op != Op::Less || !isUniformDraw(graph, test->operands[0]))
    return false;
  const std::optional<double> chance = fillOf(node, test->operands[1]), by = fillOf(node, divisor);
  // The two may have been rounded to different types.
  return chance && by && std::abs(*chance - *by) <= *by * (isHalf(mask.dtype()) ? 0x1p-8 : 0x1p-23);
}

OpRows randomOps() {
  return {
      {"Bernoulli", importBernoulli, Op::RandomUniform, {1, "dtype seed"}},
      {"Multinomial", importMultinomial, Op::RandomUniform, {1, "dtype sample_size seed"}},
      {"RandomNormal", importRandomNormal, Op::RandomUniform, {0, "dtype mean scale seed shape"}},
      {"RandomNormalLike", importRandomNormal, Op::RandomUniform, {1, "dtype mean scale seed"}},
      {"RandomUniform", importRandomUniform, Op::RandomUniform, {0, "dtype high low seed shape"}},
      {"RandomUniformLike", importRandomUniform, Op::RandomUniform, {1, "dtype high low seed"}},
  };
}

} // namespace gradfuse::onnx
