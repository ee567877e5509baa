#include "Ranks/Cores.h"

#include "gradfuse/Support/Parallel.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <sched.h>
#include <unistd.h>

namespace gradfuse {

static cpu_set_t cpusOf(pid_t process) {
  cpu_set_t cpus{};
  ::sched_getaffinity(process, sizeof cpus, &cpus);
  return cpus;
}

unsigned threadsOfRank(unsigned chosen, const Ranks &ranks, const Diagnostics &diagnostics) {
  if (ranks.count() == 1)
    return chosen;
  const cpu_set_t own = cpusOf(0), launchers = cpusOf(::getppid());
  const std::vector<cpu_set_t> all = ranks.gatherAll<cpu_set_t>(own, Ranks::Scope::Machine);
  if (chosen > 0 || std::getenv("OMP_NUM_THREADS") != nullptr)
    return chosen;
  cpu_set_t used{}, common{};
  int sharers = 0;
  for (const cpu_set_t &cpus : all) {
    CPU_OR(&used, &used, &cpus);
    CPU_AND(&common, &own, &cpus);
    sharers += CPU_COUNT(&common) > 0 ? 1 : 0;
  }
  // Open MPI gives each of two ranks a single core, unless it is told otherwise.
  if (CPU_COUNT(&used) < CPU_COUNT(&launchers))
    diagnostics.note(
        fmt::format("the launcher has bound this machine's ranks to {} of {} CPUs; with "
                    "`mpirun --bind-to none` they share all",
                    CPU_COUNT(&used), CPU_COUNT(&launchers)));
  auto threads = static_cast<unsigned>(CPU_COUNT(&own) / std::max(sharers, 1));
  if (const unsigned quota = cpuQuota(); quota > 0)
    threads = std::min<unsigned>(threads, quota / all.size());
  return std::max(threads, 1U);
}

} // namespace gradfuse
