// The body of a kernel's function: its pointers, then its phases.
//
// Where several rows add to one total, the rows are cut into a fixed number of parts, each with
// totals of its own, and a last nest joins those. So no result depends on the number of threads.
#include "Writer/KernelWriter.h"

#include "Facts.h"
#include "Writer/Calls.h"
#include "Writer/NestWriter.h"
#include "Writer/Packing.h"
#include "Writer/Vectors.h"

#include <llvm/ADT/STLExtras.h>

#include <algorithm>
#include <bit>
#include <set>

namespace gradfuse::codegen {
namespace {

using loops::BufferId, loops::Job, loops::JobId, loops::LoweredKernel, loops::Nest,
    loops::NestValue, loops::NestWrite, loops::Phase, loops::Term;

class KernelWriter {
public:
  KernelWriter(LoweredKernel kernel, MathLibrary library)
      : kernel_(std::move(kernel)), library_(library) {}

  KernelCode write() && {
    std::vector<loops::Task> tasks = scheduleJobs(kernel_);
    if (library_ == MathLibrary::Builtin)
      product_.tiles = takeTileNests(kernel_, tasks, vectorsInC);
    writeTasks(std::move(tasks));

    std::string pointers;
    for (const BufferId id : used_)
      if (!livesInTiles(id))
        pointers += declarePointer(kernel_, id, cpuFacts, result_);
    for (const auto [name, body] : llvm::zip(tileFunctionNames, tileFunctions_))
      if (!body.empty())
        result_.text += fmt::format("\nGF_TILE_FUNCTION({}) {{\n{}{}}}\n", name, pointers, body);
    result_.text += fmt::format("\nGF_KERNEL({}) {{\n{}{}}}\n", ownSymbol, pointers, code_.text);
    if (kernel_.productFlops > 0)
      result_.work.flops = kernel_.productFlops;
    return std::move(result_);
  }

private:
  bool livesInTiles(BufferId id) const {
    const auto &[prologues, epilogue, needsTarget] = product_.tiles;
    return (!needsTarget && epilogue->matrix == id) ||
           llvm::any_of(prologues, [&](const auto &tiled) { return tiled && tiled->matrix == id; });
  }

  void writeTasks(std::vector<loops::Task> tasks) {
    for (Phase &phase : arrangeLoops(kernel_, std::move(tasks), vectorsInC))
      phase.call ? writeCallJob(kernel_.jobs[*phase.call]) : writePhase(phase);
  }

  void noteParts(std::int64_t parts, double size) {
    if (size > largestStep_) {
      largestStep_ = size;
      result_.work.parts = parts;
    }
  }

  void writeCallJob(const Job &job) {
    const loops::LibraryCall &call = kernel_.calls[job.call];
    for (const BufferId result : resultsOf(kernel_, job))
      used_.insert(result);
    for (const BufferId operand : operandsOf(call))
      used_.insert(operand);
    std::vector<JobId> joins;
    if (const auto *product = std::get_if<loops::ProductCall>(&call)) {
      joins = writeTileFunctions(product->a.view.shape);
      if (library_ == MathLibrary::Builtin && kernel_.calls.size() == 1)
        offerToPackOnce(kernel_, *product, product_.tiles.prologues[1], tileFunctions_[1], result_);
    }
    const CallCode code = writeCall(kernel_, job, library_, product_);
    code_.line("{}", code.statement);
    noteParts(code.parts, code.size);
    result_.features.insert(code.features.begin(), code.features.end());
    writeJoins(joins);
  }

  /// Returns the jobs that join the epilogue's sums. `a` is the shape of the first operand.
  std::vector<JobId> writeTileFunctions(IntsRef a) {
    auto &[prologues, epilogue, needsTarget] = product_.tiles;
    // A tile lies within one matrix of the batch, whose rows are dealt out in whole units.
    constexpr std::int64_t unit = 48, mostUnits = 64;
    const std::int64_t rowsOfTotal = unit * ceilDiv(a[1], unit * mostUnits);
    const TileTotals totals{a[1], rowsOfTotal, a[0] * ceilDiv(a[1], rowsOfTotal)};
    std::vector<JobId> joins;
    for (std::size_t index = 0; epilogue && index < epilogue->nest.writes.size(); ++index) {
      if (Job &job = epilogue->nest.writes[index].job; job.kind == Job::Kind::Reduce) {
        joins.push_back(divertToParts(job, totals.parts));
        clear(job, "0", kernel_.buffers[job.target].elements);
        product_.rowsOfTotal = rowsOfTotal;
      }
    }
    for (const auto [function, tiled] :
         llvm::zip(tileFunctions_, std::array{&prologues.front(), &prologues.back(), &epilogue})) {
      if (!tiled->has_value())
        continue;
      account((*tiled)->nest);
      CodeText body;
      writeTileNest(kernel_, **tiled, totals, body);
      function = std::move(body.text);
    }
    return joins;
  }

