#include "Catch.h"
#include "Select.h"
#include "gradfuse/IR/Math.h"

using namespace gradfuse;

namespace {

/// The conversions of a product, a shuffle of its result, and another product. The two inputs of
/// the first product and the output need three.
std::size_t conversionsAround(Shape product, IntsRef split, IntsRef perm, const Shape &joined) {
  Graph graph;
  Builder build(graph);
  const Expr weight = build.parameter("b", {DType::Float32, {16, product.back()}});
  product.back() = 16;
  const Expr first = matMul(build.parameter("a", {DType::Float32, product}), weight);
  const Expr shuffled = reshape(transpose(reshape(first, split), perm), joined);
  graph.outputs.push_back({matMul(shuffled, shuffled, false, true), "y"});
  TargetReport report;
  test::checkSameResults(graph, test::selected(graph, {}, report));
  return report.conversions.size();
}

} // namespace

TEST_CASE("Heads are split and joined on FRACTAL_NZ tiles") {
  CHECK(conversionsAround({64, 96}, {2, 32, 3, 32}, {0, 2, 1, 3}, {2, 3, 32, 32}) == 3);
  CHECK(conversionsAround({64, 96}, {2, 32, 3, 32}, {0, 2, 3, 1}, {2, 3, 32, 32}) == 3);
  CHECK(conversionsAround({2, 3, 32, 16}, {2, 3, 32, 16}, {0, 2, 1, 3}, {64, 48}) == 3);
  CHECK(conversionsAround({16, 48}, {16, 3, 16}, {1, 0, 2}, {3, 16, 16}) == 3);
  CHECK(conversionsAround({32, 48}, {32, 48}, {1, 0}, {48, 32}) == 3);
  CHECK(conversionsAround({32, 32}, {4, 8, 8, 4}, {2, 0, 3, 1}, {32, 32}) == 3);
}

TEST_CASE("A shuffle that meets padding, or cuts across tiles, is converted") {
  CHECK(conversionsAround({40, 32}, {2, 20, 2, 16}, {0, 2, 1, 3}, {2, 2, 20, 16}) == 5);
  CHECK(conversionsAround({32, 48}, {32, 2, 24}, {1, 0, 2}, {48, 32}) == 5);
}
