// Selection on random graphs at awkward sizes. The executor computes on padding, and some of the
// ops leave NaN there.
#include "Catch.h"
#include "Select.h"
#include "gradfuse/IR/Math.h"
#include "gradfuse/IR/TextForm.h"

#include <random>

using namespace gradfuse;

namespace {

class RandomGraph {
public:
  explicit RandomGraph(unsigned seed) : random_(seed), build_(graph_) {}

  Graph make() {
    const std::int64_t channels = size();
    Expr x = build_.parameter("x", {DType::Float32, {2, channels, 2, 2}});
    for (int step = 0; step < 9; ++step) {
      x = x.rank() == 4 ? stepOnMap(x) : stepOnMatrix(x);
      if (pick(3) > 0)
        x = elementwise(x);
      seen_.push_back(x);
      if (pick(5) == 0)
        output(x);
    }
    output(x);
    return graph_;
  }

private:
  unsigned pick(std::size_t count) { return random_() % count; }
  std::int64_t size() { return std::array{1, 3, 16, 18}[pick(4)]; }

  void output(Expr value) { graph_.outputs.push_back({value, fmt::format("y{}", names_++)}); }

  Expr weight(Shape shape) {
    return build_.parameter(fmt::format("w{}", names_++), {DType::Float32, std::move(shape)},
                            {.role = Role::Weight});
  }

  void update(Expr target, Expr gradient) {
    const Expr rate = build_.scalar(DType::Float32, 0.5);
    build_.createAll({Op::ApplyMomentum}, {target, weight(target.shape()), rate, gradient, rate});
  }

  /// An earlier value of x's shape, or x.
  Expr peer(Expr x) {
    for (const Expr other : seen_)
      if (other.shape() == x.shape() && pick(2) == 0)
        return other;
    return x;
  }

  Expr elementwise(Expr x) {
    switch (pick(6)) {
    case 0:
      return unary(Op::Sigmoid, x);
    case 1:
      return x / fullLike(x, 2);
    case 2:
      return x + 0.25;
    case 3:
      return x + peer(x);
    case 4:
      return x * weight(x.shape());
    default:
      return tanh(x);
    }
  }

  Expr convolve(Expr x) {
    const std::int64_t in = x.dim(1);
    const std::int64_t groups = std::array<std::int64_t, 3>{1, in, in % 2 == 0 ? 2 : 1}[pick(3)];
    const Expr filter = weight({groups == 1 ? size() : in, in / groups, 1, 1});
    const Attrs attrs{{attr::strides, {1, 1}},
                      {attr::dilations, {1, 1}},
                      {attr::pads, {0, 0, 0, 0}},
                      {attr::group, groups}};
    const Expr y = build_.create(Op::Conv2D, {x, filter}, attrs);
    update(filter, build_.create(Op::Conv2DBackpropFilter, {elementwise(y), x},
                                 attrs.with({attr::shape, filter.shape()})));
    return tanh(y);
  }

  Expr normalize(Expr x) {
    const Expr scale = weight({x.dim(1)}), bias = weight({x.dim(1)});
    const Expr mean = weight({x.dim(1)}), variance = weight({x.dim(1)});
    const Attrs attrs{{attr::epsilon, 0.5}, {attr::isTraining, true}};
    const Exprs out = build_.createAll(
        {Op::BatchNorm, attrs.with({attr::momentum, 0.1}).with({attr::updateStatistics, true})},
        {x, scale, bias, mean, variance});
    const Exprs gradients = build_.createAll({Op::BatchNormGrad, attrs},
                                             {elementwise(out[0]), x, scale, out[1], out[2]});
    update(scale, gradients[1]);
    return pick(2) == 0 ? out[0] : gradients[0];
  }

  Expr addBias(Expr x) {
    const Expr bias = weight({x.dim(1)});
    update(bias, unary(Op::BiasAddGrad, x));
    return build_.create(Op::BiasAdd, {x, bias});
  }

  Expr stepOnMap(Expr x) {
    switch (pick(10)) {
    case 0:
      return normalize(x);
    case 1:
      return addBias(x);
    case 2:
      return x * reduceSum(tanh(x), {2, 3}, true);
    case 3:
      return x.dim(1) > 20 ? x : concat({x, peer(x)}, 1);
    case 4:
      return reduceSum(x, {2, 3}, false);
    case 5:
      return x + weight({x.dim(1), 1, 1});
    case 6:
      return transpose(tanh(transpose(x, {0, 2, 3, 1})), {0, 3, 2, 1});
    default:
      return convolve(x);
    }
  }

  Expr stepOnMatrix(Expr x) {
    switch (pick(8)) {
    case 0:
      return normalize(x);
    case 1:
      return addBias(x);
    case 2:
      return transpose(x, {1, 0});
    case 3:
      return reshape(x, {x.dim(0), x.dim(1), 1, 1});
    case 4:
      output(reduceSum(x, {0, 1}, false));
      return x;
    default:
      const Expr matrix = weight({x.dim(1), size()});
      const Expr product = matMul(x, matrix);
      const Expr y = product + weight({matrix.dim(1)});
      update(matrix, matMul(x, elementwise(y), true));
      return tanh(y);
    }
  }

  std::mt19937 random_;
  Graph graph_;
  Builder build_;
  std::vector<Expr> seen_;
  int names_ = 0;
};

} // namespace

TEST_CASE("Selection keeps results, and never converts more than the greedy rule") {
  for (unsigned seed = 0; seed < 60; ++seed) {
    const Graph graph = RandomGraph(seed).make();
    TargetOptions options;
    options.weightLayout = seed % 2 == 0 ? WeightLayout::Device : WeightLayout::Plain;
    options.level = seed % 3;
    const auto bytesUnder = [&](LayoutSearch search) {
      options.layout = search;
      TargetReport report;
      const Graph device = test::selected(graph, options, report);
      INFO("seed " << seed << "\n" << printGraph(device));
      test::checkSameResults(graph, device);
      return test::convertedBytes(report);
    };
    INFO("seed " << seed);
    CHECK(bytesUnder(LayoutSearch::Global) <= bytesUnder(LayoutSearch::Greedy));
  }
}

TEST_CASE("Channels-last selection for the CPU keeps results") {
  for (unsigned seed = 0; seed < 20; ++seed) {
    Graph graph = RandomGraph(seed).make();
    graph.header.target = TargetKind::Cpu;
    TargetReport report;
    const Graph device = test::selected(graph, {}, report);
    INFO("seed " << seed << "\n" << printGraph(device));
    test::checkSameResults(graph, device);
  }
}
