// The text form of the IR, which docs/ir.md describes. Printing what was parsed from a printed
// graph gives the same text.
#pragma once

#include "gradfuse/IR/Graph.h"
#include "gradfuse/Support/TextStream.h"

namespace gradfuse {

inline constexpr int textFormVersion = 1;

void printGraph(const Graph &graph, TextSink sink);
std::string printGraph(const Graph &graph);

/// Reads and verifies every graph in the text. Errors begin with "LINE:COLUMN".
std::vector<Graph> parseGraphs(std::string_view text);
/// The text must hold exactly one.
Graph parseGraph(std::string_view text);

} // namespace gradfuse
