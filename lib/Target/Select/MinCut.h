#pragma once

#include <cstdint>
#include <vector>

namespace gradfuse::target {

/// Splits vertices into a source side and a sink side at the least cost, by push-relabel.
class MinCut {
public:
  using Vertex = std::uint32_t;
  static constexpr std::int64_t infinite = INT64_MAX / 2;

  Vertex addVertex();
  /// Costs `cost` if the vertex is on the sink side. A negative cost is one for the source side.
  void addSinkSideCost(Vertex vertex, std::int64_t cost) { excess_[vertex] += cost; }
  /// Costs `cost` if `from` is on the source side and `to` on the sink side.
  void addEdge(Vertex from, Vertex to, std::int64_t cost);

  /// For each vertex, whether it is on the sink side, which is as small as a minimum cut allows.
  std::vector<bool> solve();

private:
  static constexpr std::uint32_t none = UINT32_MAX;
  /// Edges come in pairs: `index ^ 1` is the reverse.
  struct Edge {
    Vertex to;
    std::uint32_t next;
    std::int64_t capacity;
  };

  std::vector<Vertex> labelFromSinks();
  void lift(Vertex vertex);
  void discharge(Vertex vertex, std::vector<Vertex> &active);

  std::vector<Edge> edges_;
  std::vector<std::uint32_t> firstEdge_;
  /// The edges before this one have not led down since the vertex was last lifted.
  std::vector<std::uint32_t> nextEdge_;
  /// Flow that waits at a vertex; if negative, what the vertex can still pass to the sink.
  std::vector<std::int64_t> excess_;
  /// A lower bound on the distance to a vertex that feeds the sink, or `none` if there is no way.
  std::vector<std::uint32_t> height_;
  std::size_t work_ = 0;
};

} // namespace gradfuse::target
