#pragma once

#include <sched.h>

namespace gradfuse {

/// Gives OpenMP, which reads its environment as it is loaded, the defaults that suit a step. What
/// the user has set stays.
class OpenMpSetup {
public:
  /// Zero threads leaves their number to OpenMP.
  explicit OpenMpSetup(unsigned threads);
  OpenMpSetup(const OpenMpSetup &) = delete;
  OpenMpSetup &operator=(const OpenMpSetup &) = delete;
  /// Frees the calling thread, if OpenMP has bound it to a CPU.
  ~OpenMpSetup();

private:
  cpu_set_t cpus_{};
};

} // namespace gradfuse
