#include "Kernel.h"

#include "Access.h"

#include <algorithm>

namespace gradfuse::codegen {

BufferId Kernel::addBuffer(DType dtype, std::int64_t elements) {
  buffers.push_back({dtype, elements});
  return buffers.size() - 1;
}

TermId Kernel::addTerm(Term term) {
  // Terms are walked by recursion, so a long chain is cut.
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

JobId Kernel::addJob(Job job) {
  if (!job.overwrites)
    buffers[job.target].writers.push_back(jobs.size());
  jobs.push_back(std::move(job));
  return jobs.size() - 1;
}

TermId Kernel::load(BufferId buffer) {
  return addTerm({.kind = Term::Kind::Load,
                  .dtype = buffers[buffer].dtype,
                  .elements = buffers[buffer].elements,
                  .buffer = buffer});
}

BufferId Kernel::materialize(TermId term) {
  if (terms[term].kind != Term::Kind::Load) {
    const TermId formula = load(addBuffer(terms[term].dtype, terms[term].elements));
    std::swap(terms[term], terms[formula]);
    addJob({.target = terms[term].buffer,
            .value = formula,
            .place = denseView({terms[term].elements})});
  }
  return terms[term].buffer;
}

std::string nameOf(BufferId buffer) { return "b" + std::to_string(buffer); }

} // namespace gradfuse::codegen
