#include "gradfuse/IR/TargetInfo.h"

#include "gradfuse/IR/Type.h"

namespace gradfuse {

static constexpr std::int64_t kibibyte = 1024;

static constexpr std::array targetTable{
    TargetInfo{.kind = TargetKind::Ascend,
               .name = "ascend",
               .process = "aicore",
               .alignment = 512,
               .spareBytes = 32,
               .launchSeconds = 5e-6,
               .bytesPerSecond = 1e12,
               .onChipBytes = 256 * kibibyte,
               .cores = 32},
    TargetInfo{.kind = TargetKind::Gpu,
               .name = "gpu",
               .process = "cuda",
               .alignment = 256,
               .spareBytes = 0,
               .launchSeconds = 5e-6,
               .bytesPerSecond = 9e11,
               .onChipBytes = 96 * kibibyte,
               .cores = 80},
    TargetInfo{.kind = TargetKind::Cpu,
               .name = "cpu",
               .process = "cpu",
               .alignment = 64,
               .spareBytes = 0,
               .launchSeconds = 2e-7,
               .bytesPerSecond = 4e10,
               .onChipBytes = 512 * kibibyte,
               .cores = 8},
};

std::int64_t TargetInfo::allocationBytes(std::int64_t bytes) const {
  return bytes == 0 ? 0 : ceilDiv(bytes + spareBytes, alignment) * alignment;
}

const TargetInfo &targetInfo(TargetKind kind) {
  return targetTable[static_cast<std::size_t>(kind)];
}

std::optional<TargetKind> parseTarget(std::string_view name) {
  for (const TargetInfo &target : targetTable)
    if (name == target.name || name == target.process)
      return target.kind;
  return std::nullopt;
}

} // namespace gradfuse
