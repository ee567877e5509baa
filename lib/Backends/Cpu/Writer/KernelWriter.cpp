// The body of a kernel's function: its pointers, then its phases.
//
// Where several rows add to one total, the rows are cut into a fixed number of parts, each with
// totals of its own, and a last nest joins those. So no result depends on the number of threads.
#include "Writer/KernelWriter.h"

#include "Facts.h"
#include "Writer/Calls.h"
#include "Writer/Formulas.h"
#include "Writer/NestWriter.h"

#include <llvm/ADT/STLExtras.h>

#include <algorithm>
#include <bit>
#include <set>

namespace gradfuse::codegen {
namespace {

using loops::Buffer, loops::BufferId, loops::Job, loops::JobId, loops::LoweredKernel, loops::Nest,
    loops::NestValue, loops::NestWrite, loops::Phase, loops::Term;

class KernelWriter {
public:
  explicit KernelWriter(LoweredKernel kernel) : kernel_(std::move(kernel)) {}

  KernelCode write() && {
    writeTasks(scheduleJobs(kernel_));
    CodeText pointers;
    std::int64_t scratchBytes = 0;
    for (const BufferId id : used_) {
      const Buffer &buffer = kernel_.buffers[id];
      const std::string place = buffer.argument
                                    ? fmt::format("arguments[{}]", *buffer.argument)
                                    : fmt::format("gf_scratch(context, {})", scratchBytes);
      pointers.line("GF_UNUSED {} *const {} = {};", storageType(buffer.dtype), pointerName(id),
                    place);
      if (!buffer.argument)
        scratchBytes += cpuFacts.allocationBytes(bytesOf(buffer));
    }
    return {pointers.text + code_.text, scratchBytes,
            kernel_.productFlops > 0 ? kernel_.productFlops : flops_};
  }

private:
  static std::int64_t bytesOf(const Buffer &buffer) {
    return buffer.elements * static_cast<std::int64_t>(byteWidth(buffer.dtype));
  }

  void writeTasks(std::vector<loops::Task> tasks) {
    for (Phase &phase : arrangeLoops(kernel_, std::move(tasks), vectorsInC))
      writePhase(phase);
  }

  void writePhase(Phase &phase) {
    if (phase.call) {
      const Job &job = kernel_.jobs[*phase.call];
      used_.insert(job.target);
      for (const BufferId operand : operandsOf(kernel_.calls[job.call]))
        used_.insert(operand);
      code_.line("{}", callStatement(kernel_, job));
      return;
    }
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
    }
    writeRows(phase, parts);
    for (const JobId join : joins)
      writeTasks({std::get<Nest>(buildNest(kernel_, join))});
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
               neutralText(kernel_, reduction));
    code_.close();
  }

  /// Notes the buffers that the nest uses, and counts its arithmetic.
  void account(const Nest &nest) {
    double operations = 0;
    for (const NestValue &value : nest.values) {
      if (value.term.readsBuffer())
        used_.insert(value.term.buffer);
      operations += value.term.kind == Term::Kind::Map ? 1 : 0;
    }
    for (const NestWrite &write : nest.writes) {
      used_.insert(write.job.target);
      operations += write.job.combine ? 1 : 0;
    }
    flops_ += operations * static_cast<double>(elementCount(nest.sizes));
  }

  LoweredKernel kernel_;
  CodeText code_;
  std::set<BufferId> used_;
  double flops_ = 0;
};

} // namespace

KernelCode writeKernel(LoweredKernel kernel) { return KernelWriter(std::move(kernel)).write(); }

} // namespace gradfuse::codegen
