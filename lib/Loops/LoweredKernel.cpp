#include "gradfuse/Loops/LoweredKernel.h"

#include "gradfuse/Loops/Access.h"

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
  return addJob({.kind = Job::Kind::Call, .target = target, .call = calls.size() - 1});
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

} // namespace gradfuse::loops
