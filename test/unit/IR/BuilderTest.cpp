#include "Catch.h"
#include "gradfuse/IR/Analysis.h"
#include "gradfuse/IR/Math.h"
#include "gradfuse/IR/TextForm.h"

using namespace gradfuse;

TEST_CASE("a lazy builder infers only what a question needs, and only once") {
  Graph graph;
  Builder build(graph, Inference::Lazy);
  const Expr x = build.parameter("x", {DType::Float32, {2, 1}});
  const Expr y = build.parameter("y", {DType::Float32, {3}});
  const Expr sum = -x + y;
  const Expr aside = exp(sum);
  CHECK(build.inferenceCount() == 0);
  CHECK(sum.shape() == Shape{2, 3});
  CHECK(sum.rank() == 2);
  CHECK(build.inferenceCount() == 2);
  CHECK(!graph.isTyped(aside));
}

TEST_CASE("inference and sorting follow a chain far deeper than the stack") {
  constexpr std::size_t depth = 100'000;
  Graph graph;
  Builder build(graph, Inference::Lazy);
  Expr last = build.parameter("x", {DType::Float32, {2}});
  for (std::size_t step = 0; step < depth; ++step)
    last = -last;
  CHECK(last.shape() == Shape{2});
  graph.outputs.push_back({last, "y"});
  sortDepthFirst(graph);
  CHECK(graph.nodes().size() == depth);
}

TEST_CASE("depth-first order does not depend on the order of creation") {
  const auto sorted = [](const std::string &nodes) {
    Graph graph = parseGraph("graph @g(%x: f32[]) {" + nodes + " %y = Add(%0, %1) return %y }");
    sortDepthFirst(graph);
    return printGraph(graph);
  };
  CHECK(sorted("%0 = Exp(%x) %1 = Log(%x)") == sorted("%1 = Log(%x) %2 = Neg(%x) %0 = Exp(%x)"));
}
