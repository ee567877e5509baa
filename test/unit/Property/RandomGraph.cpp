// Each statement here makes one node or rolls one die, because C++ leaves the order of arguments
// to the compiler and a seed must mean the same graph everywhere.
#include "RandomGraph.h"

#include "gradfuse/IR/Analysis.h"
#include "gradfuse/IR/Math.h"

#include <cmath>

namespace gradfuse::test {
namespace {

constexpr std::int64_t mostElements = 3000;

class GraphGrower {
public:
  GraphGrower(Dice &dice, bool smooth) : dice_(dice), smooth_(smooth) {}

  Graph grow() && {
    using Move = Expr (GraphGrower::*)(Expr);
    using G = GraphGrower;
    pool_.push_back(parameter(randomShape(), Role::Input));
    for (std::int64_t left = 2 + dice_.below(16); left > 0; --left) {
      const Move move = dice_.oneOf<Move>(
          {&G::pointwise, &G::pointwise,  &G::combined, &G::combined,   &G::combined,
           &G::diamond,   &G::reduced,    &G::reduced,  &G::centred,    &G::reshaped,
           &G::reshaped,  &G::transposed, &G::moved,    &G::product,    &G::product,
           &G::convolved, &G::convolved,  &G::pooled,   &G::normalized, &G::batchNormalized,
           &G::assigned,  &G::selected,   &G::unrelated});
      const Expr result = (this->*move)(pick());
      if (result.type().elements() <= mostElements && result.rank() <= 5)
        pool_.push_back(result);
    }
    addOutput(pool_.back());
    while (dice_.oneIn(2))
      addOutput(pool_[dice_.below(std::ssize(pool_))]);
    removeDeadNodes(graph_);
    return std::move(graph_);
  }

private:
  /// Sizes below, at and above a block of 16.
  std::int64_t randomDim() {
    return dice_.oneOf<std::int64_t>({1, 2, 3, 3, 4, 5, 7, 16, 17, 32, 33});
  }

  Shape randomShape() {
    Shape shape(dice_.oneOf<std::size_t>({1, 2, 2, 3, 4, 4}));
    do
      for (std::int64_t &dim : shape)
        dim = randomDim();
    while (elementCount(shape) > mostElements / 2);
    return shape;
  }

  /// Mostly the newest value, so that graphs get deep.
  Expr pick() { return dice_.oneIn(3) ? pool_[dice_.below(std::ssize(pool_))] : pool_.back(); }

  Expr parameter(const Shape &shape, Role role, bool trainable = true) {
    Parameter parameter{.role = role};
    if (role == Role::Weight) {
      parameter.trainable = trainable;
      parameter.initial = Literal::splat(DType::Float32, shape, 0.5);
    }
    return build_.parameter("p" + std::to_string(graph_.parameters().size()),
                            {DType::Float32, shape}, parameter);
  }

  /// Often a weight that is in use already.
  Expr weight(const Shape &shape) {
    for (const Expr known : weights_)
      if (known.shape() == shape && dice_.oneIn(2))
        return known;
    return weights_.emplace_back(parameter(shape, Role::Weight));
  }

  Expr constant(const Shape &shape) {
    if (elementCount(shape) > 16 || dice_.oneIn(2))
      return build_.splat(DType::Float32, shape, dice_.oneOf({0.0, 1.0, -1.0, 2.0, 0.5}));
    std::vector<double> values(elementCount(shape));
    for (double &value : values)
      value = dice_.number();
    return build_.constant(Literal::ofDoubles(DType::Float32, shape, values));
  }

  static bool broadcastable(IntsRef a, IntsRef b) {
    for (; !a.empty() && !b.empty(); a = a.drop_back(), b = b.drop_back())
      if (a.back() != b.back() && a.back() != 1 && b.back() != 1)
        return false;
    return true;
  }

  /// Something that broadcasts against x: an earlier value, or a new one.
  Expr partner(Expr x) {
    for (int tries = 0; tries < 2; ++tries)
      if (const Expr other = pool_[dice_.below(std::ssize(pool_))];
          broadcastable(x.shape(), other.shape()))
        if (other.id() != x.id() || dice_.oneIn(4))
          return other;
    Shape shape(x.shape().begin() + dice_.below(x.rank() + 1) * dice_.below(2), x.shape().end());
    for (std::int64_t &dim : shape)
      if (dice_.oneIn(3))
        dim = dim == 1 ? 3 : 1;
    if (dice_.oneIn(4))
      return constant(shape);
    return dice_.oneIn(2) ? weight(shape) : parameter(shape, Role::Input);
  }

  /// Keeps a sum of so many terms near 1.
  static Expr scaled(Expr sum, std::int64_t terms) {
    return terms > 4 ? sum * (1 / std::sqrt(terms)) : sum;
  }
  static Expr positive(Expr x) { return x * x + 0.5; }

