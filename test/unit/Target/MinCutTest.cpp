#include "Select/MinCut.h"
#include "Catch.h"

#include <random>

using gradfuse::target::MinCut;

TEST_CASE("MinCut finds the cheapest split, with the smallest sink side") {
  struct Edge {
    unsigned from, to;
    std::int64_t cost;
  };
  constexpr unsigned count = 8;
  std::mt19937 random(7);
  for (int trial = 0; trial < 300; ++trial) {
    MinCut cut;
    std::vector<std::int64_t> sinkSideCosts;
    for (unsigned vertex = 0; vertex < count; ++vertex) {
      sinkSideCosts.push_back(static_cast<std::int64_t>(random() % 21) - 10);
      cut.addSinkSideCost(cut.addVertex(), sinkSideCosts.back());
    }
    std::vector<Edge> edges(random() % 24);
    for (Edge &edge : edges) {
      edge.from = random() % count;
      edge.to = (edge.from + 1 + random() % (count - 1)) % count;
      edge.cost = static_cast<std::int64_t>(random() % 9);
      cut.addEdge(edge.from, edge.to, edge.cost);
    }
    const auto costOf = [&](unsigned sinkSide) {
      const auto has = [&](unsigned vertex) { return (sinkSide >> vertex & 1) != 0; };
      std::int64_t cost = 0;
      for (unsigned vertex = 0; vertex < count; ++vertex)
        cost += has(vertex) ? sinkSideCosts[vertex] : 0;
      for (const Edge &edge : edges)
        cost += !has(edge.from) && has(edge.to) ? edge.cost : 0;
      return cost;
    };
    // The smallest sink side is a subset of every other best one, and so the first in this order.
    unsigned best = 0, found = 0;
    for (unsigned sinkSide = 1; sinkSide < 1U << count; ++sinkSide)
      best = costOf(sinkSide) < costOf(best) ? sinkSide : best;
    const std::vector<bool> sides = cut.solve();
    for (unsigned vertex = 0; vertex < count; ++vertex)
      found |= sides[vertex] ? 1U << vertex : 0;
    REQUIRE(found == best);
  }
}

TEST_CASE("MinCut carries flow along a long chain") {
  constexpr MinCut::Vertex length = 100'000;
  MinCut cut;
  for (MinCut::Vertex vertex = 0; vertex < length; ++vertex) {
    cut.addSinkSideCost(cut.addVertex(), vertex < length / 2 ? 1 : -2);
    if (vertex > 0)
      cut.addEdge(vertex - 1, vertex, MinCut::infinite);
  }
  CHECK(cut.solve() == std::vector<bool>(length, true));
}
