#pragma once

#include "gradfuse/Loops/LoweredKernel.h"

#include <string>

namespace gradfuse::cuda {

/// The threads in a block of a call that is a kernel.
inline constexpr std::int64_t callThreads = 64;

struct CallCode {
  /// A statement for the host or, if the call has threads, the body of a kernel for that many.
  std::string text;
  std::int64_t threads = 0;
  /// The KernelCode::family of a function that makes this call.
  std::optional<std::size_t> family{};
};

/// The CUDA for a job that is a library call.
CallCode writeCall(const loops::LoweredKernel &kernel, const loops::Job &job);

} // namespace gradfuse::cuda
