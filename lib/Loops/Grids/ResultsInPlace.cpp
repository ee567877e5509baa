// Attention takes strides for its results, so a transpose or a Concat after it needs no copy.
#include "gradfuse/Loops/Grids.h"

#include <llvm/ADT/STLExtras.h>

namespace gradfuse::loops {
namespace {

/// For a view that shows each of `elements` positions once, the view that undoes it.
std::optional<StridedView> inverseOf(const StridedView &given, std::int64_t elements) {
  const StridedView view = coalesced(given);
  Ints order = axisRange(0, std::ssize(view.shape));
  llvm::stable_sort(order, [&](auto a, auto b) { return view.strides[a] > view.strides[b]; });
  StridedView sorted{{}, {}, view.offset}, inverse;
  for (const std::int64_t axis : order) {
    sorted.shape.push_back(view.shape[axis]);
    sorted.strides.push_back(view.strides[axis]);
    inverse.strides.push_back(stridesOf(view.shape)[axis]);
  }
  inverse.shape = sorted.shape;
  return isIdentity(sorted, elements) ? std::optional(inverse) : std::nullopt;
}

/// Where the job puts the elements of `result`, if it does nothing but move them all.
std::optional<StridedView> destinationOf(const LoweredKernel &kernel, const Job &job,
                                         const BufferView &result) {
  if (job.kind != Job::Kind::Store || job.after || job.overwrites)
    return std::nullopt;
  const Term *term = &kernel.terms[job.value];
  std::optional<StridedView> view = result.view;
  if (term->kind == Term::Kind::View) {
    const auto inverse = inverseOf(term->view, kernel.buffers[result.buffer].elements);
    view = inverse ? composed(*view, *inverse) : std::nullopt;
    term = &kernel.terms[term->operands.front()];
  }
  return view && term->kind == Term::Kind::Load ? composed(*view, job.place) : std::nullopt;
}

Job *onlyReaderOf(LoweredKernel &kernel, BufferId buffer) {
  llvm::SmallVector<Job *> readers;
  for (Job &job : kernel.jobs)
    if (llvm::is_contained(operandsOf(kernel, job), buffer))
      readers.push_back(&job);
  return readers.size() == 1 && !kernel.buffers[buffer].argument ? readers.front() : nullptr;
}

} // namespace

void writeResultsInPlace(LoweredKernel &kernel, bool (*suits)(const StridedView &place)) {
  for (JobId id = 0; id < kernel.jobs.size(); ++id) {
    Job &job = kernel.jobs[id];
    auto *call =
        job.kind == Job::Kind::Call ? std::get_if<AttentionCall>(&kernel.calls[job.call]) : nullptr;
    if (call == nullptr)
      continue;
    llvm::SmallVector<BufferView *> results{&call->result};
    if (call->backward)
      results.append({&call->backward->dk, &call->backward->dv});
    for (BufferView *result : results) {
      Job *copy = onlyReaderOf(kernel, result->buffer);
      const auto place = copy != nullptr ? destinationOf(kernel, *copy, *result) : std::nullopt;
      if (!place || !suits(*place))
        continue;
      *result = {copy->target, *place};
      kernel.buffers[copy->target].writers.push_back(id);
      copy->place = denseView({0});
    }
    job.target = call->result.buffer;
  }
}

} // namespace gradfuse::loops
