#include "Lower/IndexMap.h"

#include <llvm/ADT/STLExtras.h>

#include <algorithm>
#include <numeric>

namespace gradfuse::fusion {

static std::int64_t strideOf(IntsRef shape, std::size_t axis) {
  return std::accumulate(shape.begin() + axis + 1, shape.end(), std::int64_t{1}, std::multiplies());
}

void IndexMap::append(Run run) {
  if (run.size == 1)
    return;
  if (!runs_.empty() && runs_.back().stride == run.stride * run.size)
    runs_.back() = {run.stride, runs_.back().size * run.size};
  else
    runs_.push_back(run);
}

IndexMap IndexMap::identity(std::int64_t count) {
  IndexMap map;
  map.append({1, count});
  return map;
}

IndexMap IndexMap::ofAxes(IntsRef shape, IntsRef axes) {
  IndexMap map;
  for (const std::int64_t axis : axes)
    map.append({strideOf(shape, axis), shape[axis]});
  return map;
}

IndexMap IndexMap::ofBroadcast(IntsRef shape, IntsRef tensor) {
  shape = shape.take_back(tensor.size());
  IndexMap map;
  for (std::size_t axis = 0; axis < tensor.size(); ++axis)
    if (tensor[axis] != 1)
      map.append({strideOf(shape, axis), shape[axis]});
  return map;
}

std::int64_t IndexMap::count() const {
  std::int64_t count = 1;
  for (const Run &run : runs_)
    count *= run.size;
  return count;
}

std::optional<IndexMap> IndexMap::then(const IndexMap &next) const {
  if (isIdentity())
    return next;
  const std::int64_t total = count();
  IndexMap map;
  for (const Run &wanted : next.runs_) {
    std::int64_t top = total;
    for (const Run &run : runs_) {
      // This run is the digit from `bottom` up to `top` of the position in between.
      const std::int64_t bottom = top / run.size;
      const std::int64_t low = std::max(bottom, wanted.stride);
      const std::int64_t high = std::min(top, wanted.stride * wanted.size);
      if (low < high) {
        if (low % bottom != 0 || high % low != 0 || top % high != 0)
          return std::nullopt;
        map.append({run.stride * (low / bottom), high / low});
      }
      top = bottom;
    }
  }
  return map;
}

IndexMap IndexMap::inverse() const {
  if (isIdentity())
    return *this;
  llvm::SmallVector<std::pair<std::int64_t, Run>, 4> byStride;
  std::int64_t weight = count();
  for (const Run &run : runs_) {
    weight /= run.size;
    byStride.push_back({run.stride, {weight, run.size}});
  }
  llvm::sort(byStride, [](const auto &a, const auto &b) { return a.first > b.first; });
  IndexMap map;
  for (const auto &entry : byStride)
    map.append(entry.second);
  return map;
}

std::int64_t IndexMap::sharedCount(const IndexMap &other) const {
  std::int64_t count = 1;
  for (const Run &a : runs_)
    for (const Run &b : other.runs_) {
      const std::int64_t low = std::max(a.stride, b.stride);
      const std::int64_t high = std::min(a.stride * a.size, b.stride * b.size);
      if (low < high)
        count *= high / low;
    }
  return count;
}

} // namespace gradfuse::fusion
