// From a scheduled graph to a program.
#pragma once

#include "gradfuse/Program/Program.h"
#include "gradfuse/Target/DeviceFacts.h"

#include <llvm/ADT/STLFunctionalExtras.h>

namespace gradfuse {

/// Where the folder keeps a body. Equal bodies have equal names.
struct BodyFile {
  std::string name, path;
};

/// What the builder leaves to its caller, since a program knows no file format and no cost model.
struct BuildHooks {
  llvm::function_ref<BodyFile(const Node &fused)> storeBody;
  /// The bytes that each launch of a graph reads and writes. It is also asked about each block.
  llvm::function_ref<NodeTable<std::int64_t>(const Graph &graph)> bytesMoved;
  /// Null if no vendor's library runs the launches.
  std::optional<OperatorCall> (*callOf)(const Graph &graph, const Node &node) = nullptr;
};

/// Adds a scheduled graph to the program as an entry: names its tensors, and places its temps in
/// the arena. Returns the largest total of temps that are live at once, which no arena can go
/// below.
std::int64_t addEntry(Program &program, const Graph &graph, const DeviceFacts &facts,
                      const BuildHooks &hooks);

/// The size of the arena that addEntry would give the graph.
std::int64_t arenaBytesOf(const Graph &graph, const DeviceFacts &facts);

} // namespace gradfuse