  Expr pointwise(Expr x) {
    switch (dice_.below(smooth_ ? 5 : 6)) {
    case 0:
      return unary(dice_.oneOf({Op::Neg, Op::Tanh, Op::Sigmoid, Op::GeLU, Op::Erf, Op::Softplus}),
                   x);
    case 1: // These turn padding into something else than zero,
      return exp(tanh(x));
    case 2:
      return unary(dice_.oneOf({Op::Log, Op::Sqrt, Op::Rsqrt, Op::Reciprocal}), positive(x));
    case 3: { // and these into infinity or NaN.
      const Expr factor = exp(tanh(x));
      const Expr product = factor * positiveInput(x.shape());
      return unary(dice_.oneOf({Op::Log, Op::Reciprocal}), product);
    }
    case 4:
      return unary(Op::Square, tanh(x));
    default:
      return unary(dice_.oneOf({Op::ReLU, Op::Abs}), x);
    }
  }

  /// Positive by its data, so that its padding is zero.
  Expr positiveInput(const Shape &shape) {
    return build_.parameter(positivePrefix + std::to_string(graph_.parameters().size()),
                            {DType::Float32, shape});
  }

  Expr combined(Expr x) {
    Expr other = partner(x);
    if (dice_.oneIn(2))
      std::swap(x, other);
    const Op op = smooth_ || !dice_.oneIn(4)
                      ? dice_.oneOf({Op::Add, Op::Sub, Op::Mul, Op::RealDiv, Op::AddN})
                      : dice_.oneOf({Op::Maximum, Op::Minimum});
    return build_.create(op, {x, op == Op::RealDiv ? positive(other) : other});
  }

  Expr selected(Expr x) {
    if (smooth_)
      return combined(x);
    const Expr other = partner(x);
    const Expr mask = greater(x, 0.123);
    return dice_.oneIn(2) ? where(mask, x, other) : cast(mask, DType::Float32) * other;
  }

  Expr diamond(Expr x) {
    const Expr left = pointwise(x);
    const Expr right = dice_.oneIn(2) ? centred(x) : pointwise(x);
    pool_.push_back(left);
    return binary(dice_.oneOf({Op::Add, Op::Mul}), left, right);
  }

  Expr reduction(Expr x, bool keepDims) {
    Ints axes;
    for (std::int64_t axis = 0; axis < x.rank(); ++axis)
      if (dice_.oneIn(2))
        axes.push_back(axis);
    if (axes.empty() && x.rank() > 0)
      axes.push_back(x.rank() - 1);
    const Op op = smooth_ || !dice_.oneIn(3) ? dice_.oneOf({Op::ReduceSum, Op::ReduceMean})
                                             : dice_.oneOf({Op::ReduceMax, Op::ReduceMin});
    const Expr result = reduce(op, x, axes, keepDims);
    const std::int64_t terms = x.type().elements() / result.type().elements();
    return op == Op::ReduceSum && terms > 32 ? result * (4.0 / terms) : result;
  }

  Expr reduced(Expr x) { return reduction(x, dice_.oneIn(2)); }
  Expr centred(Expr x) { return x - reduction(x, true); }

  /// Deals the factors of the dims, in their order, to new dims.
  Expr reshapedTo(Expr x, std::int64_t rank) {
    Shape shape(rank, 1);
    std::int64_t axis = 0;
    for (std::int64_t dim : x.shape())
      for (std::int64_t factor = 2; dim > 1; ++factor)
        for (; dim % factor == 0; dim /= factor) {
          shape[axis] *= factor;
          axis += axis + 1 < rank && dice_.oneIn(dim == factor ? 2 : 5);
        }
    return reshape(x, shape);
  }

  Expr reshaped(Expr x) {
    return dice_.oneIn(4) ? unsqueeze(x, dice_.below(x.rank() + 1))
                          : reshapedTo(x, 1 + dice_.below(4));
  }

  Expr transposed(Expr x) {
    Ints perm = axisRange(0, x.rank());
    for (std::int64_t left = x.rank(); left > 1; --left)
      std::swap(perm[left - 1], perm[dice_.below(left)]);
    return transpose(x, perm);
  }

  Expr moved(Expr x) {
    if (x.rank() == 0)
      return broadcastTo(x, randomShape());
    const std::int64_t axis = dice_.below(x.rank());
    Ints perAxis(x.rank(), 1), pads(2 * x.rank(), 0);
    switch (dice_.below(6)) {
    case 0: {
      const std::int64_t begin = dice_.below(x.dim(axis));
      return slice(x, axis, begin, x.dim(axis), 1 + dice_.below(2));
    }
    case 1:
      return concat({x, pointwise(x)}, axis);
    case 2:
      perAxis[axis] = 2;
      return build_.create(Op::Tile, {x}, {{attr::multiples, perAxis}});
    case 3:
      pads[axis + x.rank() * dice_.below(2)] = 2;
      return build_.create(Op::Pad, {x}, {{attr::pads, pads}, {attr::padValue, 0.5}});
    case 4: {
      const Ints indices{dice_.below(x.dim(axis)), 0, dice_.below(x.dim(axis))};
      return gather(x, build_.constant(Literal::ofIntegers(DType::Int32, {3}, indices)), axis);
    }
    default:
      return broadcastTo(x, broadcastShapes(x.shape(), partner(x).shape()));
    }
  }

