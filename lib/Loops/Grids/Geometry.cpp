#include "Grids/Geometry.h"

#include "Nests/LoopLists.h"

#include <llvm/ADT/STLExtras.h>

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <numeric>

namespace gradfuse::loops {
namespace {

constexpr std::int64_t usualThreads = 256;
/// The multiprocessors of an H100. The code works on any other number.
constexpr std::int64_t multiprocessors = 132;
/// A nest of fewer elements takes the time of its launch, however it reads them.
constexpr std::int64_t fewestForVectors = 1 << 12, fewestForCoalescing = 1 << 15;

/// Of these loops, the one along which most of the nest's memory lies.
std::size_t loopAlongMemory(const Nest &nest, llvm::ArrayRef<std::size_t> loops) {
  const auto weightOf = [&](const Access &access, std::size_t loop) {
    std::int64_t elements = std::abs(access.strides[loop]) == 1 ? 1 : 0;
    for (std::size_t other = 0; other < nest.sizes.size(); ++other)
      elements *= access.strides[other] != 0 ? nest.sizes[other] : 1;
    return elements;
  };
  std::size_t best = loops.back();
  std::int64_t most = 0;
  for (const std::size_t loop : loops) {
    std::int64_t weight = 0;
    for (const Access *access : memoryAccesses(nest))
      weight += weightOf(*access, loop);
    // A scattered write costs more than a scattered read.
    for (const NestWrite &write : nest.writes)
      weight += weightOf(write.access, loop);
    if (weight >= most)
      best = loop;
    most = std::max(most, weight);
  }
  return best;
}

/// The columns that make 16 bytes in the kernel's narrowest large buffer.
std::int64_t widthFor(const LoweredKernel &kernel, const Nest &nest, std::size_t leading) {
  const std::int64_t extent = elementCount(nest.sizes);
  const bool hasHalves = llvm::any_of(kernel.buffers, [&](const Buffer &buffer) {
    return byteWidth(buffer.dtype) <= 2 && buffer.elements >= extent / 4;
  });
  return extent < fewestForVectors ? 1 : std::gcd(nest.sizes[leading], hasHalves ? 8 : 4);
}

void takeRows(Grid &grid, Nest nest, LoopList rows) {
  nest.rowLoops = std::move(rows);
  grid.rows = turnsOf(nest, nest.rowLoops);
  grid.nests.push_back(withColumns(std::move(nest), grid));
}

/// A team is a power of two within a warp, or whole warps.
std::int64_t teamOf(std::int64_t threads) {
  return threads <= warpThreads
             ? static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(threads)))
             : ceilDiv(threads, warpThreads) * warpThreads;
}

void shareOutRows(Grid &grid) {
  constexpr std::int64_t mostForRegisters = 512, longRow = 1 << 15, columnsOfStrip = 1 << 13;
  const GridNest &nest = grid.nests.front();
  const std::int64_t columnsOfThread =
      grid.width > 1 ? 8 : std::clamp<std::int64_t>(ceilDiv(nest.columns, warpThreads), 1, 16);
  grid.teamThreads = std::min(teamOf(ceilDiv(nest.columns, columnsOfThread)), mostForRegisters);
  if (grid.rows < multiprocessors && nest.columns >= longRow) {
    grid.teamThreads = usualThreads;
    grid.strips = std::min(nest.columns / columnsOfStrip, 8 * multiprocessors / grid.rows);
  } else if (nest.columns >= longRow && nest.nest.values.size() < mostValuesOfLargestTeam) {
    // Few rows at a time, so that their later passes find them in the cache.
    grid.teamThreads = largestTeam;
  }
  grid.teams = std::max<std::int64_t>(usualThreads / grid.teamThreads, 1);
  grid.threads = grid.teams * grid.teamThreads;
  grid.parts = ceilDiv(grid.rows, grid.teams);
}

void shareOutColumns(Grid &grid, bool reduces) {
  constexpr std::int64_t fewestRowsToShare = 16;
  const std::int64_t vectors = grid.nests.front().columns / grid.width;
  const bool sharesRows = reduces ? grid.rows >= fewestRowsToShare : grid.rows > 1;
  grid.teamThreads = std::min(vectors, sharesRows ? 2 * warpThreads - 1 : usualThreads);
  if (sharesRows && grid.teamThreads < vectors)
    grid.teamThreads = warpThreads;
  grid.threads = usualThreads;
  grid.teams = sharesRows ? std::min(grid.rows, usualThreads / grid.teamThreads) : 1;
  grid.strips = ceilDiv(vectors, grid.teamThreads);
  const std::int64_t trips = ceilDiv(grid.rows, grid.teams);
  grid.parts = reduces ? std::min(4 * multiprocessors / grid.strips, trips / 4)
                       : std::min(trips, std::max(trips / 8, 8 * multiprocessors / grid.strips));
  grid.parts = std::max<std::int64_t>(grid.parts, 1);
}

