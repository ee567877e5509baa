// Orders the jobs so that as many as possible share a pass over the data: small jobs go first,
// so that many large ones are ready at once, and whatever overwrites an input goes last.
#include "gradfuse/Loops/Loops.h"

#include "gradfuse/Support/Error.h"

#include <llvm/ADT/STLExtras.h>

#include <map>
#include <set>

namespace gradfuse::loops {
namespace {

class Scheduler {
public:
  explicit Scheduler(LoweredKernel &kernel) : kernel_(kernel) {}

  std::vector<Task> run() && {
    makeAffine();
    findPending();
    while (!pending_.empty()) {
      const std::vector<JobId> jobs = nextJobs();
      if (kernel_.jobs[jobs.front()].overwrites) {
        overwriteInputs();
        continue;
      }
      if (kernel_.jobs[jobs.front()].kind == Job::Kind::Call)
        tasks_.emplace_back(jobs.front());
      else
        for (Nest &nest : nestsOf(kernel_, jobs))
          tasks_.emplace_back(std::move(nest));
      for (const JobId job : jobs)
        finish(job);
    }
    return std::move(tasks_);
  }

private:
  /// The number of elements that the job's loops visit; zero for a call.
  std::int64_t extentOf(JobId id) const {
    const Job &job = kernel_.jobs[id];
    return job.kind == Job::Kind::Call ? 0 : elementCount(job.place.shape);
  }

  /// Stores each view whose positions are not affine, so that every job alone has a nest.
  void makeAffine() {
    for (JobId job = 0; job < kernel_.jobs.size(); ++job) {
      while (extentOf(job) > 0) {
        const auto outcome = buildNest(kernel_, job);
        if (std::holds_alternative<Nest>(outcome))
          break;
        const auto &culprit = std::get<NoNest>(outcome).culprit;
        ensure(culprit.has_value(), "a job's own place is affine");
        kernel_.materialize(*culprit);
      }
    }
  }

  std::set<JobId> prerequisitesOf(const Job &job) const {
    std::set<JobId> jobs;
    if (job.after)
      jobs.insert(*job.after);
    for (const BufferId buffer : operandsOf(kernel_, job))
      jobs.insert(kernel_.buffers[buffer].writers.begin(), kernel_.buffers[buffer].writers.end());
    return jobs;
  }

  /// Collects the jobs that write arguments, and all that those need.
  void findPending() {
    std::vector<JobId> work;
    for (JobId job = 0; job < kernel_.jobs.size(); ++job)
      if (kernel_.buffers[kernel_.jobs[job].target].argument)
        work.push_back(job);
    // A call may write further buffers besides its target.
    for (const Buffer &buffer : kernel_.buffers)
      if (buffer.argument)
        llvm::append_range(work, buffer.writers);
    while (!work.empty()) {
      const JobId job = work.back();
      work.pop_back();
      if (pending_.contains(job) ||
          (extentOf(job) == 0 && kernel_.jobs[job].kind != Job::Kind::Call))
        continue;
      const std::set<JobId> &before = pending_[job] = prerequisitesOf(kernel_.jobs[job]);
      awaited_.insert(before.begin(), before.end());
      llvm::append_range(work, before);
    }
  }

  /// Whether a product reads the buffer. Its job keeps a nest of its own, which can be a prologue.
  bool isFactor(BufferId buffer) const {
    return llvm::any_of(kernel_.calls, [&](const LibraryCall &call) {
      return std::holds_alternative<ProductCall>(call) &&
             llvm::is_contained(operandsOf(call), buffer);
    });
  }

  /// The most urgent job that is ready, together with the ready jobs that may share its nest.
  std::vector<JobId> nextJobs() const {
    std::vector<JobId> ready;
    for (const auto &[job, before] : pending_)
      if (llvm::none_of(before, [&](JobId other) { return pending_.contains(other); }))
        ready.push_back(job);
    const auto priority = [&](JobId job) {
      const bool isAwaited = awaited_.contains(job);
      return std::tuple(kernel_.jobs[job].overwrites, !isAwaited,
                        isAwaited ? extentOf(job) : -extentOf(job));
    };
    const JobId first = *std::min_element(
        ready.begin(), ready.end(), [&](JobId a, JobId b) { return priority(a) < priority(b); });
    const auto canShare = [&](JobId id) {
      const Job &job = kernel_.jobs[id];
      return !job.overwrites && !isFactor(job.target) &&
             (job.kind == Job::Kind::Store || job.kind == Job::Kind::Reduce);
    };
    if (!canShare(first))
      return {first};
    llvm::erase_if(ready,
                   [&](JobId job) { return !canShare(job) || extentOf(job) != extentOf(first); });
    return ready;
  }

  /// Marks the job as done. If it stored a whole term, later jobs load that and do not compute it.
  void finish(JobId id) {
    pending_.erase(id);
    const Job &job = kernel_.jobs[id];
    if (job.kind == Job::Kind::Store && kernel_.terms[job.value].computes &&
        kernel_.buffers[job.target].writers.size() == 1 &&
        isIdentity(job.place, kernel_.buffers[job.target].elements)) {
      const TermId stored = kernel_.load(job.target);
      kernel_.terms[job.value] = kernel_.terms[stored];
    }
  }

  std::vector<Nest> nestsOfPending() const {
    std::map<std::int64_t, std::vector<JobId>> byExtent;
    for (const auto &entry : pending_)
      byExtent[extentOf(entry.first)].push_back(entry.first);
    std::vector<Nest> nests;
    for (const auto &entry : byExtent)
      llvm::append_range(nests, nestsOf(kernel_, entry.second));
    return nests;
  }

  /// Whether a nest would read an element after it was overwritten.
  static bool losesOldValues(const std::vector<Nest> &nests) {
    for (std::size_t writer = 0; writer < nests.size(); ++writer)
      for (const NestWrite &write : nests[writer].writes)
        for (std::size_t reader = writer; reader < nests.size(); ++reader)
          for (const auto &[term, access] : nests[reader].values)
            if (term.buffer == write.job.target &&
                (term.kind == Term::Kind::Lookup ||
                 (term.kind == Term::Kind::Load && (reader > writer || access != write.access))))
              return true;
    return false;
  }

  /// Does the pending jobs, which all overwrite inputs. If one of them would destroy what another
  /// still reads, all new values go to scratch memory first.
  void overwriteInputs() {
    if (losesOldValues(nestsOfPending())) {
      for (const auto &entry : pending_) {
        Job &job = kernel_.jobs[entry.first];
        const BufferId copy =
            kernel_.addBuffer(kernel_.terms[job.value].dtype, extentOf(entry.first));
        const JobId save = kernel_.addJob({.target = copy, .value = job.value, .place = job.place});
        tasks_.emplace_back(std::move(nestsOf(kernel_, save).front()));
        job.value = kernel_.load(copy);
      }
    }
    for (Nest &nest : nestsOfPending())
      tasks_.emplace_back(std::move(nest));
    pending_.clear();
  }

  LoweredKernel &kernel_;
  /// The jobs that are still to do, and what each one needs first.
  std::map<JobId, std::set<JobId>> pending_;
  /// The jobs that another job needs.
  std::set<JobId> awaited_;
  std::vector<Task> tasks_;
};

} // namespace

std::vector<Task> scheduleJobs(LoweredKernel &kernel) { return Scheduler(kernel).run(); }

} // namespace gradfuse::loops
