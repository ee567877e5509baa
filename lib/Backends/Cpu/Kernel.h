// A kernel between the IR and C: flat buffers, lazy terms over them, and jobs that write them.
//
// A term says how to get element i of a flat array, and costs nothing until a job needs it. So
// elementwise ops, broadcasts, transposes, slices and windows all melt into the loops of the jobs.
#pragma once

#include "gradfuse/IR/Op.h"
#include "gradfuse/Tensor/Strided.h"

#include <deque>
#include <optional>
#include <string>
#include <vector>

namespace gradfuse::codegen {

using TermId = std::size_t;
using BufferId = std::size_t;
using JobId = std::size_t;

struct Buffer {
  DType dtype = DType::Float32;
  std::int64_t elements = 0;
  /// Its place among the kernel's arguments. Without one it is scratch memory.
  std::optional<std::size_t> argument{};
  /// What must be done before it is read.
  std::vector<JobId> writers{};
};

/// A coordinate that comes from data. It is checked against `size`, and may count from the end.
struct Index {
  TermId term;
  std::int64_t size, stride;
};
using Indices = llvm::SmallVector<Index, 1>;

struct Term {
  enum class Kind : std::uint8_t {
    Load,     ///< Element i of `buffer`.
    Splat,    ///< `real` or `whole`, by the dtype.
    Position, ///< i itself.
    Map,      ///< `op` of element i of each operand.
    View,     ///< The element of the one operand at position i of `view`.
    Lookup,   ///< The element of `buffer` at position i of `view`, moved on by `indices`.
  };
  Kind kind = Kind::Splat;
  DType dtype = DType::Float32;
  std::int64_t elements = 0;
  Op op = Op::Constant;
  llvm::SmallVector<TermId, 3> operands{};
  BufferId buffer = 0;
  StridedView view{};
  Indices indices{};
  double real = 0;
  std::int64_t whole = 0;
  /// The longest chain of terms below it, and whether there is arithmetic among them.
  int depth = 0;
  bool computes = false;

  bool readsBuffer() const { return kind == Kind::Load || kind == Kind::Lookup; }
};

struct Job {
  enum class Kind : std::uint8_t {
    Store,  ///< Each element of `value` goes to a position of `place` that it has to itself.
    Reduce, ///< `combine` joins the elements that share a position of `place`.
    Update, ///< Each element is joined with, or replaces, what is there. `indices` move the place.
    Call,   ///< The C statement `code`, which reads `reads`.
  };
  Kind kind = Kind::Store;
  BufferId target = 0;
  TermId value = 0;
  StridedView place{};
  std::optional<Op> combine{};
  Indices indices{};
  /// The job that gives the target its first content.
  std::optional<JobId> after{};
  /// The target is an input, whose old value the kernel's terms mean.
  bool overwrites = false;
  std::string code{};
  std::vector<BufferId> reads{};
};

struct Kernel {
  BufferId addBuffer(DType dtype, std::int64_t elements);
  TermId addTerm(Term term);
  JobId addJob(Job job);
  TermId load(BufferId buffer);
  /// Has a job write the term to a buffer, unless it is one, and makes it a Load of that.
  BufferId materialize(TermId term);

  std::deque<Buffer> buffers;
  std::deque<Term> terms;
  std::deque<Job> jobs;
  /// Of products and convolutions, as their definitions count them.
  double flops = 0;
};

/// The name of the buffer's pointer in C.
std::string nameOf(BufferId buffer);

} // namespace gradfuse::codegen
