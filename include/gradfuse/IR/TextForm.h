// The text form of the IR, which docs/ir.md describes. Printing what was parsed from a printed
// graph gives the same text.
#pragma once

#include "gradfuse/IR/Graph.h"

namespace gradfuse {

inline constexpr int textFormVersion = 1;

std::string printGraph(const Graph &graph);

/// Reads and verifies every graph in the text. Errors begin with "LINE:COLUMN".
std::vector<Graph> parseGraphs(std::string_view text);
/// The text must hold exactly one.
Graph parseGraph(std::string_view text);

} // namespace gradfuse
