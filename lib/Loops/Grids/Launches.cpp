// Each task runs in the earliest round that the tasks before it allow, or follows the one grid of
// the round before that it waits for. The grids of a round share launches.
#include "Grids/Follow.h"
#include "Grids/Geometry.h"

#include <llvm/ADT/DenseSet.h>
#include <llvm/ADT/STLExtras.h>

#include <map>
#include <utility>

namespace gradfuse::loops {
namespace {

/// These bound the parameters and the code of one launch.
constexpr std::size_t mostWritesOfNest = 32, mostGridsOfLaunch = 16;

/// The nest with only the writes that `keeps` chooses, and the values that those need.
Nest withWrites(const Nest &nest, llvm::function_ref<bool(std::size_t)> keeps) {
  Nest result{nest.sizes};
  std::vector<bool> isNeeded(nest.values.size());
  for (std::size_t index = 0; index < nest.writes.size(); ++index) {
    if (keeps(index)) {
      result.writes.push_back(nest.writes[index]);
      isNeeded[nest.writes[index].job.value] = true;
    }
  }
  isNeeded = nest.withOperands(std::move(isNeeded));
  std::vector<TermId> renumbered(nest.values.size());
  for (std::size_t id = 0; id < nest.values.size(); ++id) {
    if (!isNeeded[id])
      continue;
    renumbered[id] = result.values.size();
    Term &term = result.values.emplace_back(nest.values[id]).term;
    for (TermId &operand : term.operands)
      operand = renumbered[operand];
    for (Index &index : term.indices)
      index.term = renumbered[index.term];
  }
  for (NestWrite &write : result.writes)
    write.job.value = renumbered[write.job.value];
  return result;
}

class LaunchMaker {
public:
  explicit LaunchMaker(LoweredKernel &kernel) : kernel_(kernel) {}

  void addCall(JobId id) {
    Uses uses{operandsOf(kernel_, kernel_.jobs[id]), {}};
    for (const BufferId result : resultsOf(kernel_, kernel_.jobs[id]))
      uses.writes.emplace_back(result, false);
    units_.push_back({roundAfter(awaitedBy(uses)), id});
    record(units_.size() - 1, uses);
  }

  void addNest(const Nest &nest, bool joinsParts = false) {
    if (nest.writes.size() > mostWritesOfNest && !nest.writes.front().job.overwrites)
      return addApart(nest, [&](std::size_t index) { return 2 * index < nest.writes.size(); });
    if (tryToFollow(nest))
      return;
    Grid grid = gridOf(kernel_, nest, joinsParts);
    const auto fits = [&](std::size_t index) {
      const GridWrite::Total total = grid.nests.front().writes[index].total;
      return nest.writes[index].job.kind != Job::Kind::Reduce || total == GridWrite::Total::OfRow ||
             (total == GridWrite::Total::OfColumn && grid.fitsRegisters(grid.nests.front()));
    };
    for (std::size_t index = 0; index < nest.writes.size(); ++index)
      if (!fits(index))
        return addApart(nest, fits);
    units_.push_back({roundAfter(awaitedBy(usesOf(nest))), std::nullopt, std::move(grid)});
    settleLastNest(units_.size() - 1);
  }

  std::vector<Launch> finish() && {
    dropUnreadStores();
    llvm::stable_sort(units_, [](const Unit &a, const Unit &b) { return a.round < b.round; });
    std::vector<Launch> launches;
    // The launch that is being filled, by its round and its threads.
    std::map<std::pair<std::size_t, std::int64_t>, std::size_t> open;
    for (Unit &unit : units_) {
      if (unit.call) {
        launches.push_back({unit.call});
        continue;
      }
      const auto [entry, isNew] = open.try_emplace({unit.round, unit.grid.threads});
      if (isNew || launches[entry->second].grids.size() == mostGridsOfLaunch) {
        entry->second = launches.size();
        launches.emplace_back();
      }
      launches[entry->second].grids.push_back(std::move(unit.grid));
    }
    return launches;
  }

private:
  /// A call, or else a grid.
  struct Unit {
    std::size_t round;
    std::optional<JobId> call;
    Grid grid{};
  };

  struct Uses {
    llvm::SmallVector<BufferId> reads;
    /// Each with whether it is a piece of an assembled array. Pieces never overlap.
    llvm::SmallVector<std::pair<BufferId, bool>> writes;
  };

  /// The units that have used a buffer.
  struct Users {
    std::vector<std::size_t> readers, writers, piecers;
  };

  void addApart(const Nest &nest, llvm::function_ref<bool(std::size_t)> isFirst) {
    const Nest others = withWrites(nest, [&](std::size_t index) { return !isFirst(index); });
    addNest(withWrites(nest, isFirst));
    addNest(others);
  }

  Uses usesOf(const Nest &nest) const {
    Uses uses;
    for (const NestValue &value : nest.values)
      if (value.term.readsBuffer())
        uses.reads.push_back(value.term.buffer);
    for (const NestWrite &write : nest.writes)
      uses.writes.emplace_back(write.job.target,
                               write.job.kind == Job::Kind::Store &&
                                   elementCount(nest.sizes) <
                                       kernel_.buffers[write.job.target].elements);
    return uses;
  }

