#include "Outline/BodyPool.h"

#include <algorithm>

namespace gradfuse::fusion {
namespace {

std::uint64_t hashOfBody(const Graph &body) {
  std::uint64_t hash = 0;
  for (const Node &node : body.nodes()) {
    hash = mixHash(hash + static_cast<std::uint64_t>(node.op), node.attrs.hash());
    for (const ValueId operand : node.operands)
      hash = mixHash(hash, operand.index);
    for (const std::int64_t dim : body.type(node.result()).shape)
      hash = mixHash(hash, dim);
  }
  return hash;
}

bool areEqualBodies(const Graph &a, const Graph &b) {
  if (a.valueCount() != b.valueCount() || a.outputValues() != b.outputValues())
    return false;
  for (ValueId value{0}; value.index < a.valueCount(); ++value.index)
    if (a.type(value) != b.type(value))
      return false;
  return std::equal(a.nodes().begin(), a.nodes().end(), b.nodes().begin(), b.nodes().end(),
                    [](const Node &x, const Node &y) {
                      return x.op == y.op && x.firstResult == y.firstResult &&
                             x.operands == y.operands && x.attrs == y.attrs;
                    });
}

} // namespace

Region BodyPool::share(Graph body, std::vector<Location> locations) {
  const std::uint32_t number =
      index_.findOrAdd(hashOfBody(body), bodies_.size(),
                       [&](std::uint32_t known) { return areEqualBodies(*bodies_[known], body); });
  if (number == bodies_.size())
    bodies_.push_back(std::make_shared<const Graph>(std::move(body)));
  locations.shrink_to_fit();
  Region region = bodies_[number];
  region.locations = std::make_shared<const std::vector<Location>>(std::move(locations));
  return region;
}

} // namespace gradfuse::fusion
