// Chooses the order of a nest's loops: which give the rows that threads share out, which one moves
// by vectors, and which go inside that one so that sums stay in registers or transposes in cache.
//
// The leading loop is the one that runs along memory. It is the vector loop if vectors pay.
#include "Nests/LoopLists.h"

#include <llvm/ADT/STLExtras.h>

#include <algorithm>
#include <cstdlib>
#include <utility>

namespace gradfuse::loops {
namespace {

/// Starting the threads pays once the elements of a nest times its values reach this.
constexpr std::int64_t leastParallelWork = 1 << 16;
/// Once a nest has this many rows to share out, its other loops stay inside the row.
constexpr std::int64_t enoughRows = 64;
/// A longer leading loop is cut, which gives rows to a flat nest and keeps float sums accurate.
constexpr std::int64_t longestRun = 4096;
/// The side of a transpose's tile, and a multiple of every vector width.
constexpr std::int64_t tileSize = 16;
constexpr std::int64_t longestRegisterSum = 64;
constexpr std::int64_t mostCachedElements = 1 << 18;
/// The vector width that cost estimates assume. The code itself works with any width.
constexpr std::int64_t typicalLanes = 8;

/// Whether the nest is a scatter, whose updates must keep their order.
bool isOrdered(const Nest &nest) { return !nest.writes.front().job.indices.empty(); }

/// Estimates the instructions for each element, if this loop leads.
double costAlong(const Nest &nest, std::size_t loop, bool byVectors) {
  const std::int64_t size = nest.sizes[loop];
  const auto accessCost = [&](const Access &access, double laneByLane) {
    const std::int64_t stride = access.strides[loop];
    if (stride != 0 && stride != 1)
      return byVectors ? laneByLane : 1.5;
    return byVectors && size < typicalLanes ? 2.0 : 1.0;
  };
  double cost = 0;
  for (const NestValue &value : nest.values)
    cost += value.term.readsBuffer() ? accessCost(value.access, 1.5 * typicalLanes)
            : byVectors              ? 0.5
                                     : 1.5;
  for (const NestWrite &write : nest.writes)
    cost += accessCost(write.access, 3 * typicalLanes);
  const std::int64_t turns = byVectors ? ceilDiv(size, typicalLanes) : size;
  return cost * static_cast<double>(turns) / static_cast<double>(size);
}

bool suitsVectors(const Nest &nest, std::size_t loop, const VectorSupport &vectors) {
  return canVectorize(nest, loop, vectors) &&
         costAlong(nest, loop, true) <= costAlong(nest, loop, false);
}

std::optional<std::size_t> leadingLoop(const Nest &nest, const VectorSupport &vectors) {
  const LoopList loops = loopsInRow(nest);
  if (loops.empty())
    return std::nullopt;
  if (isOrdered(nest))
    return loops.back();
  const auto costOf = [&](std::size_t loop) {
    return costAlong(nest, loop, suitsVectors(nest, loop, vectors));
  };
  std::size_t best = loops.back();
  double lowest = costOf(best);
  for (const std::size_t loop : llvm::drop_begin(llvm::reverse(loops))) {
    // The innermost loop leads unless another is clearly cheaper.
    if (const double cost = costOf(loop); cost < 0.7 * lowest) {
      best = loop;
      lowest = cost;
    }
  }
  return best;
}

/// Splits off an inner loop of `least` to `most` turns, a multiple of the tile size if possible.
bool splitOff(Nest &nest, std::size_t loop, std::int64_t least, std::int64_t most) {
  if (nest.sizes[loop] <= most)
    return false;
  for (const std::int64_t step : {tileSize, std::int64_t{1}}) {
    for (std::int64_t inner = most; inner >= least; inner -= step) {
      if (nest.sizes[loop] % inner == 0) {
        nest.split({loop, inner});
        return true;
      }
    }
  }
  return false;
}

/// Returns an inner part of the loop with at most `most` turns, or the whole loop if it cannot be
/// split so. A split renumbers the loops, and `leading` follows that.
std::size_t blockOf(Nest &nest, std::size_t loop, std::int64_t most, std::size_t &leading) {
  if (!splitOff(nest, loop, tileSize / 4, most))
    return loop;
  leading += leading > loop ? 1 : 0;
  return loop + 1;
}

/// Chooses the loops that go inside the leading one: those of a short sum, or a transpose's tile.
LoopList loopsInside(Nest &nest, std::size_t &leading) {
  if (isOrdered(nest))
    return {};
  for (const NestWrite &write : nest.writes) {
    LoopList summed =
        loopsWhere(nest, [&](std::size_t loop) { return write.access.strides[loop] == 0; });
    if (summed.empty() || llvm::is_contained(summed, leading))
      continue;
    if (turnsOf(nest, summed) <= longestRegisterSum)
      return summed;
    // Totals in registers are faster and more accurate. But such a sum walks down a column, which
    // pays only if the rows are short or the whole array fits in the cache.
    if (nest.sizes[leading] <= longestRegisterSum || elementCount(nest.sizes) <= mostCachedElements)
      return {blockOf(nest, summed.back(), 2 * tileSize, leading)};
  }
  for (const Access *access : memoryAccesses(nest)) {
    const LoopList across =
        loopsWhere(nest, [&](std::size_t loop) { return access->strides[loop] == 1; });
    if (std::abs(access->strides[leading]) <= 1 || across.empty())
      continue;
    return {blockOf(nest, across.back(), tileSize, leading)};
  }
  return {};
}

/// Whether, in row 0, the access stays among the first `length` elements.
bool staysWithin(const Nest &nest, const Access &access, std::int64_t length) {
  std::int64_t lowest = access.offset, highest = access.offset;
  for (const std::size_t loop : loopsInRow(nest))
    (access.strides[loop] < 0 ? lowest : highest) += access.strides[loop] * (nest.sizes[loop] - 1);
  return lowest >= 0 && highest < length;
}

/// Whether row r touches only the r-th of as many equal parts of the buffer as there are rows.
bool keepsToItsRow(const Nest &nest, const Access &access, const Buffer &buffer) {
  const std::int64_t rows = turnsOf(nest, nest.rowLoops);
  std::int64_t stride = buffer.elements / rows;
  if (buffer.elements % rows != 0 || !staysWithin(nest, access, stride))
    return false;
  return llvm::all_of(llvm::reverse(nest.rowLoops), [&](std::size_t loop) {
    return access.strides[loop] == std::exchange(stride, stride * nest.sizes[loop]);
  });
}

/// Makes rows of a scatter's loops that run along axes which it does not index, since they keep the
/// updates apart. The last loop keeps a vector's worth inside the row.
void takeRowsOfScatter(Nest &nest) {
  const std::size_t last = nest.sizes.size() - 1;
  const Ints &strides = nest.writes.front().access.strides;
  for (std::size_t loop = 0; loop < last; ++loop)
    if (strides[loop] != 0 && turnsOf(nest, nest.rowLoops) < enoughRows)
      nest.rowLoops.push_back(loop);
  if (strides[last] != 0 && turnsOf(nest, nest.rowLoops) < enoughRows &&
      splitOff(nest, last, tileSize, tileSize))
    nest.rowLoops.push_back(last);
}

/// Overlapping windows keep apart only whole images, and the channels of one. Where the images are
/// few, this makes rows of pieces of the leading loop, if that runs over the channels.
void takeRowsOfChannels(Nest &nest, std::size_t &leading, const LoopList &outside) {
  constexpr std::int64_t enoughImages = 8;
  const Ints &strides = nest.writes.front().access.strides;
  const std::size_t channels = leading;
  const auto stepsByPixels = [&](std::size_t loop) {
    return strides[loop] % nest.sizes[channels] == 0;
  };
  if (turnsOf(nest, nest.rowLoops) >= enoughImages || channels + 1 != nest.sizes.size() ||
      strides[channels] != 1 || !llvm::all_of(outside, stepsByPixels) ||
      !splitOff(nest, channels, tileSize, tileSize))
    return;
  nest.rowLoops.push_back(leading++);
}

/// Orders the loops inside a row. With `wantsRows`, the outermost of them become row loops first.
void orderLoops(const LoweredKernel &kernel, Nest &nest, bool wantsRows,
                const VectorSupport &vectors) {
  if (wantsRows && isOrdered(nest))
    takeRowsOfScatter(nest);
  std::optional<std::size_t> leading = leadingLoop(nest, vectors);
  if (!leading)
    return;
  if (splitOff(nest, *leading, longestRun / tileSize, longestRun))
    ++*leading;
  const LoopList inside = loopsInside(nest, *leading);
  LoopList outside = loopsWhere(nest, [&](std::size_t loop) {
    return loop != *leading && !llvm::is_contained(inside, loop);
  });

  // Rows run in parallel, so an Update gets only rows that never touch the same element. Where it
  // adds overlapping windows, those are whole images.
  const NestWrite &first = nest.writes.front();
  const bool isUpdate = first.job.kind == Job::Kind::Update;
  while (wantsRows && !isOrdered(nest) && !outside.empty() &&
         turnsOf(nest, nest.rowLoops) < enoughRows) {
    nest.rowLoops.push_back(outside.front());
    if (isUpdate && !keepsToItsRow(nest, first.access, kernel.buffers[first.job.target])) {
      nest.rowLoops.pop_back();
      break;
    }
    outside.erase(outside.begin());
  }
  if (wantsRows && isUpdate && !isOrdered(nest) && inside.empty())
    takeRowsOfChannels(nest, *leading, outside);
  nest.innerLoops = outside;
  nest.innerLoops.push_back(*leading);
  nest.innerLoops.append(inside);
  if (suitsVectors(nest, *leading, vectors))
    nest.vectorLoop = leading;
}

/// Gives the nest the rows of the phase, if each row needs only what the same row has written.
bool followRows(const LoweredKernel &kernel, const Phase &phase, Nest &nest) {
  if (llvm::any_of(nest.writes,
                   [](const NestWrite &write) { return write.job.after || write.job.overwrites; }))
    return false;
  for (const Nest &earlier : phase.nests) {
    for (const NestWrite &write : earlier.writes) {
      const Buffer &buffer = kernel.buffers[write.job.target];
      for (const NestValue &value : nest.values) {
        if (!value.term.readsBuffer() || value.term.buffer != write.job.target)
          continue;
        if (value.term.kind == Term::Kind::Lookup || !keepsToItsRow(earlier, write.access, buffer))
          return false;
        if (nest.rowLoops.empty())
          takeRowsFrom(nest, value.access, buffer.elements / phase.rows);
        if (turnsOf(nest, nest.rowLoops) != phase.rows ||
            !keepsToItsRow(nest, value.access, buffer))
          return false;
      }
    }
  }
  return !nest.rowLoops.empty();
}

/// If the nest reduces along its leading loop, makes a row of each total and returns true.
bool takeRowsOfReduction(const LoweredKernel &kernel, Nest &nest, const VectorSupport &vectors) {
  constexpr std::int64_t fewestRows = 4;
  const std::optional<std::size_t> leading = leadingLoop(nest, vectors);
  for (const NestWrite &write : nest.writes) {
    if (write.job.kind == Job::Kind::Reduce && write.access.strides[*leading] == 0 &&
        kernel.buffers[write.job.target].elements >= fewestRows) {
      takeRowsFrom(nest, write.access, 1);
      return true;
    }
  }
  return false;
}

bool isWorthThreads(const Nest &nest) {
  const auto values = static_cast<std::int64_t>(nest.values.size() + nest.writes.size());
  return !nest.sizes.empty() && elementCount(nest.sizes) >= leastParallelWork / values;
}

} // namespace

std::vector<Phase> arrangeLoops(const LoweredKernel &kernel, std::vector<Task> tasks,
                                const VectorSupport &vectors) {
  std::vector<Phase> phases;
  // Later nests may join the last phase only if its rows are the totals of a reduction.
  bool isOpen = false;
  for (Task &task : tasks) {
    if (const JobId *call = std::get_if<JobId>(&task)) {
      phases.push_back({.call = *call});
      isOpen = false;
      continue;
    }
    Nest &nest = std::get<Nest>(task);
    if (isOpen) {
      if (Nest joining = nest; followRows(kernel, phases.back(), joining)) {
        orderLoops(kernel, joining, false, vectors);
        phases.back().nests.push_back(std::move(joining));
        continue;
      }
    }
    const bool isLarge = isWorthThreads(nest);
    isOpen = isLarge && takeRowsOfReduction(kernel, nest, vectors);
    orderLoops(kernel, nest, isLarge && !isOpen, vectors);
    Phase &phase = phases.emplace_back();
    phase.rows = turnsOf(nest, nest.rowLoops);
    phase.nests.push_back(std::move(nest));
  }
  return phases;
}

} // namespace gradfuse::loops
