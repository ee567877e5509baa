// How much an input may ask of the compiler. docs/limits.md lists these for users, with the rank
// and the elements of a tensor, which IR/Type.h bounds.
#pragma once

#include <cstdint>

namespace gradfuse::limits {

/// The nodes in a model's file, and in the graph that is imported from it.
inline constexpr std::int64_t onnxNodes = 3'000'000, mindirNodes = 1 << 22, torchNodes = 3'000'000;
/// A dump of a training graph has many lines for each node of its model.
inline constexpr std::int64_t irLines = 30'000'000;

/// How deep subgraphs, regions, calls and tuples may nest.
inline constexpr int nesting = 64;
inline constexpr int jsonNesting = 256;

/// The nodes that are read and made inside loops and calls.
inline constexpr std::int64_t unrolledNodes = 1 << 21;
inline constexpr std::int64_t recurrentSteps = 1 << 15;
/// The entries of a tuple, a sequence or a list of settings.
inline constexpr std::int64_t listEntries = 1 << 20;

/// The elements of one tensor that an importer must compute.
inline constexpr std::int64_t foldedElements = 1 << 24;
/// The budget for all that an import or a pass computes. Each byte kept or element read costs 1.
inline constexpr std::int64_t foldingCost = 1 << 29;
/// The size of one tensor that is held in memory or written out.
inline constexpr std::int64_t tensorBytes = std::int64_t{1} << 39;

/// Compressed data may exceed one of these two, but not both.
inline constexpr std::int64_t decompressedBytes = 1 << 30;
inline constexpr std::int64_t compressionRatio = 100;

} // namespace gradfuse::limits