  std::vector<std::size_t> awaitedBy(const Uses &uses) {
    std::vector<std::size_t> awaited;
    for (const BufferId buffer : uses.reads) {
      llvm::append_range(awaited, users_[buffer].writers);
      llvm::append_range(awaited, users_[buffer].piecers);
    }
    for (const auto &[buffer, isPiece] : uses.writes) {
      llvm::append_range(awaited, users_[buffer].readers);
      llvm::append_range(awaited, users_[buffer].writers);
      if (!isPiece)
        llvm::append_range(awaited, users_[buffer].piecers);
    }
    return awaited;
  }

  std::size_t roundAfter(llvm::ArrayRef<std::size_t> units) const {
    std::size_t round = 0;
    for (const std::size_t unit : units)
      round = std::max(round, units_[unit].round + 1);
    return round;
  }

  void record(std::size_t unit, const Uses &uses) {
    for (const BufferId buffer : uses.reads)
      users_[buffer].readers.push_back(unit);
    for (const auto &[buffer, isPiece] : uses.writes)
      (isPiece ? users_[buffer].piecers : users_[buffer].writers).push_back(unit);
  }

  bool tryToFollow(const Nest &nest) {
    const Uses uses = usesOf(nest);
    std::vector<std::size_t> last = awaitedBy(uses);
    const std::size_t round = roundAfter(last);
    llvm::erase_if(last, [&](std::size_t unit) { return units_[unit].round + 1 < round; });
    if (last.empty() || !llvm::is_splat(last) || units_[last.front()].call ||
        llvm::is_contained(awaitedBy({{}, uses.writes}), last.front()))
      return false;
    std::optional<Grid> grid = withFollower(kernel_, units_[last.front()].grid, nest);
    if (!grid)
      return false;
    units_[last.front()].grid = std::move(*grid);
    settleLastNest(last.front());
    return true;
  }

  /// Gives each reduction that several blocks share a buffer of partial totals, and joins those.
  void settleLastNest(std::size_t unit) {
    Grid &grid = units_[unit].grid;
    GridNest &added = grid.nests.back();
    std::map<std::int64_t, std::vector<JobId>> joinsByExtent;
    for (const auto [write, way] : llvm::zip(added.nest.writes, added.writes)) {
      if (way.total == GridWrite::Total::None)
        continue;
      if (way.total == GridWrite::Total::OfColumn)
        limitParts(grid);
      const StridedView place = placeOfPartials(grid, added.nest, write, way.total);
      const Buffer totals = kernel_.buffers[write.job.target];
      const std::int64_t extent = elementCount(place.shape);
      way.isPartial = extent > totals.elements;
      if (!way.isPartial)
        continue;
      const BufferId partials = kernel_.addBuffer(totals.dtype, extent);
      joinsByExtent[extent].push_back(
          kernel_.addJob({.kind = Job::Kind::Reduce,
                          .target = std::exchange(write.job.target, partials),
                          .value = kernel_.load(partials),
                          .place = place,
                          .combine = write.job.combine}));
    }
    record(unit, usesOf(added.nest));
    for (const auto &entry : joinsByExtent)
      for (const Nest &join : nestsOf(kernel_, entry.second))
        addNest(join, true);
  }

  /// The total that each partial one belongs to.
  static StridedView placeOfPartials(const Grid &grid, const Nest &nest, const NestWrite &write,
                                     GridWrite::Total total) {
    const bool isOfRow = total == GridWrite::Total::OfRow;
    StridedView place{{isOfRow ? 1 : grid.parts}, {0}, write.access.offset};
    for (const std::size_t loop : isOfRow ? nest.rowLoops : nest.innerLoops) {
      place.shape.push_back(nest.sizes[loop]);
      place.strides.push_back(write.access.strides[loop]);
    }
    place.shape.push_back(isOfRow ? grid.strips : 1);
    place.strides.push_back(0);
    return place;
  }

  void dropUnreadStores() {
    llvm::DenseSet<BufferId> loaded;
    for (Unit &unit : units_) {
      if (unit.call)
        for (const BufferId operand : operandsOf(kernel_, kernel_.jobs[*unit.call]))
          loaded.insert(operand);
      if (unit.grid.nests.size() > 1)
        holdValues(kernel_, unit.grid);
      for (const BufferId buffer : unit.grid.loadedBuffers())
        loaded.insert(buffer);
    }
    for (Unit &unit : units_)
      for (GridNest &nest : unit.grid.nests)
        for (const auto [write, way] : llvm::zip(nest.nest.writes, nest.writes))
          way.reachesMemory = !way.held || kernel_.buffers[write.job.target].argument ||
                              loaded.contains(write.job.target);
  }

  LoweredKernel &kernel_;
  std::vector<Unit> units_;
  std::map<BufferId, Users> users_;
};

} // namespace

std::vector<Launch> arrangeGrids(LoweredKernel &kernel, llvm::ArrayRef<Task> tasks) {
  LaunchMaker maker(kernel);
  for (const Task &task : tasks) {
    if (const JobId *call = std::get_if<JobId>(&task))
      maker.addCall(*call);
    else
      maker.addNest(std::get<Nest>(task));
  }
  return std::move(maker).finish();
}

} // namespace gradfuse::loops
