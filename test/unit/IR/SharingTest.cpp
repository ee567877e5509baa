// What graphs store once, and what follows from it.
#include "Catch.h"

#include "gradfuse/IR/Math.h"
#include "gradfuse/IR/NodeKinds.h"
#include "gradfuse/IR/Verifier.h"
#include "gradfuse/Support/Error.h"

using namespace gradfuse;

TEST_CASE("nodes are of one kind only with the same op, attributes and types") {
  Graph graph;
  Builder build(graph);
  const Expr x = build.parameter("x", {DType::Float32, {3, 3}});
  const Expr y = build.parameter("y", {DType::Float32, {3, 3}});
  const Expr half = build.parameter("half", {DType::Float16, {3, 3}});
  NodeKinds kinds(graph);
  const auto kindOf = [&](Expr value) { return kinds.of(*graph.producer(value)); };
  CHECK(kindOf(reduceSum(x, {0}, false)) == 0);
  CHECK(kindOf(reduceSum(y, {0}, false)) == 0);
  CHECK(kindOf(reduceSum(x, {1}, false)) == 1);
  CHECK(kindOf(reduce(Op::ReduceMax, x, {0}, false)) == 2);
  CHECK(kindOf(reduceSum(half, {0}, false)) == 3);
}

TEST_CASE("a change to a copy of attributes leaves the original") {
  const Attrs original{{attr::axis, 1}, {attr::keepDims, true}};
  Attrs copy = original;
  copy.set({attr::axis, 2}).set({attr::keepDims, false});
  CHECK(original.get(attr::axis) == 1);
  CHECK(original.get(attr::keepDims));
  CHECK(copy == Attrs{{attr::axis, 2}});
  CHECK(copy.hash() == Attrs{{attr::axis, 2}}.hash());
  CHECK(copy.erase(attr::axis).empty());
}

TEST_CASE("a graph that was verified is checked again once a type changes") {
  Graph graph;
  Builder build(graph);
  const Expr last = exp(exp(build.parameter("x", {DType::Float32, {3}})));
  verifyChanges(graph);
  graph.setType(last, {DType::Float32, {4}});
  CHECK_THROWS_AS(verifyChanges(graph), Error);
}