  Expr product(Expr x) {
    if (x.rank() < 2)
      x = reshapedTo(x, 2);
    const bool flipsA = dice_.oneIn(3), flipsB = dice_.oneIn(3);
    const std::int64_t depth = x.dim(flipsA ? -2 : -1);
    if (dice_.oneIn(5))
      return scaled(matMul(x, pointwise(x), flipsA, !flipsA), depth);
    Shape shape(x.shape().begin() + (dice_.oneIn(2) ? x.rank() - 2 : 0), x.shape().end() - 2);
    const std::int64_t width = randomDim();
    shape.append({flipsB ? width : depth, flipsB ? depth : width});
    const Expr result = matMul(x, weight(shape), flipsA, flipsB);
    return scaled(dice_.oneIn(2) ? result + weight({width}) : result, depth);
  }

  Expr image(Expr x) { return x.rank() == 4 ? x : reshapedTo(x, 4); }

  Attrs window(std::int64_t size) {
    const std::int64_t stride = 1 + dice_.below(2);
    return {{attr::strides, {stride, stride}},
            {attr::dilations, {1, 1}},
            {attr::pads, Ints(4, size / 2)}};
  }

  Expr convolved(Expr x) {
    x = image(x);
    const std::int64_t channels = x.dim(1), size = dice_.oneOf({1, 1, 3});
    const auto groups = dice_.oneOf<std::int64_t>({1, 1, channels, 2 - channels % 2});
    const std::int64_t outputs = groups > 2 ? groups * (1 + dice_.oneIn(4)) : groups * randomDim();
    if (outputs * channels / groups > mostElements)
      return x;
    const Expr filter = weight({outputs, channels / groups, size, size});
    const Expr result =
        build_.create(Op::Conv2D, {x, filter}, window(size).with({attr::group, groups}));
    return scaled(dice_.oneIn(2) ? build_.create(Op::BiasAdd, {result, weight({outputs})}) : result,
                  channels / groups * size * size);
  }

  Expr pooled(Expr x) {
    x = image(x);
    const Op op = smooth_ || dice_.oneIn(2) ? Op::AvgPool : Op::MaxPool;
    return build_.create(op, {x}, window(3).with({attr::kernelSize, {3, 3}}));
  }

  Expr normalized(Expr x) {
    if (x.rank() == 0)
      return x;
    const std::int64_t axis = dice_.oneIn(3) ? dice_.below(x.rank()) : x.rank() - 1;
    if (dice_.oneIn(2))
      return build_.create(dice_.oneOf({Op::Softmax, Op::LogSoftmax}), {x}, {{attr::axis, axis}});
    const Shape shape(x.shape().begin() + axis, x.shape().end());
    return build_.create(Op::LayerNorm, {x, weight(shape), weight(shape)},
                         {{attr::axis, axis}, {attr::epsilon, 0.1}});
  }

  Expr batchNormalized(Expr x) {
    x = x.rank() == 2 ? x : image(x);
    const Shape shape{x.dim(1)};
    const bool training = x.type().elements() > shape[0] && dice_.oneIn(2);
    return build_.create(
        Op::BatchNorm,
        {x, weight(shape), weight(shape), parameter(shape, Role::Weight, false),
         training ? parameter(shape, Role::Weight, false) : positiveInput(shape)},
        {{attr::epsilon, 0.1}, {attr::momentum, 0.25}, {attr::isTraining, training}});
  }

  /// Both the old and the new value stay in use.
  Expr assigned(Expr x) {
    const Expr old = parameter(x.shape(), Role::Weight, false);
    const Expr value = dice_.oneIn(3) ? x : old * 0.5 + x;
    const Expr updated = build_.create(Op::Assign, {old, unary(Op::StopGradient, value)});
    pool_.push_back(old);
    return dice_.oneIn(2) ? x + old : x * unary(Op::StopGradient, updated);
  }

  /// An independent branch, for parallel fusion.
  Expr unrelated(Expr x) {
    addOutput(x);
    return pointwise(parameter(randomShape(), Role::Input));
  }

  void addOutput(Expr x) {
    graph_.outputs.push_back({x, "y" + std::to_string(graph_.outputs.size())});
  }

  Dice &dice_;
  bool smooth_;
  Graph graph_;
  Builder build_{graph_};
  std::vector<Expr> pool_, weights_;
};

} // namespace

Graph randomGraph(Dice &dice, bool smooth) { return GraphGrower(dice, smooth).grow(); }

} // namespace gradfuse::test
