// What the level, the target and MindSpore's flag string allow.
#pragma once

#include "gradfuse/Fusion/Fusion.h"

namespace gradfuse::fusion {

/// The most primitives that one kernel holds.
inline constexpr int maxKernelOps = 192;

/// Why an edge stays unfused.
struct Refusal {
  enum class Kind : std::uint8_t { None, Cycle, Size, Pattern, Cost, Flag };
  Kind kind = Kind::None;
  const char *detail = "";

  explicit operator bool() const { return kind != Kind::None; }
  static Refusal pattern(const char *detail) { return {Kind::Pattern, detail}; }
  static Refusal flag(const char *detail) { return {Kind::Flag, detail}; }
};

/// Whether a primitive is clustered, or a composite op expanded, and who decided that.
enum class Listing : std::uint8_t { Off, On, UserOff, UserOn };

struct Policy {
  const DeviceFacts &facts;
  const FusionRules &rules;
  /// Null if gradfuse's own code runs the launches that are not fused.
  const VendorLibrary *library;
  int level = 0;
  bool stitch = false;
  bool recompute = false;
  bool parallel = false;
  bool atomicAdd = false;
  bool joinProducts = false;
  bool explain = false;
  /// The listing of each op, by its number.
  std::vector<Listing> listings{};

  Listing listing(Op op) const { return listings[static_cast<std::size_t>(op)]; }
  bool lists(Op op) const { return listing(op) == Listing::On || listing(op) == Listing::UserOn; }
};

/// Refuses a flag string that is malformed, or that cannot apply.
Policy makePolicy(const FusionOptions &options, const Diagnostics &diagnostics);

/// Whether the op is listed from that `fusion_ops_level` on, unless a flag says otherwise.
bool isListedByDefault(Op op, const FusionRules &rules, int opsLevel);

} // namespace gradfuse::fusion
