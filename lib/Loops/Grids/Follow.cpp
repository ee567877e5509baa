#include "Grids/Follow.h"

#include "Grids/Geometry.h"
#include "Nests/LoopLists.h"

#include <llvm/ADT/STLExtras.h>

#include <algorithm>
#include <map>

namespace gradfuse::loops {
namespace {

/// Which element of a buffer each row and column uses, however the nest's loops are split.
struct Footprint {
  BufferId buffer;
  std::int64_t offset;
  /// Sizes, and then strides. `columns` is empty if a whole row uses one element.
  Ints rows, columns;

  auto tied() const { return std::tie(buffer, offset, rows, columns); }
  bool operator==(const Footprint &other) const { return tied() == other.tied(); }
  bool operator<(const Footprint &other) const { return tied() < other.tied(); }
};

Footprint footprintOf(const Nest &nest, BufferId buffer, const Access &access) {
  const auto describe = [&](llvm::ArrayRef<std::size_t> loops) {
    StridedView view;
    for (const std::size_t loop : loops) {
      view.shape.push_back(nest.sizes[loop]);
      view.strides.push_back(access.strides[loop]);
    }
    view = coalesced(view);
    return view.strides == Ints{0} ? Ints() : joined({view.shape, view.strides});
  };
  return {buffer, access.offset, describe(nest.rowLoops), describe(nest.innerLoops)};
}

/// Whether the thread that made the write also has its final value.
bool staysWithThread(const GridNest &nest, std::size_t index) {
  const GridWrite &write = nest.writes[index];
  return write.total != GridWrite::Total::OfColumn && !write.isPartial &&
         !nest.nest.writes[index].job.overwrites;
}

/// Whether the load gets only what its own thread has, of all that the grid writes.
bool findsItsOwn(const Grid &grid, const Nest &nest, const NestValue &load) {
  for (const GridNest &earlier : grid.nests)
    for (const auto &each : llvm::enumerate(earlier.nest.writes))
      if (const auto &[job, access] = each.value();
          job.target == load.term.buffer &&
          (load.term.kind == Term::Kind::Lookup || !staysWithThread(earlier, each.index()) ||
           footprintOf(earlier.nest, job.target, access) !=
               footprintOf(nest, job.target, load.access)))
        return false;
  return true;
}

bool isWrittenBy(const Grid &grid, BufferId buffer) {
  return llvm::any_of(grid.nests, [&](const GridNest &earlier) {
    return llvm::any_of(earlier.nest.writes,
                        [&](const NestWrite &write) { return write.job.target == buffer; });
  });
}

/// Whether the grid's threads are about as good for the nest as any.
bool suitsThreads(const Grid &grid, const GridNest &follower) {
  constexpr std::int64_t fewTurns = 4;
  const Nest &nest = follower.nest;
  const auto isTotalled = [&](const auto &pair) {
    const auto &[write, way] = pair;
    return write.job.kind == Job::Kind::Store || way.total == GridWrite::Total::OfRow ||
           (way.total == GridWrite::Total::OfColumn && grid.fitsRegisters(follower));
  };
  return (!nest.vectorLoop || nest.sizes[*nest.vectorLoop] % grid.width == 0) &&
         grid.turnsOf(follower) <= std::max(fewTurns, 2 * grid.turnsOf(grid.nests.front())) &&
         (grid.teamThreads < largestTeam || nest.values.size() < mostValuesOfLargestTeam) &&
         llvm::all_of(llvm::zip(nest.writes, follower.writes), isTotalled);
}

} // namespace

std::optional<Grid> withFollower(const LoweredKernel &kernel, Grid grid, Nest nest) {
  constexpr std::size_t mostNests = 32;
  const auto shared = llvm::find_if(nest.values, [&](const NestValue &value) {
    return value.term.readsBuffer() && isWrittenBy(grid, value.term.buffer);
  });
  if (grid.kind != Grid::Kind::Rows || grid.strips > 1 || grid.nests.size() == mostNests ||
      shared == nest.values.end() || kernel.buffers[shared->term.buffer].elements % grid.rows != 0)
    return std::nullopt;
  takeRowsFrom(nest, shared->access, kernel.buffers[shared->term.buffer].elements / grid.rows);
  if (turnsOf(nest, nest.rowLoops) != grid.rows)
    return std::nullopt;
  GridNest follower = withColumns(std::move(nest), grid);
  if (!suitsThreads(grid, follower) ||
      !llvm::all_of(follower.nest.values, [&](const NestValue &value) {
        return !value.term.readsBuffer() || findsItsOwn(grid, follower.nest, value);
      }))
    return std::nullopt;
  grid.nests.push_back(std::move(follower));
  return grid;
}

void holdValues(const LoweredKernel &kernel, Grid &grid) {
  std::map<Footprint, std::size_t> known;
  for (std::size_t number = 0; number < grid.nests.size(); ++number) {
    GridNest &nest = grid.nests[number];
    const auto hold = [&](BufferId buffer, const Access &access) -> std::optional<std::size_t> {
      Footprint footprint = footprintOf(nest.nest, buffer, access);
      const bool isWide = !footprint.columns.empty();
      if (isWide && !grid.fitsRegisters(nest))
        return std::nullopt;
      const auto [entry, isNew] = known.try_emplace(std::move(footprint), grid.held.size());
      if (isNew)
        grid.held.push_back({kernel.buffers[buffer].dtype, isWide, number});
      grid.held[entry->second].isRead |= grid.held[entry->second].nest < number;
      return entry->second;
    };
    // Only one thread runs a nest that overwrites a row's single element.
    const bool overwrites = nest.nest.writes.front().job.overwrites;
    for (std::size_t id = 0; id < nest.held.size(); ++id)
      if (const auto &[term, access] = nest.nest.values[id];
          term.kind == Term::Kind::Load &&
          (!overwrites || known.contains(footprintOf(nest.nest, term.buffer, access))))
        nest.held[id] = hold(term.buffer, access);
    for (std::size_t index = 0; index < nest.writes.size(); ++index)
      if (staysWithThread(nest, index))
        nest.writes[index].held =
            hold(nest.nest.writes[index].job.target, nest.nest.writes[index].access);
  }
}

std::vector<BufferId> Grid::loadedBuffers() const {
  std::vector<BufferId> buffers;
  for (std::size_t number = 0; number < nests.size(); ++number)
    for (std::size_t id = 0; id < nests[number].nest.values.size(); ++id)
      if (const Term &term = nests[number].nest.values[id].term;
          term.readsBuffer() && !isFromRegisters(number, id))
        buffers.push_back(term.buffer);
  return buffers;
}

} // namespace gradfuse::loops