  void writeJoins(llvm::ArrayRef<JobId> joins) {
    for (const JobId join : joins)
      writeTasks({std::get<Nest>(buildNest(kernel_, join))});
  }

  void writePhase(Phase &phase) {
    const std::int64_t parts = partsOf(phase);
    std::vector<JobId> joins;
    for (Nest &nest : phase.nests) {
      for (NestWrite &write : nest.writes) {
        if (nest.isSharedByRows(write))
          joins.push_back(divertToParts(write.job, parts));
        else if (accumulatesInMemory(nest, write))
          clear(write.job, "0", kernel_.buffers[write.job.target].elements);
      }
      account(nest);
      noteParts(parts > 0 ? parts : phase.rows, static_cast<double>(elementCount(nest.sizes)));
    }
    writeRows(phase, parts);
    writeJoins(joins);
  }

  void writeRows(const Phase &phase, std::int64_t parts) {
    const bool isParallel = phase.rows > 1;
    if (isParallel)
      code_.line("GF_PARALLEL_FOR");
    if (parts > 0) {
      code_.open("for (int64_t part = 0; part < {}; ++part) {{", parts);
      for (const Nest &nest : phase.nests)
        for (const NestWrite &write : nest.writes)
          if (nest.isSharedByRows(write))
            clear(write.job, "part", kernel_.buffers[write.job.target].elements / parts);
      code_.open("for (int64_t row = part * {0} / {1}; row < (part + 1) * {0} / {1}; ++row) {{",
                 phase.rows, parts);
    } else if (isParallel) {
      code_.open("for (int64_t row = 0; row < {}; ++row) {{", phase.rows);
    }
    for (const Nest &nest : phase.nests)
      writeNest(kernel_, nest, parts, code_);
    if (isParallel)
      code_.close();
    if (parts > 0)
      code_.close();
  }

  /// The number of parts to cut the rows into; zero if they share no total. There are few enough
  /// for joining them to stay a small share of the work.
  std::int64_t partsOf(const Phase &phase) const {
    constexpr std::int64_t mostParts = 64, fewestTermsOfPart = 16;
    std::int64_t parts = 0;
    for (const Nest &nest : phase.nests) {
      for (const NestWrite &write : nest.writes) {
        if (!nest.isSharedByRows(write))
          continue;
        const std::int64_t terms =
            elementCount(nest.sizes) / kernel_.buffers[write.job.target].elements;
        parts = std::clamp<std::int64_t>(terms / fewestTermsOfPart, 2,
                                         parts > 0 ? parts : std::min(mostParts, phase.rows));
      }
    }
    return static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(parts)));
  }

  /// Gives the reduction a target for each part, and returns the job that joins them.
  JobId divertToParts(Job &reduction, std::int64_t parts) {
    const BufferId totals = reduction.target;
    const std::int64_t elements = kernel_.buffers[totals].elements;
    reduction.target = kernel_.addBuffer(kernel_.buffers[totals].dtype, parts * elements);
    return kernel_.addJob({.kind = Job::Kind::Reduce,
                           .target = totals,
                           .value = kernel_.load(reduction.target),
                           .place = {{parts, elements}, {0, 1}},
                           .combine = reduction.combine});
  }

  void clear(const Job &reduction, std::string_view part, std::int64_t elements) {
    code_.open("for (int64_t i = 0; i < {}; ++i) {{", elements);
    code_.line("{}[{} * {} + i] = {};", pointerName(reduction.target), part, elements,
               neutralText(*reduction.combine, kernel_.buffers[reduction.target].dtype));
    code_.close();
  }

  /// Notes the buffers that the nest uses, and counts its arithmetic.
  void account(const Nest &nest) {
    for (const NestValue &value : nest.values)
      if (value.term.readsBuffer())
        used_.insert(value.term.buffer);
    for (const NestWrite &write : nest.writes)
      used_.insert(write.job.target);
    result_.work.flops += nest.operations();
  }

  LoweredKernel kernel_;
  MathLibrary library_;
  ProductPlan product_;
  CodeText code_;
  /// The body for each of tileFunctionNames, or nothing where the product has no such nest.
  std::array<std::string, tileFunctionNames.size()> tileFunctions_;
  std::set<BufferId> used_;
  double largestStep_ = 0;
  KernelCode result_;
};

} // namespace

KernelCode writeKernel(LoweredKernel kernel, MathLibrary library) {
  return KernelWriter(std::move(kernel), library).write();
}

} // namespace gradfuse::codegen
