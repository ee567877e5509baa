#include "Native/OpenMpSetup.h"

#include "gradfuse/Support/Parallel.h"

#include <llvm/ADT/StringRef.h>

#include <cstdlib>

namespace gradfuse {

OpenMpSetup::OpenMpSetup(unsigned threads) {
  // A waiting thread of libgomp spins for milliseconds by default. On a busy machine that keeps
  // the thread that it waits for off the CPU, in every parallel loop.
  if (!std::getenv("OMP_WAIT_POLICY"))
    ::setenv("GOMP_SPINCOUNT", "30000", /*overwrite=*/0);

  // Generated code takes a number in this variable as chosen, whatever the CPU quota is.
  if (threads > 0)
    ::setenv("OMP_NUM_THREADS", std::to_string(threads).c_str(), /*overwrite=*/1);

  // Linux can leave two threads on one CPU for seconds, beside an idle one. Runs that take only
  // some CPUs stay free, or they would all take the same ones.
  if (::sched_getaffinity(0, sizeof cpus_, &cpus_) != 0)
    return;
  const char *asked = std::getenv("OMP_NUM_THREADS");
  if (threads == 0 && asked && llvm::StringRef(asked).getAsInteger(10, threads))
    return;
  if ((threads > 0 ? threads : usableCores()) == static_cast<unsigned>(CPU_COUNT(&cpus_)))
    ::setenv("OMP_PROC_BIND", "true", /*overwrite=*/0);
}

OpenMpSetup::~OpenMpSetup() {
  if (CPU_COUNT(&cpus_) > 0)
    ::sched_setaffinity(0, sizeof cpus_, &cpus_);
}

} // namespace gradfuse
