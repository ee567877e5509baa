// An *adapter* is the pair of matrices A [rank, in] and B [out, rank] that --lora trains in place
// of a weight. The model then computes as if `scale * B A` were added to that weight.
#pragma once

#include "gradfuse/IR/Type.h"

#include <string>
#include <vector>

namespace gradfuse {

inline constexpr std::string_view adapterSuffixA = ".lora_A.weight";
inline constexpr std::string_view adapterSuffixB = ".lora_B.weight";

/// A Reshape, and then a Transpose.
struct Rearrangement {
  Shape shape;
  Ints perm;

  bool operator==(const Rearrangement &) const = default;
};

/// All that is needed to merge an adapter into the model.
struct Adapter {
  /// The name of the frozen weight, and what the names of A and B begin with.
  std::string weight, module;
  double scale = 1;
  bool isQuantized = false;
  /// Whether the weight is also an embedding's table, whose lookups the adapter leaves alone.
  bool isLookedUp = false;
  /// The type of the weight, or of the floats that a quantized weight stands for.
  Type type;
  /// These steps, and a last Reshape, take a matrix [out, in] to the shape of `type`.
  std::vector<Rearrangement> steps;

  std::string nameOfA() const { return module + std::string(adapterSuffixA); }
  std::string nameOfB() const { return module + std::string(adapterSuffixB); }
};

} // namespace gradfuse
