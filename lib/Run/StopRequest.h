#pragma once

#include <array>
#include <csignal>

namespace gradfuse {

/// While it lives, SIGINT, SIGTERM and SIGHUP are noted instead of ending the process. A signal
/// that comes a second or more after the first still ends it at once.
class StopRequest {
public:
  StopRequest();
  StopRequest(const StopRequest &) = delete;
  StopRequest &operator=(const StopRequest &) = delete;
  ~StopRequest();

  /// The first signal that has come, or zero.
  int signal() const;

private:
  std::array<struct sigaction, 3> earlier_{};
};

} // namespace gradfuse
