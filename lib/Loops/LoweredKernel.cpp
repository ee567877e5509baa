#include "gradfuse/Loops/LoweredKernel.h"

#include "gradfuse/Loops/Access.h"

#include <llvm/ADT/DenseSet.h>
#include <llvm/ADT/STLExtras.h>

#include <algorithm>
#include <limits>

namespace gradfuse::loops {

Term splatTerm(const Literal &value) {
  Term term{
      .kind = Term::Kind::Splat, .dtype = value.type().dtype, .elements = value.type().elements()};
  if (term.elements > 0) {
    term.real = value.doubleAt(0);
    term.whole = value.integerAt(0);
  }
  return term;
}

Literal neutralOf(Op combine, DType dtype) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  if (combine == Op::Add || combine == Op::Mul)
    return Literal::splat(dtype, {}, combine == Op::Mul ? 1 : 0);
  const bool lowest = combine == Op::Maximum;
  if (isFloat(dtype))
    return Literal::splat(dtype, {}, lowest ? -infinity : infinity);
  if (dtype == DType::Bool || isUnsigned(dtype))
    return Literal::splat(dtype, {}, lowest ? 0 : infinity);
  const std::int64_t most = INT64_MAX >> (64 - 8 * byteWidth(dtype));
  return Literal::ofIntegers(dtype, {}, lowest ? -most - 1 : most);
}

BufferId LoweredKernel::addBuffer(DType dtype, std::int64_t elements) {
  buffers.push_back({dtype, elements});
  return buffers.size() - 1;
}

TermId LoweredKernel::addTerm(Term term) {
  // Terms are walked by recursion, so a long chain is cut by storing its middle in a buffer.
  constexpr int deepest = 200;
  llvm::SmallVector<TermId> below(term.operands.begin(), term.operands.end());
  for (const Index &index : term.indices)
    below.push_back(index.term);
  term.computes = term.kind == Term::Kind::Map || term.kind == Term::Kind::Lookup;
  for (const TermId operand : below) {
    if (terms[operand].depth >= deepest)
      materialize(operand);
    term.depth = std::max(term.depth, terms[operand].depth + 1);
    term.computes |= terms[operand].computes;
  }
  terms.push_back(std::move(term));
  return terms.size() - 1;
}

JobId LoweredKernel::addJob(Job job) {
  if (!job.overwrites)
    buffers[job.target].writers.push_back(jobs.size());
  jobs.push_back(std::move(job));
  return jobs.size() - 1;
}

JobId LoweredKernel::addCall(BufferId target, LibraryCall call) {
  calls.push_back(std::move(call));
  const JobId job = addJob({.kind = Job::Kind::Call, .target = target, .call = calls.size() - 1});
  for (const BufferId result : resultsOf(*this, jobs[job]))
    if (result != target)
      buffers[result].writers.push_back(job);
  return job;
}

TermId LoweredKernel::load(BufferId buffer) {
  return addTerm({.kind = Term::Kind::Load,
                  .dtype = buffers[buffer].dtype,
                  .elements = buffers[buffer].elements,
                  .buffer = buffer});
}

BufferId LoweredKernel::materialize(TermId term) {
  if (terms[term].kind != Term::Kind::Load) {
    const TermId formula = load(addBuffer(terms[term].dtype, terms[term].elements));
    std::swap(terms[term], terms[formula]);
    addJob({.target = terms[term].buffer,
            .value = formula,
            .place = denseView({terms[term].elements})});
  }
  return terms[term].buffer;
}

llvm::SmallVector<BufferId> operandsOf(const LoweredKernel &kernel, const Job &job) {
  llvm::SmallVector<BufferId> buffers;
  std::vector<TermId> work;
  if (job.kind == Job::Kind::Call)
    buffers = operandsOf(kernel.calls[job.call]);
  else
    work.push_back(job.value);
  for (const Index &index : job.indices)
    work.push_back(index.term);
  for (llvm::DenseSet<TermId> seen; !work.empty();) {
    const TermId id = work.back();
    work.pop_back();
    if (!seen.insert(id).second)
      continue;
    const Term &term = kernel.terms[id];
    if (term.readsBuffer())
      buffers.push_back(term.buffer);
    llvm::append_range(work, term.operands);
    for (const Index &index : term.indices)
      work.push_back(index.term);
  }
  return buffers;
}

llvm::SmallVector<BufferId> resultsOf(const LoweredKernel &kernel, const Job &call) {
  llvm::SmallVector<BufferId> buffers{call.target};
  if (const auto *attention = std::get_if<AttentionCall>(&kernel.calls[call.call])) {
    if (attention->backward)
      buffers.append({attention->backward->dk.buffer, attention->backward->dv.buffer});
    else if (attention->sums)
      buffers.push_back(*attention->sums);
  }
  return buffers;
}

} // namespace gradfuse::loops
