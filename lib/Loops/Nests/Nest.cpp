// A nest starts as one flat loop, which is split only where a view needs it.
#include "gradfuse/Loops/Nest.h"

#include <llvm/ADT/STLExtras.h>

#include <map>

namespace gradfuse::loops {
namespace {

/// One attempt to build a nest with the given loops. It stops at the first view that needs a split
/// or is not affine.
class NestBuilder {
public:
  NestBuilder(const LoweredKernel &kernel, const Ints &sizes) : nest{sizes}, kernel_(kernel) {}

  bool addJobs(llvm::ArrayRef<JobId> jobs) {
    const Access flat{stridesOf(nest.sizes)};
    for (const JobId id : jobs) {
      const std::optional<Access> place = through(flat, kernel_.jobs[id].place, std::nullopt);
      if (!place)
        return false;
      nest.writes.push_back({kernel_.jobs[id], *place});
    }
    return llvm::all_of(nest.writes, [&](NestWrite &write) {
      return resolve(write.job.value, flat) && resolveAll(write.job.indices, flat);
    });
  }

  Nest nest;
  std::optional<Split> neededSplit;
  std::optional<TermId> culprit;

private:
  std::optional<Access> through(const Access &access, const StridedView &view,
                                std::optional<TermId> owner) {
    const auto outcome = throughView(nest.sizes, access, view);
    if (const auto *result = std::get_if<Access>(&outcome))
      return *result;
    if (const auto *split = std::get_if<Split>(&outcome))
      neededSplit = *split;
    culprit = owner;
    return std::nullopt;
  }

  bool resolveAll(Indices &indices, const Access &access) {
    return llvm::all_of(indices, [&](Index &index) { return resolve(index.term, access); });
  }

  /// Replaces a term's id by the position in the nest of the term's value at the access.
  bool resolve(TermId &id, const Access &access) {
    const Term &term = kernel_.terms[id];
    if (term.kind == Term::Kind::View) {
      const std::optional<Access> below = through(access, term.view, id);
      id = term.operands[0];
      return below && resolve(id, *below);
    }
    const auto key = std::tuple(id, access.offset, access.strides);
    if (const auto known = known_.find(key); known != known_.end()) {
      id = known->second;
      return true;
    }
    NestValue value{term, access};
    if (term.kind == Term::Kind::Lookup) {
      const std::optional<Access> place = through(access, term.view, id);
      if (!place || !resolveAll(value.term.indices, access))
        return false;
      value.access = *place;
    } else if (term.kind == Term::Kind::Map || term.kind == Term::Kind::Splat) {
      value.access = {Ints(nest.sizes.size(), 0)};
    }
    for (TermId &operand : value.term.operands)
      if (!resolve(operand, access))
        return false;
    id = known_[key] = nest.values.size();
    nest.values.push_back(std::move(value));
    return true;
  }

  const LoweredKernel &kernel_;
  std::map<std::tuple<TermId, std::int64_t, Ints>, std::size_t> known_;
};

} // namespace

std::variant<Nest, NoNest> buildNest(const LoweredKernel &kernel, llvm::ArrayRef<JobId> jobs) {
  const std::int64_t extent = elementCount(kernel.jobs[jobs.front()].place.shape);
  Ints sizes(extent > 1 ? 1 : 0, extent);
  while (true) {
    NestBuilder builder(kernel, sizes);
    if (builder.addJobs(jobs))
      return std::move(builder.nest);
    if (!builder.neededSplit)
      return NoNest{builder.culprit};
    splitSizes(sizes, *builder.neededSplit);
  }
}

std::vector<Nest> nestsOf(const LoweredKernel &kernel, llvm::ArrayRef<JobId> jobs) {
  std::vector<Nest> nests;
  if (auto together = buildNest(kernel, jobs); std::holds_alternative<Nest>(together))
    nests.push_back(std::get<Nest>(std::move(together)));
  else
    for (const JobId job : jobs)
      nests.push_back(std::get<Nest>(buildNest(kernel, job)));
  return nests;
}

void Nest::split(Split split) {
  splitSizes(sizes, split);
  for (NestValue &value : values)
    splitAccess(value.access, split);
  for (NestWrite &write : writes)
    splitAccess(write.access, split);
  for (std::size_t &loop : rowLoops)
    loop += loop > split.dim ? 1 : 0;
}

std::vector<bool> Nest::varyingAlong(std::size_t loop) const {
  std::vector<bool> varies;
  for (const NestValue &value : values)
    varies.push_back(value.access.strides[loop] != 0 ||
                     llvm::any_of(value.term.operands,
                                  [&](TermId operand) -> bool { return varies[operand]; }) ||
                     llvm::any_of(value.term.indices,
                                  [&](const Index &index) -> bool { return varies[index.term]; }));
  return varies;
}

std::vector<bool> Nest::withOperands(std::vector<bool> chosen) const {
  for (std::size_t id = values.size(); id-- > 0;) {
    if (!chosen[id])
      continue;
    for (const TermId operand : values[id].term.operands)
      chosen[operand] = true;
    for (const Index &index : values[id].term.indices)
      chosen[index.term] = true;
  }
  return chosen;
}

double Nest::operations() const {
  const auto maps = llvm::count_if(
      values, [](const NestValue &value) { return value.term.kind == Term::Kind::Map; });
  const auto joins =
      llvm::count_if(writes, [](const NestWrite &write) { return write.job.combine.has_value(); });
  return static_cast<double>(maps + joins) * static_cast<double>(elementCount(sizes));
}

bool Nest::isSharedByRows(const NestWrite &write) const {
  return write.job.kind == Job::Kind::Reduce &&
         llvm::any_of(rowLoops, [&](std::size_t loop) { return write.access.strides[loop] == 0; });
}

} // namespace gradfuse::loops
