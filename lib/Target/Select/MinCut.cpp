#include "Select/MinCut.h"

#include <algorithm>

namespace gradfuse::target {

MinCut::Vertex MinCut::addVertex() {
  firstEdge_.push_back(none);
  excess_.push_back(0);
  return static_cast<Vertex>(excess_.size() - 1);
}

void MinCut::addEdge(Vertex from, Vertex to, std::int64_t cost) {
  const auto link = [&](Vertex tail, Vertex head, std::int64_t capacity) {
    edges_.push_back({head, firstEdge_[tail], capacity});
    firstEdge_[tail] = static_cast<std::uint32_t>(edges_.size() - 1);
  };
  link(from, to, cost);
  link(to, from, 0);
}

/// Makes the heights exact, and returns the vertices that can reach the sink, nearest first.
std::vector<MinCut::Vertex> MinCut::labelFromSinks() {
  height_.assign(excess_.size(), none);
  nextEdge_ = firstEdge_;
  std::vector<Vertex> reached;
  for (Vertex vertex = 0; vertex < excess_.size(); ++vertex)
    if (excess_[vertex] < 0) {
      height_[vertex] = 0;
      reached.push_back(vertex);
    }
  for (std::size_t next = 0; next < reached.size(); ++next)
    for (std::uint32_t edge = firstEdge_[reached[next]]; edge != none; edge = edges_[edge].next)
      if (const Vertex from = edges_[edge].to;
          height_[from] == none && edges_[edge ^ 1].capacity > 0) {
        height_[from] = height_[reached[next]] + 1;
        reached.push_back(from);
      }
  return reached;
}

void MinCut::lift(Vertex vertex) {
  std::uint32_t lowest = none;
  for (std::uint32_t index = firstEdge_[vertex]; index != none; index = edges_[index].next) {
    ++work_;
    if (edges_[index].capacity > 0)
      lowest = std::min(lowest, height_[edges_[index].to]);
  }
  height_[vertex] = lowest < excess_.size() ? lowest + 1 : none;
  nextEdge_[vertex] = firstEdge_[vertex];
}

/// Pushes the vertex's excess downhill, and lifts it whenever no edge leads down.
void MinCut::discharge(Vertex vertex, std::vector<Vertex> &active) {
  while (excess_[vertex] > 0 && height_[vertex] != none) {
    const std::uint32_t index = nextEdge_[vertex];
    if (index == none) {
      lift(vertex);
      continue;
    }
    Edge &edge = edges_[index];
    ++work_;
    if (edge.capacity == 0 || height_[edge.to] >= height_[vertex]) {
      nextEdge_[vertex] = edge.next;
      continue;
    }
    const std::int64_t flow = std::min(excess_[vertex], edge.capacity);
    if (excess_[edge.to] <= 0 && excess_[edge.to] + flow > 0)
      active.push_back(edge.to);
    edge.capacity -= flow;
    edges_[index ^ 1].capacity += flow;
    excess_[edge.to] += flow;
    excess_[vertex] -= flow;
  }
}

std::vector<bool> MinCut::solve() {
  const std::size_t workBetweenLabelings = 2 * (edges_.size() + excess_.size());
  const auto isActive = [&](Vertex vertex) { return excess_[vertex] > 0; };
  for (std::vector<Vertex> wave = labelFromSinks(); std::any_of(wave.begin(), wave.end(), isActive);
       wave = labelFromSinks()) {
    // The farthest go first, so that flows along one path merge instead of each walking it alone.
    std::reverse(wave.begin(), wave.end());
    work_ = 0;
    for (std::size_t next = 0; next < wave.size() && work_ <= workBetweenLabelings; ++next)
      discharge(wave[next], wave);
  }
  std::vector<bool> sinkSide(excess_.size());
  for (Vertex vertex = 0; vertex < excess_.size(); ++vertex)
    sinkSide[vertex] = height_[vertex] != none;
  return sinkSide;
}

} // namespace gradfuse::target
