// Moves the nests before and after a product into it, so that the matrix between them never goes
// through memory. A nest that does not fit stays a task of its own, which is as right.
#include "Nests/LoopLists.h"

#include <llvm/ADT/STLExtras.h>

namespace gradfuse::loops {
namespace {

/// A smaller matrix stays in the cache anyway.
constexpr std::int64_t fewestTiledElements = 1 << 15;
/// Tiles start at multiples of this many columns, which every vector width divides.
constexpr std::int64_t columnUnit = 16;

bool readsBuffer(const LoweredKernel &kernel, const Task &task, BufferId buffer) {
  if (const JobId *call = std::get_if<JobId>(&task))
    return llvm::is_contained(operandsOf(kernel.calls[kernel.jobs[*call].call]), buffer);
  return llvm::any_of(std::get<Nest>(task).values, [&](const NestValue &value) {
    return value.term.readsBuffer() && value.term.buffer == buffer;
  });
}

bool overwritesInput(const Task &task) {
  const Nest *nest = std::get_if<Nest>(&task);
  return nest != nullptr && nest->writes.front().job.overwrites;
}

/// Orders the loops so that they run over the matrix row by row. `access` is the nest's own access
/// to it. Fails unless the nest touches each element once, and moves along all memory by vectors.
bool orderByMatrix(TileNest &tiled, const Access &access, std::int64_t elements,
                   std::int64_t columns, const VectorSupport &vectors) {
  Nest &nest = tiled.nest;
  if (elements < fewestTiledElements || columns < columnUnit || access.offset != 0)
    return false;
  takeRowsFrom(nest, access, columns);
  LoopList across = loopsInRow(nest);
  llvm::stable_sort(
      across, [&](std::size_t a, std::size_t b) { return access.strides[a] > access.strides[b]; });
  std::int64_t stride = elements;
  for (const std::size_t loop : llvm::concat<std::size_t>(nest.rowLoops, across))
    if (access.strides[loop] * nest.sizes[loop] != std::exchange(stride, access.strides[loop]))
      return false;
  if (stride != 1 || turnsOf(nest, across) != columns)
    return false;
  const std::size_t leading = across.pop_back_val();
  nest.innerLoops = {leading};
  nest.vectorLoop = leading;
  tiled.runLoops = across;
  const auto isAlongMemory = [&](const Access *other) {
    return other->strides[leading] == 0 || other->strides[leading] == 1;
  };
  return (across.empty() || nest.sizes[leading] % columnUnit == 0) &&
         canVectorize(nest, leading, vectors) && llvm::all_of(memoryAccesses(nest), isAlongMemory);
}

/// Whether the write is a store, or adds up the rows of each column.
bool suitsEpilogue(const Nest &nest, const NestWrite &write) {
  if (write.job.kind != Job::Kind::Reduce)
    return write.job.kind == Job::Kind::Store;
  for (std::size_t loop = 0; loop < nest.sizes.size(); ++loop)
    if ((write.access.strides[loop] == 0) != llvm::is_contained(nest.rowLoops, loop))
      return false;
  return true;
}

class TileFinder {
public:
  TileFinder(const LoweredKernel &kernel, std::vector<Task> &tasks, const VectorSupport &vectors,
             JobId job)
      : kernel_(kernel), tasks_(tasks), vectors_(vectors), job_(job),
        call_(std::get<ProductCall>(kernel.calls[kernel.jobs[job].call])) {}

  ProductTiles take() && {
    if (call_.a.buffer != call_.b.buffer)
      tiles_.prologues = {takePrologue(call_.a), takePrologue(call_.b)};
    takeEpilogue();
    return std::move(tiles_);
  }

private:
  std::size_t readersOf(BufferId buffer) const {
    return llvm::count_if(tasks_,
                          [&](const Task &task) { return readsBuffer(kernel_, task, buffer); });
  }

