#include "gradfuse/Support/Parallel.h"

#include <llvm/Support/Threading.h>

#include <algorithm>
#include <atomic>
#include <exception>
#include <future>
#include <vector>

namespace gradfuse {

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
  const std::size_t cores = llvm::hardware_concurrency().compute_thread_count();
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
