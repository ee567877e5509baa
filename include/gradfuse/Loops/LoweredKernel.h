// A kernel between the IR and its loops: buffers, terms over them, and jobs that write them.
// Loops.h defines these words.
#pragma once

#include "gradfuse/Loops/LibraryCall.h"

#include <deque>
#include <vector>

namespace gradfuse::loops {

using TermId = std::size_t;
using JobId = std::size_t;
using CallId = std::size_t;

struct Buffer {
  DType dtype = DType::Float32;
  std::int64_t elements = 0;
  /// The buffer's position among the kernel's arguments; none for scratch memory.
  std::optional<std::size_t> argument{};
  /// The jobs that must be done before the buffer is read.
  std::vector<JobId> writers{};

  std::int64_t bytes() const { return elements * static_cast<std::int64_t>(byteWidth(dtype)); }
};

/// A coordinate that comes from data, as in a gather. It is checked against `size`, counts from
/// the end if it is negative, and moves the position by `stride` for each unit.
struct Index {
  TermId term;
  std::int64_t size, stride;
};
using Indices = llvm::SmallVector<Index, 1>;

struct Term {
  /// What element i of the term is.
  enum class Kind : std::uint8_t {
    Load,     ///< Element i of `buffer`.
    Splat,    ///< The number `real` if the dtype is a float, and else `whole`.
    Position, ///< The number i itself.
    Map,      ///< `op` of element i of each operand.
    View,     ///< The element of the only operand at position i of `view`.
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
  /// The length of the longest chain of terms below this one.
  int depth = 0;
  /// Whether this term or one below it is a Map or a Lookup, so that repeating it costs work.
  bool computes = false;

  bool readsBuffer() const { return kind == Kind::Load || kind == Kind::Lookup; }
};

/// The term for a literal whose elements are all equal.
Term splatTerm(const Literal &value);
/// The scalar that a reduction with Add, Mul, Maximum or Minimum starts from.
Literal neutralOf(Op combine, DType dtype);

struct Job {
  /// How the job writes `target`. Element i of `value` goes to position i of `place`.
  enum class Kind : std::uint8_t {
    Store,  ///< No two elements share a position.
    Reduce, ///< `combine` joins the elements that share a position.
    Update, ///< In order, each element replaces what is there, or is joined to it by `combine`.
    Call,   ///< The library call `call` writes the target; there is no value and no place.
  };
  Kind kind = Kind::Store;
  BufferId target = 0;
  TermId value = 0;
  StridedView place{};
  std::optional<Op> combine{};
  /// The coordinates that move each position of a scatter's Update.
  Indices indices{};
  /// The job that gives the target its first content, and so must run before this one.
  std::optional<JobId> after{};
  /// Whether the target is an input. Terms that load it mean the value from before this job.
  bool overwrites = false;
  CallId call = 0;
};

/// The ids above are positions in these lists. References stay valid while the lists grow.
struct LoweredKernel {
  BufferId addBuffer(DType dtype, std::int64_t elements);
  TermId addTerm(Term term);
  JobId addJob(Job job);
  /// Adds the job that has the library write `target`, and whatever else the call writes.
  JobId addCall(BufferId target, LibraryCall call);
  TermId load(BufferId buffer);
  /// Returns a buffer that holds the term. Unless the term is a Load already, a new job stores it,
  /// and it becomes a Load for all its users.
  BufferId materialize(TermId term);

  std::deque<Buffer> buffers;
  std::deque<Term> terms;
  std::deque<Job> jobs;
  std::deque<LibraryCall> calls;
  /// The arithmetic of the products and convolutions, as their definitions count it.
  double productFlops = 0;
  /// Whether the device has so many threads that arithmetic is cheap, and a pass over memory dear.
  bool hasManyThreads = false;
};

/// The buffers that the job reads, and those that a call writes.
llvm::SmallVector<BufferId> operandsOf(const LoweredKernel &kernel, const Job &job);
llvm::SmallVector<BufferId> resultsOf(const LoweredKernel &kernel, const Job &call);

} // namespace gradfuse::loops
