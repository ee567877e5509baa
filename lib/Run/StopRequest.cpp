#include "StopRequest.h"

#include <atomic>
#include <chrono>

namespace gradfuse {
namespace {

constexpr std::array stopSignals{SIGINT, SIGTERM, SIGHUP};
std::atomic<int> firstSignal;
std::atomic<std::chrono::steady_clock::time_point> firstSignalTime;

// `timeout` and job schedulers send one request twice, to the process and to its group.
void noteSignal(int signal) {
  const auto now = std::chrono::steady_clock::now();
  if (firstSignal == 0) {
    firstSignalTime = now;
    firstSignal = signal;
  } else if (now - firstSignalTime.load() >= std::chrono::seconds(1)) {
    std::signal(signal, SIG_DFL);
    std::raise(signal);
  }
}

} // namespace

StopRequest::StopRequest() {
  firstSignal = 0;
  struct sigaction action {};
  action.sa_handler = noteSignal;
  action.sa_flags = SA_RESTART;
  for (std::size_t i = 0; i < stopSignals.size(); ++i) {
    ::sigaction(stopSignals[i], nullptr, &earlier_[i]);
    const bool isUnderNohup = stopSignals[i] == SIGHUP && earlier_[i].sa_handler == SIG_IGN;
    if (!isUnderNohup)
      ::sigaction(stopSignals[i], &action, nullptr);
  }
}

StopRequest::~StopRequest() {
  for (std::size_t i = 0; i < stopSignals.size(); ++i)
    ::sigaction(stopSignals[i], &earlier_[i], nullptr);
}

int StopRequest::signal() const { return firstSignal; }

} // namespace gradfuse
