// Nests for a GPU, whose threads come in blocks. Loops.h defines the other words.
//
//   column  one turn of the loops that are not row loops
//   vector  neighbouring columns, which one thread loads at once
//   team    the threads of a block that share a row. Each takes a vector in each of its turns
//   grid    the blocks that do some nests. Each block has one strip of the columns, and one part
//           of the rows
//   launch  a library call, or some grids that need nothing from each other
//
// Only shapes decide how a sum is split, so the same inputs give the same bits.
#pragma once

#include "gradfuse/Loops/Loops.h"

namespace gradfuse::loops {

inline constexpr std::int64_t warpThreads = 32;

/// What a thread keeps in registers from one nest of its row to a later one.
struct HeldValue {
  DType dtype;
  /// Whether it has an element for each of the thread's columns, or just one.
  bool isWide;
  /// The nest that sets it, and whether a later one reads it.
  std::size_t nest;
  bool isRead = false;
};

/// How a grid does a NestWrite.
struct GridWrite {
  /// Whether a reduction has one total for each row, or one for each column.
  enum class Total : std::uint8_t { None, OfRow, OfColumn };
  Total total = Total::None;
  /// Whether the target gets each block's own totals: [rows, strips] or [parts, columns].
  bool isPartial = false;
  /// False if all readers of the written value have it in registers.
  bool reachesMemory = true;
  /// The HeldValue that keeps the written value for later nests.
  std::optional<std::size_t> held{};
};

struct GridNest {
  /// Its inner loops count the columns. The last runs along memory, if any does.
  Nest nest;
  std::int64_t columns = 1;
  std::vector<GridWrite> writes{};
  /// For each value, the HeldValue that stands for its load.
  std::vector<std::optional<std::size_t>> held{};
};

struct Grid {
  enum class Kind : std::uint8_t {
    Rows,      ///< A team does all nests of one row, and then goes to its next row.
    Columns,   ///< A thread keeps one vector of columns, and goes down the rows.
    Transpose, ///< Squares of the last row loop and the last inner loop pass through shared memory.
    Scatter,   ///< A thread makes one column's updates in order. Each part owns some destinations.
  };
  Kind kind = Kind::Rows;
  /// The nests, in their order. Only a grid of the kind Rows can have several.
  std::vector<GridNest> nests{};
  std::vector<HeldValue> held{};
  std::int64_t rows = 1;
  /// The columns of a vector.
  std::int64_t width = 1;
  /// The threads of a block may be more than its teams have.
  std::int64_t teamThreads = 1, teams = 1, threads = 1;
  std::int64_t strips = 1, parts = 1;

  std::int64_t blocks() const { return strips * parts; }
  /// How many vectors of one row a thread takes.
  std::int64_t turnsOf(const GridNest &nest) const {
    return ceilDiv(nest.columns, width * teamThreads * strips);
  }
  /// Whether a thread has registers for all its columns of one row.
  bool fitsRegisters(const GridNest &nest) const { return turnsOf(nest) * width <= 16; }
  /// Whether an earlier nest has left that value of that nest in registers.
  bool isFromRegisters(std::size_t nest, std::size_t value) const {
    const std::optional<std::size_t> holder = nests[nest].held[value];
    return holder && held[*holder].nest < nest;
  }
  /// The buffers that the grid reads from memory. A buffer may be listed more than once.
  std::vector<BufferId> loadedBuffers() const;
};

struct Launch {
  std::optional<JobId> call{};
  /// The grids of a launch have equally many threads in a block.
  std::vector<Grid> grids{};
};

/// Has library calls write straight to where their results would only be copied, if `suits` that
/// place. Call it before scheduleJobs().
void writeResultsInPlace(LoweredKernel &kernel, bool (*suits)(const StridedView &place));

/// Gives each nest its threads, and packs the tasks into as few launches as their order allows.
/// Adds a buffer and a job wherever several blocks add to one total.
std::vector<Launch> arrangeGrids(LoweredKernel &kernel, llvm::ArrayRef<Task> tasks);

} // namespace gradfuse::loops
