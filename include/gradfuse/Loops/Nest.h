// Jobs as nested loops. Loops.h defines the words.
#pragma once

#include "gradfuse/Loops/Access.h"
#include "gradfuse/Loops/LoweredKernel.h"

namespace gradfuse::loops {

/// A term as one turn of the loops computes it. Views are folded into `access`, so it is never a
/// View. Its operands and indices are positions in Nest::values.
struct NestValue {
  Term term;
  Access access;
};

/// A job as one turn of the loops does it. Its value and indices are positions in Nest::values.
struct NestWrite {
  Job job;
  Access access;
};

struct Nest {
  /// The number of turns of each loop, which is always above 1. A loop's id is its position here.
  Ints sizes;
  /// Operands come before their users.
  std::vector<NestValue> values{};
  std::vector<NestWrite> writes{};

  // The order of the loops, which arrangeLoops() or arrangeGrids() fills in.

  /// The loops that make up the row number, and those inside a row. Both are outermost first.
  llvm::SmallVector<std::size_t> rowLoops{}, innerLoops{};
  /// The inner loop that moves a whole vector at a time; none in a scalar nest.
  std::optional<std::size_t> vectorLoop{};

  void split(Split split);
  /// For each value, whether it changes along the loop.
  std::vector<bool> varyingAlong(std::size_t loop) const;
  /// For each value, whether it is one of these or goes into one.
  std::vector<bool> withOperands(std::vector<bool> chosen) const;
  /// The arithmetic of all turns.
  double operations() const;
  /// Whether the write is a reduction in which several rows add to one element.
  bool isSharedByRows(const NestWrite &write) const;
};

/// Why some jobs have no common nest.
struct NoNest {
  /// The View or Lookup whose positions are not affine; none if it is the place of a job.
  std::optional<TermId> culprit;
};

/// Builds one nest for all the jobs, which must have equally many elements.
std::variant<Nest, NoNest> buildNest(const LoweredKernel &kernel, llvm::ArrayRef<JobId> jobs);
/// One nest for all the jobs, or else one for each. Each job alone must have a nest.
std::vector<Nest> nestsOf(const LoweredKernel &kernel, llvm::ArrayRef<JobId> jobs);

} // namespace gradfuse::loops
