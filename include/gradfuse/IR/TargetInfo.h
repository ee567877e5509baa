// The plain facts that a target declares.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace gradfuse {

enum class TargetKind : std::uint8_t { Ascend, Gpu, Cpu };

struct TargetInfo {
  TargetKind kind;
  std::string_view name;
  /// AKG's name for it.
  std::string_view process;

  /// A buffer takes its size plus `spareBytes`, rounded up to `alignment`.
  std::int64_t alignment;
  std::int64_t spareBytes;

  // Nominal figures, which steer fusion. They are no measurements of a device.
  double launchSeconds;
  double bytesPerSecond;
  /// What one core can keep while it works on a row.
  std::int64_t onChipBytes;
  std::int64_t cores;

  /// The room that a buffer takes in the arena; none if it is empty.
  std::int64_t allocationBytes(std::int64_t bytes) const;
};

const TargetInfo &targetInfo(TargetKind kind);
/// Takes a target's name or its process.
std::optional<TargetKind> parseTarget(std::string_view name);

} // namespace gradfuse
