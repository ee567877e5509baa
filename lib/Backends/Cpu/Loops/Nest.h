// The jobs of a kernel as loop nests, in an order, and grouped where they can share their rows.
#pragma once

#include "Access.h"
#include "Kernel.h"

namespace gradfuse::codegen {

/// A term at one access. It is no View, and its operands and indices name values of the nest.
struct Value {
  Term term;
  Access access;
};

/// A job's write. `value` and `indices` name values of the nest.
struct Write {
  Job job;
  Access access;
};

struct Nest {
  /// Of each loop; all are above 1.
  Ints sizes;
  /// Operands come before their users.
  std::vector<Value> values{};
  std::vector<Write> writes{};

  /// The loops that make up the row number, and inside them the others, outermost first.
  llvm::SmallVector<std::size_t> rowLoops{}, innerLoops{};
  /// The inner loop that moves a vector at a time.
  std::optional<std::size_t> vectorLoop{};

  void split(Split split);
  /// For each value, whether it changes along the loop.
  std::vector<bool> varyingAlong(std::size_t loop) const;
  /// Whether the write is a reduction to which several rows add.
  bool isSharedByRows(const Write &write) const;
};

/// The one nest that does the jobs, which have equally many elements; or else the view that is not
/// affine in it, if the jobs' own places are not the reason.
std::variant<Nest, std::optional<TermId>> buildNest(const Kernel &kernel,
                                                    llvm::ArrayRef<JobId> jobs);

/// A C statement, or nests. For each row, one nest after the other does its part of that row, so
/// that the row stays in cache.
struct Stage {
  std::optional<JobId> call{};
  std::vector<Nest> nests{};
  std::int64_t rows = 1;
  bool isParallel = false;
  /// Whether the rows are those of a reduction, which later nests may follow.
  bool isOpen = false;
};

/// Orders the loops of the nest. It joins the last stage if it can, and else begins one.
void appendNest(const Kernel &kernel, Nest nest, std::vector<Stage> &stages);

/// Does the jobs that the kernel's arguments need. May add buffers and jobs.
std::vector<Stage> scheduleJobs(Kernel &kernel);

struct KernelCode {
  /// The statements of a function of `context` and `arguments`.
  std::string body;
  std::int64_t scratchBytes = 0;
  double flops = 0;
};

KernelCode writeKernel(Kernel kernel);

} // namespace gradfuse::codegen