  std::optional<TileNest> takePrologue(const BufferView &operand) {
    const Buffer &buffer = kernel_.buffers[operand.buffer];
    const auto &[shape, strides, offset] = operand.view;
    const std::size_t inner = strides[2] == 1 ? 2 : 1;
    const std::int64_t columns = shape[inner];
    const bool isDense = offset == 0 && strides[inner] == 1 && strides[3 - inner] == columns &&
                         (shape[0] == 1 || strides[0] == shape[1] * shape[2]) &&
                         elementCount(shape) == buffer.elements;
    const auto writer = llvm::find_if(tasks_, [&](const Task &task) {
      const Nest *nest = std::get_if<Nest>(&task);
      return nest && nest->writes.size() == 1 && nest->writes[0].job.target == operand.buffer &&
             nest->writes[0].job.kind == Job::Kind::Store;
    });
    if (!isDense || buffer.argument || buffer.writers.size() != 1 || writer == tasks_.end() ||
        readersOf(operand.buffer) != 1)
      return std::nullopt;
    TileNest tiled{std::get<Nest>(*writer), operand.buffer};
    if (!orderByMatrix(tiled, tiled.nest.writes[0].access, buffer.elements, columns, vectors_))
      return std::nullopt;
    tasks_.erase(writer);
    return tiled;
  }

  /// Whether the product or a prologue reads the buffer, which an epilogue then must not overwrite.
  bool isReadByProduct(BufferId buffer) const {
    return readsBuffer(kernel_, job_, buffer) ||
           llvm::any_of(tiles_.prologues, [&](const std::optional<TileNest> &prologue) {
             return prologue && readsBuffer(kernel_, prologue->nest, buffer);
           });
  }

  /// The product waits until the first reader of its result, and takes that task's place.
  void takeEpilogue() {
    const BufferId target = kernel_.jobs[job_].target;
    const auto product = llvm::find_if(tasks_, [&](const Task &task) {
      return std::holds_alternative<JobId>(task) && std::get<JobId>(task) == job_;
    });
    const auto reader = std::find_if(product, tasks_.end(), [&](const Task &task) {
      return readsBuffer(kernel_, task, target);
    });
    if (reader == tasks_.end() || !std::holds_alternative<Nest>(*reader) ||
        std::any_of(product, reader, overwritesInput))
      return;
    TileNest tiled{std::get<Nest>(*reader), target};
    const Access *access = nullptr;
    for (const NestValue &value : tiled.nest.values) {
      if (!value.term.readsBuffer() || value.term.buffer != target)
        continue;
      if (value.term.kind != Term::Kind::Load || (access && *access != value.access))
        return;
      access = &value.access;
    }
    const auto isSafe = [&](const NestWrite &write) {
      return suitsEpilogue(tiled.nest, write) && !isReadByProduct(write.job.target);
    };
    if (access == nullptr ||
        !orderByMatrix(tiled, *access, kernel_.buffers[target].elements, call_.b.view.shape[2],
                       vectors_) ||
        !llvm::all_of(tiled.nest.writes, isSafe))
      return;
    tiles_.needsTarget = kernel_.buffers[target].argument || readersOf(target) > 1;
    tiles_.epilogue = std::move(tiled);
    *reader = job_;
    tasks_.erase(product);
  }

  const LoweredKernel &kernel_;
  std::vector<Task> &tasks_;
  const VectorSupport &vectors_;
  JobId job_;
  const ProductCall &call_;
  ProductTiles tiles_;
};

} // namespace

ProductTiles takeTileNests(const LoweredKernel &kernel, std::vector<Task> &tasks,
                           const VectorSupport &vectors) {
  llvm::SmallVector<JobId> products;
  for (const Task &task : tasks)
    if (const JobId *job = std::get_if<JobId>(&task))
      if (std::holds_alternative<ProductCall>(kernel.calls[kernel.jobs[*job].call]))
        products.push_back(*job);
  // Among several products, a nest that one has taken would hide its reads from the others.
  if (products.size() != 1)
    return {};
  return TileFinder(kernel, tasks, vectors, products.front()).take();
}

} // namespace gradfuse::loops
