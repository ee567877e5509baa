#include "gradfuse/Support/Parallel.h"

#include <llvm/ADT/StringRef.h>
#include <llvm/ADT/Twine.h>
#include <llvm/Support/Threading.h>

#include <algorithm>
#include <atomic>
#include <exception>
#include <fstream>
#include <future>
#include <vector>

namespace gradfuse {

/// Version 2 of control groups has the quota and the period in one file, and version 1 in two.
static unsigned quotaOfGroup(const std::string &folder) {
  std::int64_t quota = 0, period = 0;
  if (!(std::ifstream(folder + "/cpu.max") >> quota >> period)) {
    std::ifstream(folder + "/cpu.cfs_quota_us") >> quota;
    std::ifstream(folder + "/cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? (quota + period - 1) / period : 0;
}

unsigned cpuQuota(const std::string &groups, const std::string &mount) {
  unsigned least = 0;
  std::ifstream list(groups);
  for (std::string line; std::getline(list, line);) {
    auto [controllers, group] = llvm::StringRef(line).split(':').second.split(':');
    if (!controllers.empty() && ("," + controllers + ",").str().find(",cpu,") == std::string::npos)
      continue;
    // Each group above limits the process too, and a container sees its own group as the top one.
    for (;; group = group.take_front(group.rfind('/'))) {
      const unsigned quota =
          quotaOfGroup(mount + (controllers.empty() ? "" : "/cpu") + group.str());
      if (quota > 0 && (least == 0 || quota < least))
        least = quota;
      if (!group.contains('/'))
        break;
    }
  }
  return least;
}

unsigned usableCores() {
  const unsigned cores = llvm::hardware_concurrency().compute_thread_count(), quota = cpuQuota();
  return quota > 0 ? std::min(cores, quota) : cores;
}

void forEachInParallel(std::size_t count, unsigned threads,
                       llvm::function_ref<void(std::size_t)> work) {
  std::vector<std::exception_ptr> failures(count);
  std::atomic<std::size_t> next = 0;
  const auto workOff = [&] {
    for (std::size_t index = next++; index < count; index = next++) {
      try {
        work(index);
      } catch (...) {
        failures[index] = std::current_exception();
        next = count;
      }
    }
  };
  const std::size_t cores = count > 1 ? usableCores() : 1;
  const std::size_t workers = std::min({count, cores, threads > 0 ? threads : cores});
  // If the system has no thread to spare, a helper is deferred and finds nothing left to do.
  std::vector<std::future<void>> helpers;
  while (helpers.size() + 1 < workers)
    helpers.push_back(std::async(std::launch::async | std::launch::deferred, workOff));
  workOff();
  for (std::future<void> &helper : helpers)
    helper.get();
  for (const std::exception_ptr &failure : failures)
    if (failure)
      std::rethrow_exception(failure);
}

} // namespace gradfuse
