#pragma once

#include <llvm/ADT/STLFunctionalExtras.h>

#include <cstddef>
#include <string>

namespace gradfuse {

/// How many threads can run at once: the CPUs that the process may use, or fewer under the CPU
/// quota of a container.
unsigned usableCores();

/// The CPUs' worth of time, rounded up, that the control groups of a process allow it; zero if they
/// set no limit. `groups` is the process's list of them, and `mount` is where their folders are.
unsigned cpuQuota(const std::string &groups = "/proc/self/cgroup",
                  const std::string &mount = "/sys/fs/cgroup");

/// Calls `work` with each index below `count`, on at most `threads` threads; zero means one for
/// each core. Once all have ended, passes on the exception of the lowest index that threw one.
void forEachInParallel(std::size_t count, unsigned threads,
                       llvm::function_ref<void(std::size_t)> work);

} // namespace gradfuse
