#include "gradfuse/Backends/Backends.h"

#include "Cpu/Facts.h"

#include <array>

namespace gradfuse {

const Backend &backendOf(TargetKind target) {
  static constexpr std::array backends{
      Backend{TargetKind::Ascend, {512, 32, 5e-6, 1e12, 256 * kibibyte, 32}},
      Backend{TargetKind::Gpu, {256, 0, 5e-6, 9e11, 96 * kibibyte, 80}},
      Backend{TargetKind::Cpu, cpuFacts}};
  return backends[static_cast<std::size_t>(target)];
}

} // namespace gradfuse