Grid reductionGrid(const LoweredKernel &kernel, Nest nest, bool joinsParts) {
  constexpr std::int64_t mostJoinedRows = 1 << 13;
  const std::size_t leading = loopAlongMemory(nest, loopsInRow(nest));
  const auto rankOf = [&](const NestWrite &write) {
    return std::tuple(write.job.kind == Job::Kind::Reduce, write.access.strides[leading] == 0,
                      kernel.buffers[write.job.target].elements);
  };
  const NestWrite main = *std::max_element(nest.writes.begin(), nest.writes.end(),
                                           [&](auto &a, auto &b) { return rankOf(a) < rankOf(b); });
  const bool runsAlongRows = main.access.strides[leading] == 0;
  // With a row for each total, what uses the totals can follow in the same launch.
  const bool byRows = runsAlongRows || elementCount(nest.sizes) <= fewestForCoalescing ||
                      (joinsParts && kernel.buffers[main.job.target].elements <= mostJoinedRows);
  Grid grid{byRows ? Grid::Kind::Rows : Grid::Kind::Columns};
  grid.width = byRows == runsAlongRows ? widthFor(kernel, nest, leading) : 1;
  LoopList rows = loopsWhere(
      nest, [&](std::size_t loop) { return (main.access.strides[loop] != 0) == byRows; });
  takeRows(grid, std::move(nest), std::move(rows));
  byRows ? shareOutRows(grid) : shareOutColumns(grid, true);
  return grid;
}

/// A loop along which a load lies that is scattered along the leading one.
std::optional<std::size_t> loopAcross(const Nest &nest, std::size_t leading) {
  constexpr std::int64_t shortestLeading = 16, shortestAcross = 4;
  constexpr std::size_t mostValues = 64;
  if (nest.sizes[leading] < shortestLeading || elementCount(nest.sizes) < fewestForCoalescing ||
      nest.values.size() > mostValues)
    return std::nullopt;
  for (const auto &[term, access] : nest.values)
    for (std::size_t loop = 0; loop < nest.sizes.size(); ++loop)
      if (term.kind == Term::Kind::Load && std::abs(access.strides[leading]) > 1 &&
          access.strides[loop] == 1 && nest.sizes[loop] >= shortestAcross)
        return loop;
  return std::nullopt;
}

/// Whether a thread gains by keeping its columns, because a load is the same for all rows.
bool repeatsColumns(const Nest &nest, std::size_t leading) {
  return nest.sizes.size() > 1 && llvm::any_of(nest.values, [&](const NestValue &value) {
           return value.term.kind == Term::Kind::Load && value.access.strides[leading] != 0 &&
                  llvm::count(value.access.strides, 0) + 1 == std::ssize(nest.sizes);
         });
}

Grid storeGrid(const LoweredKernel &kernel, Nest nest) {
  Grid grid;
  if (elementCount(nest.sizes) < fewestForVectors) {
    LoopList all = loopsInRow(nest);
    takeRows(grid, std::move(nest), std::move(all));
    shareOutRows(grid);
    return grid;
  }
  const std::size_t leading = loopAlongMemory(nest, loopsInRow(nest));
  const std::optional<std::size_t> across = loopAcross(nest, leading);
  LoopList rows =
      loopsWhere(nest, [&](std::size_t loop) { return loop != leading && loop != across; });
  if (across) {
    grid = {.kind = Grid::Kind::Transpose, .teamThreads = warpThreads, .threads = usualThreads};
    grid.teams = usualThreads / warpThreads;
    grid.strips = ceilDiv(nest.sizes[leading], warpThreads);
    grid.parts = turnsOf(nest, rows) * ceilDiv(nest.sizes[*across], warpThreads);
    rows.push_back(*across);
    takeRows(grid, std::move(nest), std::move(rows));
    return grid;
  }
  grid.kind = Grid::Kind::Columns;
  grid.width = widthFor(kernel, nest, leading);
  if (!repeatsColumns(nest, leading))
    rows.clear();
  takeRows(grid, std::move(nest), std::move(rows));
  shareOutColumns(grid, false);
  return grid;
}

