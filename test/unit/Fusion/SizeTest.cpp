// Kernels stay within the size cap, and deep or wide graphs take no recursion.
#include "Catch.h"
#include "Fuse.h"

#include "gradfuse/IR/Math.h"

using namespace gradfuse;

static void checkKernelSizes(const Graph &graph, std::size_t ops) {
  const Graph result = test::fused(graph, TargetKind::Cpu);
  const std::vector<const Node *> launches = test::launchesOf(result);
  std::size_t largest = 0;
  for (const Node *launch : launches)
    if (launch->op == Op::Fused)
      largest = std::max(largest, test::launchesOf(*launch->regions[0]).size());
  CHECK(largest <= 200);
  CHECK(launches.size() <= ops / 100);
}

TEST_CASE("stacked diamonds are cut into kernels of bounded size") {
  constexpr std::size_t diamonds = 3000;
  Graph graph;
  Builder build(graph);
  Expr x = build.parameter("x", {DType::Float32, {64}});
  for (std::size_t index = 0; index < diamonds; ++index) {
    const Expr left = tanh(x);
    x = left * abs(x);
  }
  graph.outputs.push_back({x});
  checkKernelSizes(graph, 3 * diamonds);
}

TEST_CASE("a scalar that many kernels read joins none of them") {
  Graph graph;
  Builder build(graph);
  const Expr rate = exp(build.parameter({}, {DType::Float32}));
  for (std::int64_t size = 2; size < 22; ++size)
    graph.outputs.push_back({tanh(build.parameter({}, {DType::Float32, {size}}) * rate)});
  const Graph result = test::fused(graph, TargetKind::Cpu);
  REQUIRE(test::launchesOf(result).size() == 21);
  CHECK(test::launchesOf(result).front()->op == Op::Exp);
}

TEST_CASE("a sum of more operands than a kernel holds is cut too") {
  constexpr std::size_t terms = 1000;
  Graph graph;
  Builder build(graph);
  Values operands;
  for (std::size_t index = 0; index < terms; ++index)
    operands.push_back(build.parameter({}, {DType::Float32, {64}}));
  graph.outputs.push_back({build.create(Op::AddN, operands)});
  checkKernelSizes(graph, terms);
}
