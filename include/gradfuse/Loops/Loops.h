// Turns a kernel into loop nests and library calls. The result is data; a back end prints it.
//
//   buffer  a flat array in memory: an argument of the kernel, or scratch memory
//   term    a rule for element i of a flat array. It costs nothing until a job needs it, so
//           elementwise ops, broadcasts, transposes and slices add no pass over the data
//   array   a term with a shape. The lowering of every op is written in arrays
//   job     one write to a buffer: a store, a reduction, an update or a library call
//   call    work that loops do badly, such as a matrix product, described as typed data
//   access  a position in a buffer that is affine in the counters of a nest's loops
//   nest    nested loops that do one or more jobs, with every term resolved to an access
//   task    a nest or a call, in the order in which they run
//   row     one turn of a nest's outer loops, which is the unit of work of a thread
//   phase   a call, or consecutive nests that share one loop over their rows
//   tile    some rows and columns of a matrix, which a product holds in the cache. Its prologue
//           computes a tile of an operand, and its epilogue uses a tile of the result
//
// A back end calls the functions below in their order. The first two suit any device, and the
// others a CPU. Grids.h has those for a GPU.
#pragma once

#include "gradfuse/Loops/Library.h"
#include "gradfuse/Loops/Nest.h"

#include <array>

namespace gradfuse::loops {

/// The tensors of a launch, as far as its code depends on them.
struct LaunchTensors {
  Types inputs, outputs;
  /// The argument that holds each input, and then each output. Arguments are numbered in the order
  /// of their first use, and tensors that lie in one buffer share an argument.
  llvm::SmallVector<std::size_t> arguments;
  bool operator==(const LaunchTensors &) const = default;
};

/// Lowers a fused body or a single op to terms and jobs. `library` decides how products and
/// convolutions are computed. Refuses tensors that the operation cannot take or give.
LoweredKernel lowerKernel(const Operation &operation, const LaunchTensors &tensors,
                          const Library &library);

/// A nest whose loops have no order yet, or the id of a job that is a library call.
using Task = std::variant<Nest, JobId>;

/// Orders the jobs that the kernel's results need, and gives jobs one nest where they can share
/// it. Adds a buffer and a job wherever an access would not be affine without a copy.
std::vector<Task> scheduleJobs(LoweredKernel &kernel);

/// What a back end can compute with vector instructions.
struct VectorSupport {
  bool (*hasType)(DType dtype);
  /// `from` is the dtype of the op's last operand, and `to` that of its result.
  bool (*hasOp)(Op op, DType from, DType to);
};

/// A nest that runs on one tile at a time. The row loops count the rows of the matrix, and the
/// others its columns, with the vector loop innermost.
struct TileNest {
  Nest nest;
  /// The nest reads or writes the tile in place of this buffer.
  BufferId matrix;
  /// The loops that count the columns around the vector loop, outermost first.
  llvm::SmallVector<std::size_t> runLoops{};
};

struct ProductTiles {
  /// The nests that compute the tiles of a and of b.
  std::array<std::optional<TileNest>, 2> prologues{};
  std::optional<TileNest> epilogue{};
  /// Whether anything but the epilogue needs the product's target.
  bool needsTarget = true;
};

/// If the tasks have exactly one product, takes out the nests that can be its prologues and
/// epilogue.
ProductTiles takeTileNests(const LoweredKernel &kernel, std::vector<Task> &tasks,
                           const VectorSupport &vectors);

/// For each row, one nest after the other does its part, so that the row stays in the cache.
struct Phase {
  /// The job, if the phase is a library call. It then has no nests.
  std::optional<JobId> call{};
  std::vector<Nest> nests{};
  /// The number of rows, which threads may share out.
  std::int64_t rows = 1;
};

/// Orders the loops of each nest for a device with threads, vectors and caches, and groups the
/// nests into phases.
std::vector<Phase> arrangeLoops(const LoweredKernel &kernel, std::vector<Task> tasks,
                                const VectorSupport &vectors);

} // namespace gradfuse::loops