/// Whether two turns of the loop never update one element, whatever the other loops do.
bool keepsUpdatesApart(const Nest &nest, std::size_t loop) {
  const NestWrite &write = nest.writes.front();
  const std::int64_t stride = std::abs(write.access.strides[loop]);
  if (stride == 0 || !write.job.indices.empty())
    return stride != 0;
  std::int64_t reachBelow = 0, unitAbove = 0;
  for (const std::size_t other : loopsWhere(nest, [&](std::size_t each) { return each != loop; })) {
    if (const std::int64_t step = std::abs(write.access.strides[other]); step <= stride)
      reachBelow += step * (nest.sizes[other] - 1);
    else
      unitAbove = std::gcd(unitAbove, step);
  }
  return reachBelow < stride && (unitAbove == 0 || unitAbove >= stride * nest.sizes[loop]);
}

Grid scatterGrid(Nest nest) {
  Grid grid{Grid::Kind::Scatter};
  LoopList ordered =
      loopsWhere(nest, [&](std::size_t loop) { return !keepsUpdatesApart(nest, loop); });
  takeRows(grid, std::move(nest), std::move(ordered));
  const Nest &own = grid.nests.front().nest;
  const std::int64_t warps = ceilDiv(grid.nests.front().columns, warpThreads);
  grid.teamThreads = grid.threads = std::min(warps * warpThreads, usualThreads);
  grid.strips = ceilDiv(warps * warpThreads, grid.threads);
  // A warp can look for its part's rows together if all its columns have the same destinations.
  const Indices &indices = own.writes.front().job.indices;
  const bool isUniform = !indices.empty() && llvm::none_of(own.innerLoops, [&](std::size_t loop) {
    const std::vector<bool> varies = own.varyingAlong(loop);
    return llvm::any_of(indices, [&](const Index &index) -> bool { return varies[index.term]; });
  });
  if (isUniform)
    grid.parts = std::max<std::int64_t>(std::min(grid.rows / 8, 32 * multiprocessors / warps), 1);
  return grid;
}

} // namespace

GridNest withColumns(Nest nest, const Grid &grid) {
  nest.innerLoops = loopsInRow(nest);
  if (!nest.innerLoops.empty()) {
    const std::size_t leading = loopAlongMemory(nest, nest.innerLoops);
    llvm::erase_value(nest.innerLoops, leading);
    nest.innerLoops.push_back(leading);
    if (grid.width > 1)
      nest.vectorLoop = leading;
  }
  GridNest result{{}, turnsOf(nest, nest.innerLoops)};
  for (const NestWrite &write : nest.writes) {
    const auto sumsOver = [&](llvm::ArrayRef<std::size_t> loops) {
      return write.job.kind == Job::Kind::Reduce &&
             llvm::all_of(loops, [&](std::size_t loop) { return write.access.strides[loop] == 0; });
    };
    const bool isOfRow =
        grid.kind == Grid::Kind::Rows && result.columns > 1 && sumsOver(nest.innerLoops);
    result.writes.push_back({isOfRow                   ? GridWrite::Total::OfRow
                             : sumsOver(nest.rowLoops) ? GridWrite::Total::OfColumn
                                                       : GridWrite::Total::None});
  }
  result.held.resize(nest.values.size());
  result.nest = std::move(nest);
  return result;
}

Grid gridOf(const LoweredKernel &kernel, Nest nest, bool joinsParts) {
  const auto has = [&](Job::Kind kind) {
    return llvm::any_of(nest.writes,
                        [&](const NestWrite &write) { return write.job.kind == kind; });
  };
  if (has(Job::Kind::Update))
    return scatterGrid(std::move(nest));
  return has(Job::Kind::Reduce) ? reductionGrid(kernel, std::move(nest), joinsParts)
                                : storeGrid(kernel, std::move(nest));
}

void limitParts(Grid &grid) {
  // A few more trips take less time than the launch that would join the parts.
  constexpr std::int64_t mostTripsOfOnePart = 4;
  if (grid.kind == Grid::Kind::Rows)
    grid.parts = grid.parts <= mostTripsOfOnePart ? 1 : std::min(grid.parts, 6 * multiprocessors);
}

} // namespace gradfuse::loops
